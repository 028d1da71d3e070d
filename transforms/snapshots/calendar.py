"""The dates of the snapshots, and which windows a log is whole enough to label."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple, Self

import numpy as np

from liftmark.transforms.common.errors import InputError
from liftmark.transforms.common.kernels import Array
from liftmark.transforms.common.time import spelled_day

MOST_DATES = 1000
MONDAY = 4


class Gap(NamedTuple):
    """Days with no event at all."""

    start: int
    stop: int


def is_blind(day: int, horizon: int, gaps: Sequence[Gap]) -> bool:
    """Whether gaps take half of a date's window, so that its churn would be the log's own fault."""
    empty = sum(max(0, min(day + horizon, stop) - max(day, start)) for start, stop in gaps)
    return 2 * empty >= horizon


@dataclass(frozen=True)
class Calendar:
    finished: tuple[int, ...]
    as_of: int
    horizon: int
    step: int

    @classmethod
    def of(
        cls, first: int, as_of: int, known_until: int, horizon: int, every: Literal["month", "week"]
    ) -> Self:
        """Each date from `first` on whose window ends by `known_until`."""
        days = np.arange(first, max(first, known_until - horizon + 1))
        dates = days.astype("datetime64[D]")
        is_due = days % 7 == MONDAY if every == "week" else dates.astype("datetime64[M]") == dates
        if not is_due.any():
            raise InputError(
                f"No date is finished: the first snapshot would be on or after {spelled_day(first)}"
                f", and its {horizon} days must end by {spelled_day(known_until)}. Give a shorter "
                f"--horizon{', --every week' * (every == 'month')} or an earlier --first."
            )
        if is_due.sum() > MOST_DATES:
            raise InputError(
                f"From {spelled_day(first)} there are {is_due.sum():,} dates, more than the limit "
                f"of {MOST_DATES:,}. Give a later --first."
            )
        return cls(tuple(days[is_due].tolist()), as_of, horizon, 7 if every == "week" else 28)

    def without(self, days: Sequence[int]) -> Self:
        return replace(self, finished=tuple(day for day in self.finished if day not in days))

    @cached_property
    def dates(self) -> Array:
        return np.array([*self.finished, self.as_of], np.int32)
