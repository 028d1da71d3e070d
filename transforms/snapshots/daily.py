"""A log as each customer's days in order, so that any window is a difference of running sums."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from liftmark.transforms.common.kernels import Array, kernel, read_only

NEVER = -(2**30)


@dataclass(frozen=True)
class DailyLog:
    """A slot for each customer and day. A customer's first slot is empty, and has the day NEVER."""

    days: Array
    starts: Array
    """Each customer's first slot, and the end of the last."""

    @classmethod
    def of(cls, customers: Array, days: Array, customer_count: int) -> tuple[Self, Array]:
        """The log, and the slot of each event."""
        slot_days, starts, slots = _slots(read_only(customers), read_only(days), customer_count)
        return cls(slot_days, starts), slots

    def only(self, chosen: Array) -> Self:
        kept = np.flatnonzero(chosen | (self.days == NEVER))
        days = self.days[kept]
        return type(self)(days, np.append(np.flatnonzero(days == NEVER), len(days)))

    def before(self, customers: Array, days: Array) -> Array:
        """Each customer's last slot before a day. Rows come in order of customer and day."""
        return _before(self.days, self.starts, customers, days)

    def running(self, values: Array, half_life: float = np.inf) -> Array:
        """Each slot's value plus those of the customer's earlier ones, which may fade."""
        return _running(self.days, values, np.log(0.5) / half_life)

    def seen_within(self, dates: Array, length: int) -> tuple[Array, Array]:
        """Each customer and date with a slot in the `length` days before it."""
        return _seen_within(self.days, self.starts, read_only(dates), length)

    def spells(self, longest_gap: int) -> tuple[Array, Array, Array]:
        """The customer, first day and last day of each run of days that has no longer gap."""
        is_real = self.days != NEVER
        is_first = np.diff(self.days, prepend=NEVER) > longest_gap
        firsts = np.flatnonzero(is_first)
        lasts = np.flatnonzero(is_real & np.append((is_first | ~is_real)[1:], True))
        return np.searchsorted(self.starts, firsts) - 1, self.days[firsts], self.days[lasts]


@kernel
def _slots(customers: Array, days: Array, customer_count: int) -> tuple[Array, Array, Array]:
    first, last = (days.min(), days.max()) if len(days) else (0, 0)
    places = np.zeros(last - first + 2, np.int64)
    for day in days:
        places[day - first + 1] += 1
    places = np.cumsum(places)
    rows, owners = np.empty(len(days), np.uint32), np.empty(len(days), np.uint32)
    for row in range(len(days)):
        at = places[days[row] - first]
        rows[at], owners[at] = row, customers[row]
        places[days[row] - first] += 1

    # Going through the days in order, each event gets the number of its customer's day.
    counts, latest = np.zeros(customer_count, np.uint32), np.full(customer_count, -1, np.int32)
    slots, at = np.empty(len(days), np.int64), 0
    for day in range(len(places) - 1):
        while at < places[day]:
            owner = owners[at]
            counts[owner] += latest[owner] != day
            latest[owner], slots[rows[at]] = day, counts[owner]
            at += 1

    starts = np.zeros(customer_count + 1, np.int64)
    starts[1:] = np.cumsum(counts + 1)
    slot_days = np.full(starts[-1], NEVER, np.int32)
    for row in range(len(days)):
        slots[row] += starts[customers[row]]
        slot_days[slots[row]] = days[row]
    return slot_days, starts, slots


@kernel
def _before(slot_days: Array, starts: Array, customers: Array, days: Array) -> Array:
    found, at = np.empty(len(days), np.int64), 0
    for row in range(len(days)):
        at, stop = max(at, starts[customers[row]]), starts[customers[row] + 1]
        while at + 1 < stop and slot_days[at + 1] < days[row]:
            at += 1
        found[row] = at
    return found


@kernel
def _running(days: Array, values: Array, log_fade: float) -> Array:
    sums, total = np.empty(len(days)), 0.0
    for slot in range(len(days)):
        if days[slot] == NEVER:
            total = 0.0
        else:
            if log_fade and total:
                total *= np.exp(log_fade * (days[slot] - days[slot - 1]))
            total += values[slot]
        sums[slot] = total
    return sums


@kernel
def _seen_within(days: Array, starts: Array, dates: Array, length: int) -> tuple[Array, Array]:
    room = (len(starts) - 1) * len(dates) + 1
    customers, found, count = np.empty(room, np.int32), np.empty(room, np.int32), 0
    for customer in range(len(starts) - 1):
        at = starts[customer]
        for date in dates:
            while at + 1 < starts[customer + 1] and days[at + 1] < date:
                at += 1
            customers[count], found[count] = customer, date
            count += days[at] >= date - length
    return customers[:count].copy(), found[:count].copy()
