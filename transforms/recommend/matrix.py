"""A sparse matrix, stored by row."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np

from liftmark.transforms.common.kernels import Array, read_only
from liftmark.transforms.common.shards import Shards
from liftmark.transforms.recommend.grouping import PIECE_ROWS, Load, grouped, starts_of, tally

NO_VALUES = read_only(np.empty(0))
NO_COLUMNS = read_only(np.empty(0, np.uint32))

LARGE = 2_000_000

Arrays = tuple[Array, Array, Array]


@dataclass(frozen=True, eq=False)
class Matrix:
    starts: Array
    """Row r is the entries from starts[r] up to starts[r + 1]."""
    columns: Array
    """Empty in a full matrix, whose rows have a value in every column."""
    values: Array | None
    """None if all are 1."""
    width: int

    @classmethod
    def full(cls, values: Array) -> Self:
        height, width = values.shape
        return cls(np.arange(height + 1) * width, NO_COLUMNS, values.ravel(), width)

    @classmethod
    def empty(cls, height: int, width: int) -> Self:
        return cls(np.zeros(height + 1, np.int64), NO_COLUMNS, None, width)

    @property
    def height(self) -> int:
        return len(self.starts) - 1

    @property
    def size(self) -> int:
        return int(self.starts[-1])

    @property
    def arrays(self) -> Arrays:
        """The matrix as kernels take it."""
        values = NO_VALUES if self.values is None else read_only(self.values)
        return read_only(self.starts), read_only(self.columns), values

    def lengths(self) -> Array:
        return np.diff(self.starts)

    def filled_rows(self) -> int:
        return int(np.count_nonzero(self.lengths()))

    def column_counts(self) -> Array:
        return tally(self.columns, self.width)

    def weights(self) -> Array:
        return np.ones(self.size) if self.values is None else self.values

    def per_entry(self, per_row: Array) -> Array:
        return np.repeat(per_row, self.lengths())

    def entry_rows(self) -> Array:
        return self.per_entry(np.arange(self.height, dtype=np.uint32))

    def places(self, first: int = 0) -> Array:
        """Each entry's place within its row."""
        places = np.arange(first, first + self.size)
        places -= self.per_entry(self.starts[:-1])
        return places

    def row_sums(self, per_entry: Array) -> Array:
        return self.row_totals(np.add, per_entry)

    def row_totals(self, combine: np.ufunc, per_entry: Array) -> Array:
        """Each row's entries combined, or 0 for an empty row."""
        totals = np.zeros(self.height, np.int64 if per_entry.dtype == bool else per_entry.dtype)
        filled = self.lengths() > 0
        totals[filled] = combine.reduceat(per_entry, self.starts[:-1][filled], dtype=totals.dtype)
        return totals

    def with_values(self, values: Array | None) -> Self:
        return replace(self, values=values)

    def with_rows_summing_to_one(self) -> Self:
        return self.with_values(self.weights() / self.per_entry(self.row_sums(self.weights())))

    def narrowed(self) -> Self:
        """The same entries in fewer bytes, as a product of large matrices waits on memory.

        Small ones are left alone, since each type of array is compiled for.
        """
        if self.size < LARGE or self.width > 1 << 16:
            return self
        values = self.values
        if values is not None and np.abs(values).max() < 1e30:
            values = short if np.array_equal(short := values.astype(np.float32), values) else values
        return replace(self, columns=self.columns.astype(np.uint16), values=values)

    def where(self, keep: Array) -> Self:
        values = None if self.values is None else self.values[keep]
        starts = starts_of(self.row_sums(keep))
        return replace(self, starts=starts, columns=self.columns[keep], values=values)

    def beside(self, other: "Matrix") -> "Matrix":
        """The pattern of both: each row has its own columns, and then the other's."""
        columns = np.insert(self.columns, other.per_entry(self.starts[1:]), other.columns)
        return Matrix(self.starts + other.starts, columns, None, self.width)

    def take(self, rows: Array) -> Self:
        """These rows, in this order."""
        lengths = self.lengths()[rows]
        starts = starts_of(lengths)
        entries = np.repeat(self.starts[rows] - starts[:-1], lengths) + np.arange(starts[-1])
        values = None if self.values is None else self.values[entries]
        return replace(self, starts=starts, columns=self.columns[entries], values=values)

    def find(self, rows: Array, columns: Array) -> Array:
        """The number of the entry at each of these places, or -1. Rows must be sorted within."""
        keys = self.entry_rows().astype(np.int64) << 32 | self.columns
        wanted = rows.astype(np.int64) << 32 | columns
        found = np.searchsorted(keys, wanted)
        return np.where(np.append(keys, np.iinfo(np.int64).max)[found] == wanted, found, -1)

    def transposed(self, shards: Shards) -> "Matrix":
        """Its rows come out sorted by column."""
        carried = [] if self.values is None else [self.values]
        flipped, values = self.transposed_with(carried, shards)
        return flipped.with_values(values[0] if values else None)

    def transposed_with(
        self, carried: Sequence[Array], shards: Shards
    ) -> tuple["Matrix", list[Array]]:
        """The transposed pattern, and arrays of one number an entry in its order."""
        cuts = np.searchsorted(self.starts, np.arange(0, self.size, PIECE_ROWS))
        spans = list(pairwise([*cuts, self.height]))

        def part_of(array: Array) -> Load:
            return lambda piece: array[slice(*self.starts[list(spans[piece])])]

        def rows(piece: int) -> Array:
            first, last = spans[piece]
            lengths = np.diff(self.starts[first : last + 1])
            return np.repeat(np.arange(first, last, dtype=np.uint32), lengths)

        columns = [(rows, np.uint32), *((part_of(array), np.float64) for array in carried)]
        order = np.arange(self.width)
        starts, outs = grouped(len(spans), part_of(self.columns), order, columns, shards)
        return Matrix(starts, outs[0], None, self.height), outs[1:]
