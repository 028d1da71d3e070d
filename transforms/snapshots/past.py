"""One log, as each snapshot sees it: only the days before the snapshot's own."""

from functools import cached_property

import numpy as np
import polars as pl

from liftmark.transforms.common.kernels import Array
from liftmark.transforms.snapshots.daily import NEVER, DailyLog

MILLIONTHS = 1e6
"""Sums are rounded, so that a difference of running sums does not show what came before."""


class Events:
    """Some customers' rows of one log: `customer`, `day`, and any `amount_N` and `event`."""

    def __init__(self, rows: pl.DataFrame, customer_count: int) -> None:
        self._rows, self._running = rows, dict[str, Array]()
        customers, days = rows["customer"].to_numpy(), rows["day"].to_numpy()
        self.every_day, self._slots = DailyLog.of(customers, days, customer_count)

    @cached_property
    def active(self) -> DailyLog:
        """The days with an event that is no refund."""
        if "amount_0" not in self._rows or not (self._rows["amount_0"] < 0).any():
            return self.every_day
        return self.every_day.only(self._by_day(pl.col("amount_0") >= 0) > 0)

    def running(self, term: pl.Expr | None) -> Array:
        if (key := str(term)) not in self._running:
            self._running[key] = self.every_day.running(self._by_day(term))
        return self._running[key]

    def _by_day(self, term: pl.Expr | None) -> Array:
        size = len(self.every_day.days)
        if term is None:
            return np.bincount(self._slots, minlength=size).astype(np.float64)
        values = self._rows.select(term.cast(pl.Float64)).to_series().to_numpy()
        return np.bincount(self._slots, values, size).astype(np.float64, copy=False)


class Past:
    """Each answer has a value for each snapshot, and NaN where there is none."""

    def __init__(self, events: Events, customers: Array, dates: Array) -> None:
        self._events, self._customers, self._dates = events, customers, dates
        self._slots: dict[tuple[int, int | None], Array] = {}

    def total(self, term: pl.Expr | None = None, days: int | None = None) -> Array:
        """The sum of a term, or the number of events, in the last so many days or ever."""
        log, running = self._events.every_day, self._events.running(term)
        sums = running.take(self._slot(log, 0))
        if days:
            sums -= running.take(self._slot(log, days))
        return np.asarray(sums if term is None else np.rint(sums * MILLIONTHS) / MILLIONTHS)

    def active_days(self, days: int | None = None) -> Array:
        active = self._events.active
        return np.asarray(self._slot(active, 0) - self._slot(active, days))

    def faded_days(self, half_life: int) -> Array:
        active = self._events.active
        running = active.running(np.ones(len(active.days)), half_life)
        since = np.nan_to_num(self.since_last)
        return np.asarray(running.take(self._slot(active, 0)) * np.exp2(-since / half_life))

    @cached_property
    def since_last(self) -> Array:
        return self._since(self._slot(self._events.active, 0))

    @cached_property
    def since_first(self) -> Array:
        active = self._events.active
        return self._since(np.minimum(self._slot(active, None) + 1, self._slot(active, 0)))

    @cached_property
    def usual_gap(self) -> Array:
        return ratio(self.since_first - self.since_last, self.active_days() - 1)

    def _since(self, slots: Array) -> Array:
        days = self._events.active.days.take(slots)
        return np.where(days == NEVER, np.nan, self._dates - days)

    def _slot(self, log: DailyLog, days_back: int | None) -> Array:
        """The last one before so many days ago. With None, the empty one before all."""
        if (key := (id(log), days_back)) not in self._slots:
            self._slots[key] = (
                log.starts.take(self._customers)
                if days_back is None
                else log.before(self._customers, self._dates - np.int32(days_back))
            )
        return self._slots[key]


def ratio(above: Array, below: Array) -> Array:
    return np.asarray(above / np.where(below > 0, below, np.nan))
