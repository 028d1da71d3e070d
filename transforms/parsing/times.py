"""Dates and times in their usual spellings. One with no zone is taken as UTC."""

import re
from collections.abc import Iterable
from typing import Any

import polars as pl

from liftmark.transforms.common.text import spelled
from liftmark.transforms.common.time import TIME
from liftmark.transforms.parsing.readings import Choice, Readings

PLACEHOLDERS = (0.0, -1.0, 99_991_231.0)
"""Numbers that may stand for no time at all, so they do not tell what the others count."""
ZERO_DATE = r"^(?:0{2,4}[-/.]0{1,2}[-/.]0{2,4}|0{8})(?:[ T][0:.]+Z?)?$"
"""What MySQL and SAP write for no date."""

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_ISO = re.compile(
    r"\d{4}(?P<mark>[-/])\d\d(?P=mark)\d\d"
    r"((?P<gap>[ T])\d\d:\d\d:\d\d(\.(?P<fraction>\d{3}|\d{6}))?(?P<zone>Z?|\+00:?0{0,2}))?"
)
_PART = r"[0-9]{1,4}|[a-z]{3,9}"
_DAY = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +)?"
    rf"(?P<a>{_PART})(?:st|nd|rd|th)?(?P<mark>[-/.年 ]?) *"
    rf"(?P<b>{_PART})(?:st|nd|rd|th)?(?P<gap>[-/.月, ]*)(?P<c>[0-9]{{1,4}})日?,? *$"
)
_CLOCK = (
    r"^(?P<hour>[0-9]{1,2}):(?P<minute>[0-9]{2})(?::(?P<second>[0-9]{2})"
    r"(?:[.,](?P<fraction>[0-9]{1,9}))?)?\s*(?:(?P<half>[ap])\.?m\.?)? *(?:z|utc|gmt)? *"
    r"(?:(?P<sign>[-+])(?P<zone_hours>[0-9]{2}):?(?P<zone_minutes>[0-9]{2})?)?$"
)
_SPREADSHEET_DAYS = (20_000, 80_000)
"""The day numbers of 1954 to 2119, counted as spreadsheets do."""
_JULIAN_DAYS = (2_415_020, 2_488_435)
"""Those of 1900 to 2100, counted as SQLite does."""
_DAY_OF_1970 = {_SPREADSHEET_DAYS: 25_569, _JULIAN_DAYS: 2_440_587.5}
_CALENDAR = (-62_135_596_800 * 10**6, 253_402_300_800 * 10**6 - 1)
"""The microseconds of the years 1 to 9999."""
_YEARS = (1900, 2100)
_LIKELY_SECONDS = (631_152_000, 7_258_118_400)
"""From 1990 to 2200. Numbers that end outside this count something else."""
_DIGITS = {
    (1900_01_01 * scale, 2101_01_01 * scale - 1): "%Y%m%d" + clock
    for scale, clock in ((1, ""), (10**4, "%H%M"), (10**6, "%H%M%S"))
}
_MONTH_DIGITS = (1900_01, 2100_12)


def plain_times(text: pl.Series) -> pl.Series | None:
    """The fast way: None unless every cell has the ISO form of the first."""
    first = str(text.first(ignore_nulls=True))
    if not (found := _ISO.fullmatch(first)) or (text.str.len_bytes() != len(first)).any():
        return None
    spelling = "%Y{0}%m{0}%d".format(found["mark"])
    if found["gap"]:
        fraction = f"%.{len(found['fraction'])}f" if found["fraction"] else ""
        spelling += f"{found['gap']}%H:%M:%S{fraction}{found['zone']}"
    times = text.str.to_datetime(spelling, time_unit="us", strict=False, cache=False)
    return typed_times(times) if times.null_count() == text.null_count() else None


def time_readings(text: pl.Series) -> Readings:
    """Read trimmed text with the day first, and with the month first.

    Days and times of day repeat far more than whole cells do, so each is worked out once.
    """
    days, clocks = _days_and_clocks(text)
    distinct = clocks.unique().drop_nulls()
    if not len(distinct):
        return Readings(*[pl.Series(dtype=TIME).extend_constant(None, len(text))] * 2)
    since_midnight = clocks.replace_strict(distinct, _since_midnight(distinct))
    distinct = days.unique().drop_nulls()
    return Readings(
        *(days.replace_strict(distinct, one) + since_midnight for one in _day_readings(distinct))
    )


def evidence(text: pl.Series) -> set[Choice]:
    """The orders of day and month that some cell needs."""
    return _day_readings(_days_and_clocks(text)[0].unique()).evidence


def parse_times(text: pl.Series) -> pl.Series:
    """Each cell as a time under either order, or null. For telling what a column holds."""
    return time_readings(text.str.strip_chars()).merged


def typed_times(times: pl.Series) -> pl.Series:
    if isinstance(times.dtype, pl.Datetime) and times.dtype.time_zone:
        times = times.dt.convert_time_zone("UTC")
    times = times.cast(TIME, strict=False)
    # Databases store infinity as the last moment that the type can hold.
    is_endless = ~times.to_physical().is_between(*_CALENDAR).fill_null(True)
    return times.set(is_endless, None) if is_endless.any() else times


def counted_times(numbers: pl.Series, lowest: float, highest: float) -> pl.Series:
    """Times written as numbers. The range of the whole column tells what they count.

    A counter is kept as seconds since 1970, which orders its rows.
    """
    span = _calendar_span(lowest, highest)
    if span is None:
        microseconds = (numbers * (1e6 / _per_second(lowest, highest))).round()
        return microseconds.cast(pl.Int64, strict=False).cast(TIME)
    numbers = numbers.set(~numbers.is_between(*span).fill_null(True), None)
    if span in _DAY_OF_1970:
        microseconds = ((numbers - _DAY_OF_1970[span]) * 86_400_000).round() * 1000
        return microseconds.cast(pl.Int64).cast(TIME)
    # A year or a month stands for its first day, and 2024.5 for July.
    if span == _YEARS:
        numbers = numbers.floor() * 100 + (numbers % 1 * 12 + 0.01).floor().clip(0, 11) + 1
    if span not in _DIGITS:
        numbers = numbers * 100 + 1
    text = numbers.cast(pl.Int64).cast(pl.String)
    return typed_times(
        text.str.to_datetime(_DIGITS.get(span, "%Y%m%d"), time_unit="us", strict=False)
    )


def is_counter(lowest: float, highest: float) -> bool:
    """Whether numbers of this range are no dates, as weeks 1 to 52 are not."""
    seconds = highest / _per_second(lowest, highest)
    is_likely = _LIKELY_SECONDS[0] <= seconds <= _LIKELY_SECONDS[1]
    return not is_likely and _calendar_span(lowest, highest) is None


def is_years_or_julian_days(lowest: float, highest: float) -> bool:
    return _calendar_span(lowest, highest) in (_YEARS, _JULIAN_DAYS)


def number_range(batches: Iterable[pl.Series]) -> tuple[float, ...]:
    """The lowest and highest of the cells that are plain numbers and no placeholders, if any."""
    ends: list[Any] = []
    for cells in batches:
        values = (cells if cells.dtype.is_numeric() else spelled(cells)).cast(float, strict=False)
        values = values.filter(values.is_finite() & ~values.is_in(PLACEHOLDERS))
        ends += [values.min(), values.max()] if len(values) else []
    return (min(ends), max(ends)) if ends else ()


def _calendar_span(lowest: float, highest: float) -> tuple[int, int] | None:
    spans = (_YEARS, _MONTH_DIGITS, *_DIGITS, *_DAY_OF_1970)
    return next((span for span in spans if span[0] <= lowest and highest <= span[1]), None)


def _per_second(lowest: float, highest: float) -> float:
    """Seconds, then milli-, micro- and nanoseconds: the first that stays before the year 5138."""
    return next((unit for unit in (1, 1e3, 1e6) if max(-lowest, highest) < 1e11 * unit), 1e9)


def _number(name: str) -> pl.Expr:
    return pl.col(name).cast(pl.Int64, strict=False)


def _month_named(name: str) -> pl.Expr:
    return pl.col(name).str.head(3).replace_strict(_MONTHS, range(1, 13), default=None)


def _days_and_clocks(text: pl.Series) -> tuple[pl.Series, pl.Series]:
    # SAS puts a colon between them: 14MAR2024:15:09.
    start = text.str.find(r"[0-9][Tt][0-9]{1,2}:[0-9]{2}") + 1
    start = start.fill_null(text.str.find(r"[ :][0-9]{1,2}:[0-9]{2}")).fill_null(
        text.str.len_bytes()
    )
    cells: Any = text.cast(pl.Binary).bin  # `find` counts bytes.
    return cells.head(start).cast(pl.String), cells.slice(start + 1).cast(pl.String)


def _parts(text: pl.Series, pattern: str) -> pl.DataFrame:
    return text.str.to_lowercase().str.extract_groups(pattern).struct.unnest()


def _day_readings(days: pl.Series) -> Readings:
    # A month alone stands for its first day.
    days = days.str.replace(r"^([0-9]{4})[-/年]([0-9]{1,2})月?$", "${1}-${2}-1")
    days = days.str.replace(r"^([0-9]{1,2}|[A-Za-z]{3,9})[-/ ]([0-9]{4})$", "${2}-${1}-1")
    parts = _parts(days, _DAY)
    return Readings(
        *(typed_times(parts.select(_day(first)).to_series()) for first in (True, False))
    )


def _day(day_first: bool) -> pl.Expr:
    a, b, c = map(_number, "abc")
    name_a, name_b = map(_month_named, "ab")
    year_first = pl.col("a").str.contains(r"^[0-9]{4}$")
    # Nobody writes the month first with dots.
    month_first = name_a.is_not_null() | (
        name_b.is_null() & (pl.col("mark") != ".") & pl.lit(not day_first)
    )
    year = (
        pl.when(year_first)
        .then(a)
        .when(pl.col("c").str.len_bytes() == 2)
        .then(c + pl.when(c < 69).then(2000).otherwise(1900))
        .when(pl.col("c").str.len_bytes() == 4)
        .then(c)
    )
    month = (
        pl.when(month_first & ~year_first)
        .then(pl.coalesce(name_a, a))
        .otherwise(pl.coalesce(name_b, b))
    )
    day = pl.when(year_first).then(c).when(month_first).then(b).otherwise(a)
    is_date = ((pl.col("mark") != "") & (pl.col("gap") != "")) | name_b.is_not_null()
    return pl.when(is_date).then(
        pl.format("{}-{}-{}", year, month, day).str.to_date("%Y-%m-%d", strict=False)
    )


def _since_midnight(clocks: pl.Series) -> pl.Series:
    """In UTC, so it may be negative or more than a day."""
    hour, minute, second = _number("hour"), _number("minute"), _number("second").fill_null(0)
    in_halves = pl.col("half").is_not_null()
    zone = _number("zone_hours").fill_null(0) * 60 + _number("zone_minutes").fill_null(0)
    duration = pl.duration(
        hours=pl.when(in_halves).then(hour % 12 + 12 * (pl.col("half") == "p")).otherwise(hour),
        minutes=minute + pl.when(pl.col("sign") == "-").then(zone).otherwise(-zone),
        seconds=second,
        microseconds=pl.col("fraction").fill_null("").str.pad_end(6, "0").str.head(6).cast(int),
        time_unit="us",
    )
    is_valid = (hour <= pl.when(in_halves).then(12).otherwise(23)) & (minute < 60) & (second <= 60)
    parts = _parts(clocks.replace("", "0:00"), _CLOCK)
    return parts.select(pl.when(is_valid).then(duration)).to_series()
