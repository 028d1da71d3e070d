"""The order of names such as 9 and 10, Sep-2024, 2024Q3 or wave 2, and the dates among them."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Any

import polars as pl

from liftmark.transforms.common.errors import InputError, listing
from liftmark.transforms.common.partitions import OUT_OF_TIME, USUAL_NAMES
from liftmark.transforms.parsing.conventions import DATE_ORDER

MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_MONTH_NUMBERS = {name[:n]: at + 1 for at, name in enumerate(MONTHS) for n in range(3, 10)}
_MONTH = f"(?:{'|'.join(sorted(_MONTH_NUMBERS, key=len, reverse=True))})"
_UNIT = r"(?P<unit>q|qtr|quarter|h|w|wk|week|kw|cw|m|month)"
_GAP = r"[-_/.,' ]*"
_YEAR = r"(?:fy ?)?(?P<year>(?:19|20)\d\d|\d\d)"
_PARTS_OF_A_YEAR = (
    rf"{_YEAR}{_GAP}{_UNIT}{_GAP}(?P<n>\d\d?)",
    rf"{_UNIT}{_GAP}(?P<n>\d\d?)(?:[-_/.,' ]+|(?=fy)){_YEAR}",
    rf"(?P<unit>[qh])(?P<n>\d){_YEAR}",
    rf"(?P<n>\d)(?P<unit>[qh]){_GAP}{_YEAR}",
    r"(?P<year>(?:19|20)\d\d)[-_/. ]?(?P<n>\d\d?)",
    r"(?P<n>\d\d?)[-_/. ]?(?P<year>(?:19|20)\d\d)",
    rf"(?P<n>{_MONTH}){_GAP}{_YEAR}",
    rf"{_YEAR}{_GAP}(?P<n>{_MONTH})",
    r"(?P<year>(?:19|20)\d\d)",
)
_MONTHS_IN = {"q": 3, "h": 6, "m": 1}
# What tells the time in a name: from its first digit, month or unit to its last digit or month.
_WHEN = re.compile(
    rf"(?:(?<![a-z])(?:{_MONTH}(?![a-z])|{_UNIT}{_GAP}(?=\d))|^-(?=\d)|(?=\d))"
    rf"(?:.*(?:\d(?: ?[ap]m\b|[月日])?|(?<![a-z]){_MONTH}(?![a-z])))?"
)
_NO_NAME = re.compile(
    rf"(?:{'|'.join([OUT_OF_TIME, *USUAL_NAMES.values()])})\w*"
    r"|\b(?:(?:mon|tue|wed|thu|fri|sat|sun)\w*|z|utc|fy)\b"
)
"""Words that may differ within a series: roles, weekdays and zones."""
LONGEST_NAME = 100


@dataclass(frozen=True)
class NameOrder:
    names: tuple[str, ...]
    """All of them, with any periods last."""
    periods: tuple[str, ...] = ()
    """Those that follow one another, the earliest first."""
    starts: Mapping[str, datetime] = field(default_factory=dict)
    """When each period starts, if they are dates."""
    ambiguous: tuple[str, ...] = ()
    """Dates that can be read with the day or the month first."""

    def settled(self, *, needs_dates: bool = False) -> "NameOrder":
        """Ask which way dates are written, if the order or, where needed, a date depends on it."""
        if self.ambiguous and (needs_dates or not self.periods):
            raise InputError(
                f"The partitions {listing(self.ambiguous[:3])} could have {DATE_ORDER.doubt}. "
                f"Pass {DATE_ORDER.options}."
            )
        return self


def name_order(names: Sequence[str], date_order: str | None = None) -> NameOrder:
    """Dates go by time, months by the calendar, and digits in any other name by their number."""
    found = {name: _WHEN.search(name[:LONGEST_NAME].lower()) for name in names}
    when = {name: match[0] for name, match in found.items() if match and match[0]}
    others = sorted((name for name in names if name not in when), key=_natural)

    def by(keys: Mapping[str, Any]) -> tuple[str, ...]:
        return tuple(sorted(keys, key=lambda name: (keys[name], _natural(name))))

    # One series has the same words beside each time, which north 2024 and south 2024 have not.
    beside = [re.findall(r"[^\W\d_]+", n.lower().replace(w, " ", 1)) for n, w in when.items()]
    if len({_NO_NAME.sub("", " ".join(words)).strip() for words in beside}) != 1:
        return NameOrder(tuple(sorted(names, key=_natural)))
    when = _with_named_months(when)
    if readings := _dates(when, date_order):
        first, last = readings[0], readings[-1]
        if first == last:
            # Nothing says in which month a fiscal year starts.
            is_fiscal = any("fy" in name.lower() for name in when)
            return NameOrder((*others, *by(first)), by(first), {} if is_fiscal else first)
        ambiguous = tuple(name for name in first if first[name] != last[name])
        if by(first) != by(last):
            return NameOrder(tuple(names), ambiguous=ambiguous)
        return NameOrder((*others, *by(first)), by(first), ambiguous=ambiguous)
    if keys := _in_calendar(when):
        return NameOrder((*others, *by(keys)), by(keys))
    if all(words == beside[0] for words in beside):  # Not so 1_Training and 2_Testing.
        keys = _numbers(when) or {name: _natural(text) for name, text in when.items()}
        return NameOrder((*others, *by(keys)), by(keys))
    return NameOrder(tuple(sorted(names, key=_natural)))


def _natural(name: str) -> list[tuple[int, str]]:
    """Text and digits in turn. A longer number is a larger one, so none has to be converted."""
    parts = re.split(r"([0-9]+)", name)
    return [
        (len(p := part.lstrip("0")), p) if at % 2 else (0, part) for at, part in enumerate(parts)
    ]


def _numbers(when: Mapping[str, str]) -> dict[str, Any]:
    with suppress(ValueError):
        return {
            name: float(text.replace(",", ".").replace("_", " ")) for name, text in when.items()
        }
    return {}


def _with_named_months(when: dict[str, str]) -> dict[str, str]:
    """09/24 is as Sep/24, if all are written so."""
    if all(re.fullmatch(r"(0[1-9]|1[0-2])[-/][0-9]{2}", text) for text in when.values()):
        return {name: MONTHS[int(text[:2]) - 1] + text[2:] for name, text in when.items()}
    return when


def _dates(when: Mapping[str, str], date_order: str | None) -> list[dict[str, datetime]]:
    """Each name's start, under each order of day and month that the names allow."""
    if _are_days_of_months(list(when.values())):
        return []
    days = [_as_day(text) for text in when.values()]
    if min(map(len, days)) < len("1/1/24"):
        return []
    readings = DATE_ORDER.read(pl.Series(days))
    chosen = [readings[DATE_ORDER.choices.index(date_order)]] if date_order else list(readings)
    usable = [one for one in chosen if not one.has_nulls()]
    if not usable and not readings.merged.has_nulls():  # Some have the day first, some the month.
        usable = [readings.merged, readings.second.fill_null(readings.first)]
    return [dict(zip(when, one, strict=True)) for one in usable]


def _are_days_of_months(texts: Sequence[str]) -> bool:
    """Sep-24 is a month of 2024, unless the numbers are too far apart to be years in a row."""
    if not all(re.fullmatch(rf"{_MONTH}{_GAP}\d\d?|\d\d?{_GAP}{_MONTH}", text) for text in texts):
        return False
    digits = {re.sub(r"\D", "", text) for text in texts}
    years = {(int(one) + 50) % 100 for one in digits}
    return min(map(len, digits)) < 2 or max(years) - min(years) >= len(years) + 2


def _as_day(text: str) -> str:
    """Spell a year, half, quarter, month or ISO week as its first day."""
    for pattern in _PARTS_OF_A_YEAR:
        if match := re.fullmatch(pattern, text):
            parts = {"unit": "m", "n": "1"} | match.groupdict()
            year = datetime.strptime(parts["year"], "%y" if len(parts["year"]) == 2 else "%Y").year
            number = _MONTH_NUMBERS.get(parts["n"]) or int(parts["n"])
            with suppress(ValueError):
                if months := _MONTHS_IN.get(parts["unit"][0]):
                    return str(date(year, (number - 1) * months + 1, 1))
                return str(date.fromisocalendar(year, number, 1))
    return re.sub(r"^((?:19|20)\d\d)_?(\d\d)_?(\d\d)$", r"\1-\2-\3", text)


def _in_calendar(when: Mapping[str, str]) -> dict[str, Any]:
    """Months with no year. An unbroken run, such as Nov, Dec, Jan, goes over the new year."""
    months = {name: re.search(_MONTH, text) for name, text in when.items()}
    numbers = {name: _MONTH_NUMBERS[month[0]] for name, month in months.items() if month}
    if len(numbers) < len(when):
        return {}
    firsts = {n for n in numbers.values() if (n - 2) % 12 + 1 not in numbers.values()}
    start = firsts.pop() if len(firsts) == 1 else 1
    return {
        name: ((number - start) % 12, _natural(re.sub(r"\D", "", when[name])))
        for name, number in numbers.items()
    }
