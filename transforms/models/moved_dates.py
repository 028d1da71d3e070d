"""Whether the dates being scored are those of a later day than the models know."""

from collections.abc import Iterable
from math import log

from liftmark.transforms.common.time import Timeline
from liftmark.transforms.models.features import Latest

MUCH_LATER, TELLING = 0.03, 0.01
"""Dates have moved on if this share more of them are later than in training, and that share times
the feature's importance is telling."""
BY_CHANCE = 0.01
RECENT_DAYS = 31
EXACT_SHARE = 0.006


def later_share(latest: Latest, dates: Timeline, importance: float, fitted_rows: int) -> float:
    """The share of the dates after the latest of training; 0 if it is chance or does no harm."""
    later = int(dates.days.filter(dates.days["day"].to_physical() > latest.day)["rows"].sum())
    share, usual = later / max(1, dates.row_count), latest.later_share + 1 / fitted_rows
    if share - usual < MUCH_LATER or importance * (share - usual) < TELLING:
        return 0
    # Chernoff's bound on the chance of so many.
    surprise = share * log(share / usual)
    surprise += (1 - share) * log((1 - share) / (1 - usual)) if share < 1 else 0
    return share if dates.row_count * surprise > -log(BY_CHANCE) else 0


def training_day(columns: Iterable[tuple[Latest, Timeline]], today: int) -> int | None:
    """The day that the training rows describe. Dates that run up to today, as last logins do, ran
    up to that day then. Births and the ends of contracts tell nothing."""
    days = (
        latest.day
        for latest, dates in columns
        if latest.later_share <= EXACT_SHARE
        and dates.row_count
        and -1 <= today - dates.usual["day"].to_physical()[-1] <= RECENT_DAYS
    )
    return max(days, default=None)
