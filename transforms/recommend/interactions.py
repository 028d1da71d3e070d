"""Who has what: one entry for each distinct pair of a user and an item."""

from dataclasses import dataclass, replace
from functools import reduce
from typing import Self

import numpy as np
import polars as pl

from liftmark.transforms.common.kernels import Array
from liftmark.transforms.recommend.matrix import Matrix
from liftmark.transforms.recommend.parameters import Side, Weights

EXACT_HALF_LIVES = 150
"""Decay slows from here on, so that a product of four weights is still a float."""


@dataclass(frozen=True, eq=False)
class Interactions:
    users: pl.Series
    """The ids, sorted as text. All else knows a user by position here, and so for items."""
    items: pl.Series
    pairs: Matrix
    """Users by items, each row sorted. The values are the totals or the ratings."""
    times: Array | None = None
    """When each pair was first seen, in microseconds."""
    ages: Array | None = None
    """How many half-lives old each pair is. Its weight itself could round to 0."""
    excluded: tuple[Matrix, ...] = ()
    """Pairs that vouch for nothing and are not offered either: the returned and the undated."""
    rows: "Interactions | None" = None
    """The rows that were merged into the pairs, one entry each, where a split needs them."""

    @property
    def seen(self) -> Matrix:
        """What each user has or had."""
        return reduce(Matrix.beside, self.excluded, self.weighted("binary"))

    def excluding(self, pairs: pl.DataFrame) -> Self:
        """With each `user` and `item` of these excluded too, on either side of any split."""
        users, items = positions(pairs["user"], self.users), positions(pairs["item"], self.items)
        keys = np.unique((users << 32 | items)[(users >= 0) & (items >= 0)])
        starts = np.searchsorted(keys >> 32, np.arange(len(self.users) + 1))
        added = Matrix(starts, keys.astype(np.uint32), None, len(self.items))
        rows = self.rows and replace(self.rows, excluded=(added,))
        return replace(self, excluded=(*self.excluded, added), rows=rows)

    def weighted(self, weights: Weights, of: Side = "users") -> Matrix:
        """`of` says whose vectors the weights will make up."""
        if weights == "binary":
            return self.pairs.with_values(None)
        if weights == "values" or self.ages is None:
            return self.pairs
        return self.pairs.with_values(self.pairs.weights() * self.decay(of))

    def decay(self, of: Side) -> Array:
        """0.5 to the power of each pair's age, in two factors that both stay far from 0: the age
        of the newest pair of its user or item, and how much older it is than that."""
        ages = np.asarray(self.ages)
        if ages.max(initial=0) <= EXACT_HALF_LIVES:
            return np.asarray(np.exp2(-ages))
        owners = self.pairs.entry_rows() if of == "users" else self.pairs.columns
        newest = np.full(len(getattr(self, of)), np.inf)
        np.minimum.at(newest, owners, ages)
        return np.asarray(_halved(newest[owners]) * _halved(ages - newest[owners]))

    def where(self, keep: Array) -> Self:
        """Some of the pairs. Users and items keep their numbers."""
        if keep.all():
            return self
        times, ages = (None if a is None else a[keep] for a in (self.times, self.ages))
        return replace(self, pairs=self.pairs.where(keep), times=times, ages=ages, rows=None)

    def of_users(self, keep: Array) -> Self:
        rows = self.rows and self.rows.of_users(keep)
        return replace(self.where(self.pairs.per_entry(keep)), rows=rows)

    def is_in(self, other: "Interactions") -> Array:
        """Whether the other has seen each of these pairs, by their ids."""
        users, items = positions(self.users, other.users), positions(self.items, other.items)
        wanted = self.pairs.per_entry(users), items[self.pairs.columns]
        found = [one.find(*wanted) >= 0 for one in (other.pairs, *other.excluded)]
        return np.asarray(np.any(found, axis=0))

    def liked(self, liked_from: float | None) -> Self:
        return self if liked_from is None else self.where(self.pairs.weights() >= liked_from)

    def capped(self, most_items: int | None, most_users: int | None) -> Self:
        """Without the users who have more items, and the items that have more users."""
        if most_items is None and most_users is None:
            return self
        users_fit = self.pairs.lengths() <= (most_items or np.inf)
        items_fit = self.pairs.column_counts() <= (most_users or np.inf)
        return self.where(self.pairs.per_entry(users_fit) & items_fit[self.pairs.columns])

    @property
    def scale(self) -> tuple[float, float]:
        """The lowest and the highest rating."""
        return float(self.pairs.weights().min()), float(self.pairs.weights().max())

    def rating_table(self) -> pl.DataFrame:
        users, items = (
            self.users.gather(self.pairs.entry_rows()),
            self.items.gather(self.pairs.columns),
        )
        return pl.DataFrame({"user_id": users, "item_id": items, "rating": self.pairs.weights()})

    def item_table(self, names: pl.Series | None, allowed: Array | None) -> pl.DataFrame:
        items = pl.DataFrame({"item_id": self.items, "user_count": self.pairs.column_counts()})
        items = items.with_columns(item_name=names)
        items = items.filter(pl.col("user_count") > 0, True if allowed is None else allowed)
        ranked = items.sort("user_count", descending=True, maintain_order=True)
        return ranked.with_columns(rank=pl.col("user_count").rank("min", descending=True))

    def summary(self, allowed: Array | None) -> pl.DataFrame:
        has_users = self.pairs.column_counts() > 0
        users, items = self.pairs.filled_rows(), int(has_users.sum())
        counts = {"user_count": users, "item_count": items, "pair_count": self.pairs.size}
        left = None if allowed is None else int((has_users & allowed).sum())
        density = self.pairs.size / (users * items)
        return pl.DataFrame([{**counts, "density": density, "allowed_item_count": left}])


def _halved(times: Array) -> Array:
    exact = np.minimum(times, EXACT_HALF_LIVES)
    return np.asarray(np.exp2(-exact) / (1 + times - exact))


def positions(ids: pl.Series, known: pl.Series) -> Array:
    """The number of each id among the known ones, or -1."""
    numbers = pl.int_range(len(known), eager=True)
    if ids is known:
        return numbers.to_numpy()
    if known.is_empty() or ids.is_empty():
        return np.full(len(ids), -1)
    return ids.replace_strict(known, numbers, default=-1, return_dtype=pl.Int64).to_numpy()
