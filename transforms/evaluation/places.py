"""Where each row stands among all rows of its group: its rank, and its DeLong placement."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import polars as pl

from liftmark.transforms.common.kernels import Array, kernel, prefetch
from liftmark.transforms.common.shards import Handle
from liftmark.transforms.evaluation.counts import Counts
from liftmark.transforms.evaluation.sorting import ONE

UNSCORED = {"rank": np.zeros(1, np.uint32), "tied": np.zeros(1, np.uint32), "placement": [np.nan]}
"""The last entry of a block, for its rows that have no score."""
AHEAD = 32


@dataclass(frozen=True)
class Places:
    """One block's places. They are kept by entry, and spread over its rows when they are read."""

    entry_of_row: Handle
    ranges: Sequence[Handle]

    @property
    def kept(self) -> list[Handle]:
        return [self.entry_of_row, *self.ranges]

    def load(self, *columns: str) -> list[Array]:
        """Any of rank, tied and placement for each of the block's rows."""
        entry = self.entry_of_row.load().to_series().to_numpy()
        pieces = [piece.load() for piece in self.ranges]
        return [
            _gather(np.concatenate([*(p[name].to_numpy() for p in pieces), UNSCORED[name]]), entry)
            for name in columns
        ]


class RangePlaces:
    """Collects the places of a range's entries, to hand back to the blocks that they came from."""

    def __init__(self, entry_count: int, row_total: int) -> None:
        whole = np.uint32 if row_total < 2**32 else np.int64
        self._columns = {
            "rank": np.empty(entry_count, whole),
            "tied": np.empty(entry_count, whole),
            "placement": np.empty(entry_count),
        }

    def add(self, counts: Counts) -> None:
        needed = ("row_count", "tied", "negative_placement", "positive_placement")
        by_score = tuple(counts.table[name].to_numpy() for name in needed)
        entries = counts.entries
        _place(entries.keys, entries.order, counts.row_of_entry, by_score, *self._columns.values())

    def by_block(self, sizes: Iterable[int]) -> list[pl.DataFrame]:
        places = pl.DataFrame(self._columns)
        return [places[start:stop] for start, stop in pairwise(accumulate(sizes, initial=0))]


@kernel
def _gather(values: Array, places: Array) -> Array:
    gathered = np.empty(len(places), values.dtype)
    for row in range(len(places)):
        prefetch(values, places[np.uint64(min(row + AHEAD, len(places) - 1))])
        gathered[row] = values[places[row]]
    return gathered


@kernel
def _place(
    keys: Array,
    order: Any,
    row_of_entry: Array,
    by_score: tuple[Array, ...],
    rank: Array,
    tied: Array,
    placement: Array,
) -> None:
    reached, tie_sizes, if_negative, if_positive = by_score
    for at in range(len(keys)):
        entry, row = order[at], row_of_entry[at]
        rank[entry], tied[entry] = reached[row] - tie_sizes[row] + 1, tie_sizes[row]
        either = if_negative[row], if_positive[row]
        placement[entry] = either[keys[at] & ONE]
