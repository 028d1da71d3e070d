"""Time as a role: moments, the as-of date, and when a table's rows happened. All of it in UTC."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
from polars import col

from liftmark.transforms.common.errors import InputError

TIME = pl.Datetime("us", "UTC")
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MICROSECOND = timedelta(microseconds=1)
DAY_SECONDS = 86_400
DAY_MICROSECONDS = DAY_SECONDS * 10**6
PERIODS = {"day": "1d", "week": "1w", "month": "1mo", "quarter": "1q", "year": "1y"}

STRAY_SHARE = 0.005
"""At most this share of the rows, at either end, can be strays."""
SHORTEST_STRAY_GAP = 28
TIMES_THE_WIDEST_GAP = 10
FAR_STRAY_SHARE, FAR_STRAY_GAP = 0.2, 3650
"""Ten years from the rest, more of them can."""


def in_utc(moment: datetime) -> datetime:
    """A moment with no zone is in UTC already."""
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


def to_microseconds(moment: datetime) -> int:
    return (in_utc(moment) - EPOCH) // MICROSECOND


def from_microseconds(count: float) -> datetime:
    return EPOCH + count * MICROSECOND


def spelled_time(moment: datetime) -> str:
    """As messages show it, and as options take it."""
    naive = in_utc(moment).replace(tzinfo=None)
    return naive.date().isoformat() if naive.time() == time() else naive.isoformat(" ")


def day_number(moment: datetime) -> int:
    return (in_utc(moment) - EPOCH).days


def day_numbers(times: pl.Expr) -> pl.Expr:
    return (times.to_physical() // DAY_MICROSECONDS).cast(pl.Int32)


def midnight_of(day: int) -> datetime:
    return EPOCH + timedelta(day)


def spelled_day(number: int) -> str:
    return spelled_time(midnight_of(number))


def period_starts(times: pl.Expr, every: str) -> pl.Expr:
    return day_numbers(times).cast(pl.Date).dt.truncate(PERIODS[every])


def period_name(start: date, every: str) -> str:
    names = {
        "day": str(start),
        "week": f"the week of {start}",
        "month": f"{start:%B} {start.year}",
        "quarter": f"Q{(start.month + 2) // 3} {start.year}",
        "year": str(start.year),
    }
    return names[every]


def in_days(times: pl.Series) -> pl.Series:
    """Days since 1970, to the second."""
    return pl.Series(times.dt.epoch("s").to_numpy() / DAY_SECONDS, nan_to_null=True)


def days_since(times: pl.Series, now: pl.Series) -> pl.Series:
    return (in_days(now) - in_days(times)).round(2)


def first_unknown(as_of: datetime, *, events: bool) -> datetime:
    """An event at the as-of moment is still to come, while a row dated then describes it."""
    return as_of if events else as_of + MICROSECOND


@dataclass(frozen=True)
class Timeline:
    """When a table's rows happened."""

    days: pl.DataFrame
    """In order, each `day` that has rows, with its `rows` and its `first` and `last` moment."""
    is_counter: bool = False
    """Whether the column only orders rows, as weeks 1 to 52 do. Its n is n seconds into 1970."""

    @classmethod
    def of(cls, batches: Iterable[pl.Series]) -> Self:
        def by_day(times: pl.Series) -> pl.DataFrame:
            rows = times.drop_nulls().to_frame("time").group_by(day=day_numbers(col.time))
            return rows.agg(rows=pl.len().cast(pl.Int64), first=col.time.min(), last=col.time.max())

        days = pl.concat(map(by_day, batches)).group_by(col.day.cast(pl.Date))
        return cls(days.agg(col.rows.sum(), col.first.min(), col.last.max()).sort("day"))

    @property
    def row_count(self) -> int:
        return int(self.days["rows"].sum())

    def spelled(self, moment: datetime) -> str:
        return f"{moment.timestamp():.15g}" if self.is_counter else spelled_time(moment)

    def need_dates(self, column: str, option: str) -> None:
        if self.is_counter:
            raise InputError(
                f"{option} needs dates, but '{column}' holds numbers that only put the rows in "
                "order. Give a column of dates."
            )

    @cached_property
    def usual(self) -> pl.DataFrame:
        """The days without strays: the few rows at either end that a long gap sets apart."""
        if self.is_counter:
            return self.days
        near = _without_ends(self.days, FAR_STRAY_SHARE, FAR_STRAY_GAP)
        return _without_ends(near, STRAY_SHARE, SHORTEST_STRAY_GAP)

    @property
    def latest(self) -> datetime | None:
        """The last moment that is no stray."""
        return self.usual["last"][-1] if self.usual.height else None

    @property
    def late_strays(self) -> pl.DataFrame:
        return self.days.filter(col.first > self.latest) if self.latest else self.days


def _without_ends(days: pl.DataFrame, share: float, shortest_gap: int) -> pl.DataFrame:
    """Drop up to this share of the rows at either end, if a gap like no other sets them apart."""
    numbers, reached = days["day"].to_physical().to_numpy(), days["rows"].cum_sum().to_numpy()
    if len(numbers) < 2 or reached[-1] < 3:
        return days
    few = max(1, int(share * reached[-1]))
    start, stop = np.searchsorted(reached, [few + 1, reached[-1] - few])
    gaps = np.diff(numbers)
    span, widest = numbers[stop] - numbers[start], gaps[start:stop].max(initial=0)
    longest = max(shortest_gap, min(span, TIMES_THE_WIDEST_GAP * widest), 2 * widest)
    # One day gives no measure of what a usual gap is.
    breaks = np.flatnonzero(gaps > (longest if span else FAR_STRAY_GAP)) + 1
    first = breaks[breaks <= start].max(initial=0)
    return days[int(first) : int(breaks[breaks > stop].min(initial=len(numbers)))]
