"""From scores to each user's list: ranking, blending and the popular fallback."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from liftmark.transforms.common.kernels import Array, kernel, read_only
from liftmark.transforms.recommend.grouping import starts_of
from liftmark.transforms.recommend.matrix import Arrays, Matrix
from liftmark.transforms.recommend.product import SumProduct
from liftmark.transforms.recommend.training import Scorer, Training

BLEND_DEPTH = 100
"""A blend weighs this many of each method's best items."""


@dataclass(frozen=True, eq=False)
class ListRules:
    top: int
    fallback: bool
    allowed: Array
    """Whether each item may be recommended."""
    skipped: Matrix
    """What each user may not be given."""
    popularity: Array
    popular: Array
    """The allowed items that someone likes, most popular first."""

    @classmethod
    def of(
        cls, training: Training, top: int, fallback: bool, allowed: Array, repeats: bool = False
    ) -> Self:
        seen, shares = training.data.seen, training.popularity
        order = np.argsort(-shares, kind="stable").astype(np.uint32)
        popular = order[(allowed & (shares > 0))[order]]
        skipped = Matrix.empty(seen.height, seen.width) if repeats else seen
        return cls(top, fallback, allowed, skipped, shares, popular)

    @property
    def blend_depth(self) -> int:
        return max(self.top, BLEND_DEPTH)

    def product(self, scorer: Scorer, depth: int) -> SumProduct:
        product = SumProduct.plain(scorer.left, scorer.right, depth)
        return replace(product, skipped=self.skipped, column_scales=self.allowed.astype(np.float64))

    def combined(self, users: Array, ranked: Sequence[Matrix], weights: Sequence[float]) -> Matrix:
        """One list for each user from those of the components of a recipe, before any fallback."""
        if not ranked:
            return Matrix.empty(len(users), len(self.allowed))
        if len(ranked) == 1:
            return ranked[0].where(ranked[0].places() < self.top)
        rows = np.arange(len(users))
        stacked = Matrix(
            starts_of(np.concatenate([one.lengths() for one in ranked])),
            np.concatenate([one.columns for one in ranked]),
            np.concatenate([one.weights() for one in ranked]),
            len(self.allowed),
        )
        own_rows = (rows[:, None] + len(rows) * np.arange(len(ranked))).astype(np.uint32)
        shares = np.column_stack(list(map(blend_shares, ranked, weights)))
        starts = np.arange(len(rows) + 1) * len(ranked)
        mixer = Matrix(starts, own_rows.ravel(), shares.ravel(), stacked.height)
        return SumProduct.plain(mixer, stacked, self.top).best(rows).lists

    def for_new_users(self, users: Array, *, is_baseline: bool) -> Matrix:
        """Popular items alone. A user whom training does not know is -1."""
        skipped = self.skipped.take(users.clip(0))
        rules = replace(self, skipped=skipped.where(skipped.per_entry(users >= 0)))
        nothing = Matrix.empty(len(users), len(self.allowed))
        return rules.filled(np.arange(len(users)), nothing, is_baseline=is_baseline)

    def filled(self, users: Array, lists: Matrix, *, is_baseline: bool) -> Matrix:
        """The lists with popular items after their own, if that is wanted."""
        top = min(self.top, lists.width)
        if not (self.fallback or is_baseline) or lists.size == len(users) * top:
            return lists
        columns, lengths = np.empty(len(users) * top, np.uint32), np.empty(len(users), np.int64)
        given = read_only(users.astype(np.uint32)), lists.arrays, self.skipped.arrays
        _fill(*given, read_only(self.popular), lists.width, top, columns, lengths)
        full = Matrix(starts_of(lengths), columns[: lengths.sum()], None, lists.width)
        scores = self.popularity[full.columns]
        scores[full.places() < full.per_entry(lists.lengths())] = lists.weights()
        return full.with_values(scores)


def blend_shares(ranked: Matrix, weight: float) -> Array:
    """What a component's scores are multiplied by: its weight, over the user's top score."""
    best = ranked.row_totals(np.maximum, ranked.weights())
    shares: Array = weight / best.clip(1e-290)
    return shares


@kernel
def _fill(
    users: Array,
    lists: Arrays,
    skipped: Arrays,
    popular: Array,
    width: int,
    top: int,
    columns: Array,
    lengths: Array,
) -> None:
    barred_for = np.full(width, -1)
    size = 0
    for row, user in enumerate(users):
        first = size
        for item in lists[1][lists[0][row] : lists[0][row + 1]]:
            columns[size], barred_for[item] = item, row
            size += 1
        if size - first < top:
            for item in skipped[1][skipped[0][user] : skipped[0][user + 1]]:
                barred_for[item] = row
        for item in popular:
            if size - first == top:
                break
            if barred_for[item] != row:
                columns[size] = item
                size += 1
        lengths[row] = size - first
