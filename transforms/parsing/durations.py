"""Lengths of time as programs write them, in seconds."""

import polars as pl

from liftmark.transforms.common.time import DAY_SECONDS

MINUTES_FIRST = "m:s"
"""The convention of a column in which 59:10 stands beside 1:02:03. Otherwise it is hours first."""

_UNITS = {
    "years": (365.25 * DAY_SECONDS, "years?|yrs?|y|年"),
    "months": (30.4375 * DAY_SECONDS, "months?|mons?|mos?|个月"),
    "weeks": (7 * DAY_SECONDS, "weeks?|wks?|w|周"),
    "days": (DAY_SECONDS, "days?|d|天"),
    "hours": (3600, "hours?|hrs?|h|小时"),
    "minutes": (60, "minutes?|mins?|m|分钟?"),
    "seconds": (1, "seconds?|secs?|s|秒"),
    "milliseconds": (1e-3, "ms"),
}
_SPELLED = (
    "^"
    + "".join(
        rf"(?:(?P<{unit}>[-+]?[0-9]+(?:[.,][0-9]+)?) *(?:{words}),? *)?"
        for unit, (_, words) in _UNITS.items()
    )
    + r"(?:(?P<sign>[-+])?(?P<h>[0-9]+):(?P<m>[0-5][0-9])(?::(?P<s>[0-5][0-9](?:[.,][0-9]+)?))?)?$"
)
_RESPELLINGS = (
    (r"([0-9]),([0-9]{3} *[a-z])", "${1}${2}"),
    (r"^0$", "0s"),
    # ISO 8601, where an M before the T counts months.
    (r"^(-?p[^t]*[0-9])m", "${1}mo"),
    (r"^(-?)p([^t]*)t?", "${1}${2}"),
    # .NET and SQL put the days before the clock, with no word.
    (r"^([-+]?[0-9]+)[. :]([0-9]{2}:[0-9]{2}:)", "${1}d${2}"),
)


def parse_durations(text: pl.Series, convention: str | None = None) -> pl.Series:
    """Each cell in seconds, or null."""
    distinct = text.drop_nulls().unique()
    plain = distinct.str.strip_chars().str.to_lowercase()
    for pattern, replacement in _RESPELLINGS:
        plain = plain.str.replace(pattern, replacement)
    if convention == MINUTES_FIRST:
        plain = plain.str.replace(r"^([0-9]+):([0-9]{2})$", "${1}m${2}s")
    parts = plain.str.extract_groups(_SPELLED).struct.unnest()
    clock = _number("h") * 3600 + _number("m") * 60 + _number("s").fill_null(0)
    terms = [_number(unit) * seconds for unit, (seconds, _) in _UNITS.items()]
    terms.append(pl.when(pl.col.sign == "-").then(-clock).otherwise(clock))
    # A minus at the start holds for all parts, unless the clock has a sign, as pandas gives it.
    is_negative = plain.str.starts_with("-") & parts["sign"].is_null()
    negated = -pl.sum_horizontal(term.abs() for term in terms)
    total = pl.when(is_negative).then(negated).otherwise(pl.sum_horizontal(terms))
    seconds = parts.select(pl.when(pl.coalesce(terms).is_not_null()).then(total)).to_series()
    return text.replace_strict(distinct, seconds, default=None, return_dtype=pl.Float64)


def clock_convention(text: pl.Series) -> str | None:
    return MINUTES_FIRST if {1, 2} <= set(text.str.count_matches(":").unique()) else None


def spelled_duration(seconds: float) -> str:
    days, rest = divmod(round(abs(seconds), 3), DAY_SECONDS)
    clock = f"{rest // 3600:.0f}:{rest // 60 % 60:02.0f}:{rest % 60:06.3f}".removesuffix(".000")
    parts = [f"{days:.0f} day{'s' * (days != 1)}"] * bool(days) + [clock] * bool(rest or not days)
    return "-" * (seconds < 0) + " ".join(parts)


def _number(part: str) -> pl.Expr:
    return pl.col(part).str.replace(",", ".", literal=True).cast(pl.Float64)
