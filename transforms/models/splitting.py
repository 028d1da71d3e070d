"""Which side of the split a row is on."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timedelta

import numpy as np
import polars as pl

from liftmark.transforms.common.errors import InputError
from liftmark.transforms.common.hashing import draws, mixed
from liftmark.transforms.common.kernels import Array
from liftmark.transforms.common.partitions import TESTING, TRAINING, VALIDATION

FEW_CONTENTS = 1000


def by_share(customers: Array, seed: int, test_share: float, validation_share: float) -> pl.Series:
    """Each customer's own draw decides, so no other row can move them."""
    drawn = draws(customers, seed, "split")
    return _sides(drawn < test_share, drawn >= 1 - validation_share)


def by_time(
    times: pl.Series, test_from: datetime | None, validate_from: datetime | None
) -> pl.Series:
    def is_from(start: datetime | None) -> Array:
        return (times >= start).fill_null(False).to_numpy() if start else np.zeros(len(times), bool)

    return _sides(is_from(test_from), is_from(validate_from))


def _sides(is_testing: Array, is_validation: Array) -> pl.Series:
    places = np.where(is_testing, 1, 2 * is_validation)
    return pl.Series([TRAINING, TESTING, VALIDATION]).gather(places)


def start_of_latest(
    counts: pl.DataFrame, row_count: float, column: str, horizon: timedelta
) -> datetime:
    """The `time` from which there are most nearly this many `rows`, leaving some before it.

    The rows in the horizon before it are lost to both sides alike.
    """
    if counts.height < 2:
        raise InputError(
            f"'{column}' has too few different times among the labelled rows to split by. "
            "Pass --split share to hold out a share of the customers."
        )
    from_here = counts["rows"].cum_sum(reverse=True).to_numpy()[1:]
    total = counts["rows"].sum()
    earlier = counts["time"].search_sorted(counts["time"][1:] - horizon, "right").to_numpy()
    before = np.minimum(np.append(0, counts["rows"].cum_sum())[earlier], total - from_here)
    miss = np.abs(from_here * (total / (from_here + before)) - row_count)
    start: datetime = counts["time"][1 + int(np.where(before, miss, np.inf).argmin())]
    return start


def are_alike_by_chance(columns: Sequence[pl.Series]) -> bool:
    """Whether the columns allow so few rows that equal ones are two customers, not one twice."""
    if not columns or len(columns[0]) < 2:
        return False
    count = len(columns[0])
    twins = count - 1.0
    for cells in columns:
        repeats = cells.unique_counts().to_numpy().astype(np.float64)
        twins *= (repeats * (repeats - 1)).sum() / (count * (count - 1))
    return twins >= 0.5 and pl.DataFrame(columns).n_unique() <= FEW_CONTENTS


def copies_beyond_chance(training: pl.Series, testing: pl.Series) -> int:
    """How many testing hashes training has too; 0 if its own rows are as often alike."""
    copies = int(testing.is_in(training.implode()).sum())
    alike_by_chance = 1 - training.n_unique() / max(1, len(training))
    return copies if copies > (0.01 + 2 * alike_by_chance) * len(testing) else 0


class Numbering:
    """Gives equal rows different hashes, by counting them over all batches."""

    def __init__(self) -> None:
        self._seen: Counter[int] = Counter()

    def __call__(self, hashes: Array) -> Array:
        distinct, which, counts = np.unique(hashes, return_inverse=True, return_counts=True)
        earlier = np.array([self._seen[key] for key in distinct.tolist()], np.int64)
        self._seen.update(dict(zip(distinct.tolist(), counts.tolist(), strict=True)))
        turns = np.empty(len(hashes), np.int64)
        turns[np.argsort(which)] = np.arange(len(hashes))
        turns += (earlier - (counts.cumsum() - counts))[which]
        return mixed(hashes + turns.astype(np.uint64))
