"""Who has what: one entry for each distinct pair of a user and an item."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from liftmark.transforms.common.kernels import Array
from liftmark.transforms.recommend.matrix import Matrix
from liftmark.transforms.recommend.parameters import Weights


@dataclass(frozen=True, eq=False)
class Interactions:
    users: pl.Series
    """The ids, sorted as text. All else knows a user by position here, and so for items."""
    items: pl.Series
    pairs: Matrix
    """Users by items, each row sorted. The values are the totals or the ratings."""
    times: Array | None = None
    """When each pair was first seen, in microseconds."""
    recency: Array | None = None
    """The share of each pair's value that decay has left."""
    rows: "Interactions | None" = None
    """The rows that were merged into the pairs, one entry each, where a split needs them."""

    def weighted(self, weights: Weights) -> Matrix:
        if weights == "binary":
            return self.pairs.with_values(None)
        if weights == "values" or self.recency is None:
            return self.pairs
        return self.pairs.with_values(self.pairs.weights() * self.recency)

    def where(self, keep: Array) -> Self:
        """Some of the pairs. Users and items keep their numbers."""
        if keep.all():
            return self
        times, recency = (None if a is None else a[keep] for a in (self.times, self.recency))
        return replace(self, pairs=self.pairs.where(keep), times=times, recency=recency, rows=None)

    def of_users(self, keep: Array) -> Self:
        rows = self.rows and self.rows.of_users(keep)
        return replace(self.where(self.pairs.per_entry(keep)), rows=rows)

    def is_in(self, other: "Interactions") -> Array:
        """Whether the other has each of these pairs, by their ids."""
        users, items = positions(self.users, other.users), positions(self.items, other.items)
        return other.pairs.find(self.pairs.per_entry(users), items[self.pairs.columns]) >= 0

    def liked(self, liked_from: float | None) -> Self:
        return self if liked_from is None else self.where(self.pairs.weights() >= liked_from)

    def capped(self, most_items: int | None, most_users: int | None) -> Self:
        """Without the users who have more items, and the items that have more users."""
        if most_items is None and most_users is None:
            return self
        users_fit = self.pairs.lengths() <= (most_items or np.inf)
        items_fit = self.pairs.column_counts() <= (most_users or np.inf)
        return self.where(self.pairs.per_entry(users_fit) & items_fit[self.pairs.columns])

    def item_table(self, names: pl.Series | None) -> pl.DataFrame:
        items = pl.DataFrame({"item_id": self.items, "user_count": self.pairs.column_counts()})
        items = items.with_columns(item_name=names).filter(pl.col("user_count") > 0)
        ranked = items.sort("user_count", descending=True, maintain_order=True)
        return ranked.with_columns(rank=pl.col("user_count").rank("min", descending=True))

    def summary(self) -> pl.DataFrame:
        users, items = self.pairs.filled_rows(), int(np.count_nonzero(self.pairs.column_counts()))
        counts = {"user_count": users, "item_count": items, "pair_count": self.pairs.size}
        return pl.DataFrame([{**counts, "density": self.pairs.size / (users * items)}])


def positions(ids: pl.Series, known: pl.Series) -> Array:
    """The number of each id among the known ones, or -1."""
    numbers = pl.int_range(len(known), eager=True)
    if ids is known:
        return numbers.to_numpy()
    if known.is_empty() or ids.is_empty():
        return np.full(len(ids), -1)
    return ids.replace_strict(known, numbers, default=-1, return_dtype=pl.Int64).to_numpy()
