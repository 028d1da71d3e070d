"""Time as a role: moments, the as-of date, and when a table's rows happened. All of it in UTC."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
from polars import col

TIME = pl.Datetime("us", "UTC")
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MICROSECOND = timedelta(microseconds=1)

STRAY_SHARE = 0.005
"""At most this share of the rows, at either end, can be strays."""
SHORTEST_STRAY_GAP = 28
TIMES_THE_WIDEST_GAP = 10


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


def first_unknown(as_of: datetime, *, events: bool) -> datetime:
    """An event at the as-of moment is still to come, while a row dated then describes it."""
    return as_of if events else as_of + MICROSECOND


@dataclass(frozen=True)
class Timeline:
    """When a table's rows happened."""

    days: pl.DataFrame
    """In order, each `day` that has rows, with its `rows` and its `first` and `last` moment."""

    @classmethod
    def of(cls, batches: Iterable[pl.Series]) -> Self:
        def by_day(times: pl.Series) -> pl.DataFrame:
            rows = times.drop_nulls().to_frame("time").group_by(day=col.time.dt.date())
            return rows.agg(rows=pl.len().cast(pl.Int64), first=col.time.min(), last=col.time.max())

        days = pl.concat(map(by_day, batches)).group_by("day")
        return cls(days.agg(col.rows.sum(), col.first.min(), col.last.max()).sort("day"))

    @property
    def row_count(self) -> int:
        return int(self.days["rows"].sum())

    @cached_property
    def usual(self) -> pl.DataFrame:
        """The days without strays: the few rows at either end that a long gap sets apart."""
        if self.days.height < 2:
            return self.days
        numbers, reached = self.days["day"].to_physical().to_numpy(), self.days["rows"].cum_sum()
        few = max(1, int(STRAY_SHARE * reached[-1]))
        start, stop = np.searchsorted(reached.to_numpy(), [few + 1, reached[-1] - few])
        if start >= stop:
            return self.days
        gaps = np.diff(numbers)
        span, widest = numbers[stop] - numbers[start], gaps[start:stop].max()
        longest = max(SHORTEST_STRAY_GAP, min(span, TIMES_THE_WIDEST_GAP * widest), 2 * widest)
        breaks = np.flatnonzero(gaps > longest) + 1
        first = breaks[breaks <= start].max(initial=0)
        return self.days[int(first) : int(breaks[breaks > stop].min(initial=len(numbers)))]

    @property
    def latest(self) -> datetime | None:
        """The last moment that is no stray."""
        return self.usual["last"][-1] if self.usual.height else None

    @property
    def late_strays(self) -> pl.DataFrame:
        return self.days.filter(col.first > self.latest) if self.latest else self.days
