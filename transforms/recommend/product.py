"""Products of sparse matrices, of which only the best of each row is wanted."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from liftmark.transforms.common.kernels import Array, read_only
from liftmark.transforms.common.shards import Shards
from liftmark.transforms.recommend.bitmaps import WIDTH, split_off_bitmaps
from liftmark.transforms.recommend.blocks import Work, over_blocks
from liftmark.transforms.recommend.grouping import inverse, renumbered, starts_of
from liftmark.transforms.recommend.intrinsics import compiled
from liftmark.transforms.recommend.matrix import Matrix
from liftmark.transforms.recommend.measures import Formula
from liftmark.transforms.recommend.selecting import TIE, Found
from liftmark.transforms.recommend.top_k import Limits, best_by_count, best_by_sum

STEPS_PER_RESULT = 100
"""Choosing, sorting and writing one entry costs about this many additions."""
ROUNDING_NOISE = 1e-12
"""What is left of 0 where terms of both signs, none much above 1, are summed."""


class TopK(NamedTuple):
    lists: Matrix
    """One row for each row that was asked for, best first."""
    support: Array


@dataclass(frozen=True, eq=False, kw_only=True)
class Product(ABC):
    left: Matrix
    right: Matrix
    k: int
    min_support: int = 1
    shrink: float = 0.0
    floor: float = 0.0

    @abstractmethod
    def _fill(self, rows: Array, limits: Limits, found: Found) -> None: ...

    @property
    def depth(self) -> int:
        return max(1, min(self.k, self.right.width))

    def best(self, rows: Array) -> TopK:
        room = len(rows) * self.depth
        counts, scores = np.empty(len(rows), np.int64), np.empty(room)
        columns, support = np.empty(room, np.uint32), np.empty(room, np.uint32)
        limits = self.depth, self.min_support, float(self.shrink), float(self.floor)
        self._fill(read_only(rows.astype(np.uint32)), limits, (counts, columns, scores, support))
        size = counts.sum()
        lists = Matrix(starts_of(counts), columns[:size], scores[:size], self.right.width)
        return TopK(lists, support[:size])

    def work(self) -> float:
        """The additions that all rows take."""
        return float((self.left.column_counts() * self.right.lengths().astype(np.float64)).sum())

    def steps(self, rows: Array) -> Array:
        """A rough cost of each row, to cut blocks by."""
        lengths = self.right.lengths().astype(np.float64)
        typical = np.square(lengths).sum() / max(lengths.sum(), 1)
        steps: Array = self.left.lengths()[rows] * typical + STEPS_PER_RESULT * self.depth
        return steps

    def stream(
        self, work: Work, rows: Array, shards: Shards, title: str
    ) -> Iterator[list[pl.DataFrame]]:
        return over_blocks(work, rows, self.steps(rows), self.depth, shards, title)

    def matrix(self, shards: Shards, title: str, rows: Array | None = None) -> Matrix:
        """The best of these rows, or of all."""
        rows = np.arange(self.left.height) if rows is None else rows
        # Pages that are never written take no memory.
        room = min(len(rows) * self.depth, int(self.work()))
        columns, values, lengths = np.empty(room, np.uint32), np.empty(room), []
        size = 0
        for entries, counts in self.stream(partial(_entries, self), rows, shards, title):
            span = slice(size, size := size + len(entries))
            columns[span], values[span] = entries["column"].to_numpy(), entries["value"].to_numpy()
            lengths.append(counts["length"].to_numpy())
        starts = starts_of(np.concatenate(lengths))
        return Matrix(starts, columns[:size], values[:size], self.right.width)


def _entries(product: Product, rows: Array) -> list[pl.DataFrame]:
    lists = product.best(rows).lists
    entries = pl.DataFrame({"column": lists.columns, "value": lists.values})
    return [entries, pl.DataFrame({"length": lists.lengths()})]


@dataclass(frozen=True, eq=False, kw_only=True)
class SumProduct(Product):
    """Scores are sums of products of the entries."""

    row_scales: Array
    column_scales: Array
    skipped: Matrix
    """The columns that each row may not have."""
    ceiling: float | None = None
    """A score that is this on paper is made exactly this."""

    @classmethod
    def plain(cls, left: Matrix, right: Matrix, k: int) -> Self:
        return cls(
            left=left,
            right=right,
            k=k,
            row_scales=np.ones(left.height),
            column_scales=np.ones(right.width),
            skipped=Matrix.empty(left.height, right.width),
        )

    def without_diagonal(self) -> Self:
        size = self.left.height
        diagonal = Matrix(np.arange(size + 1), np.arange(size, dtype=np.uint32), None, size)
        return replace(self, skipped=diagonal)

    def _fill(self, rows: Array, limits: Limits, found: Found) -> None:
        scales = read_only(self.row_scales), read_only(self.column_scales)
        matrices = self.left.arrays, self.right.arrays, self.skipped.arrays
        best_by_sum(rows, *matrices, scales, limits, found)
        if self.ceiling:
            scores = found[2][: found[0].sum()]
            scores[np.abs(scores - self.ceiling) < TIE] = self.ceiling


@dataclass(frozen=True, eq=False, kw_only=True)
class CountProduct(Product):
    """Scores are a measure of how many columns two rows of `left` share."""

    bitmaps: Array
    """The first columns of `right`, which lacks them, as bits, if they are worth it."""
    order: Array
    """The rows from the longest to the shortest, which is how `right` numbers them."""
    own_columns: Array
    sizes: Array
    mass: Array
    formula: Formula
    total: int
    asymmetry: float

    @classmethod
    def of(
        cls, left: Matrix, right: Matrix, formula: Formula, total: int, asymmetry: float, k: int
    ) -> Self:
        lengths = left.lengths()
        order = np.argsort(lengths, kind="stable")[::-1].astype(np.uint32)
        own_columns, sizes = inverse(order), lengths[order].astype(np.float64)
        compiled(formula)  # Once, and not by all threads at a time.
        by_size = replace(right, columns=renumbered(right.columns, own_columns))
        bitmaps, sparse = split_off_bitmaps(by_size.narrowed(), sizes)
        return cls(
            left=left,
            right=sparse,
            bitmaps=bitmaps,
            k=k,
            order=order,
            own_columns=own_columns,
            sizes=sizes,
            mass=np.cumsum(sizes),
            formula=formula,
            total=total,
            asymmetry=asymmetry,
        )

    def work(self) -> float:
        return super().work() + self.left.size * WIDTH * bool(len(self.bitmaps))

    def _fill(self, rows: Array, limits: Limits, found: Found) -> None:
        order, own, sizes, mass = map(
            read_only, (self.order, self.own_columns, self.sizes, self.mass)
        )
        told = float(self.total), float(self.asymmetry)
        largest = max(self.sizes[0], 2)
        falls = self.formula(1, 1, largest, *told) < self.formula(1, 1, largest - 1, *told) * (
            1 - 4 * TIE
        )
        measure = compiled(self.formula).address, *told, bool(falls)
        matrices = self.left.arrays, self.right.arrays, read_only(self.bitmaps)
        best_by_count(rows, *matrices, (order, own, sizes, mass), measure, limits, found)
