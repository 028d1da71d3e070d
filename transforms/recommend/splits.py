"""Holding out pairs to evaluate on. No split depends on the order of rows."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from liftmark.transforms.common.hashing import mixed, salted, text_hashes
from liftmark.transforms.common.kernels import Array
from liftmark.transforms.recommend.collecting import Merging, merged
from liftmark.transforms.recommend.interactions import Interactions
from liftmark.transforms.recommend.parameters import SplitRule

ENOUGH_USERS = 50
"""A time split must leave this many testing users with a history, or else half of them."""


class Split(NamedTuple):
    train: Interactions
    test: Interactions
    rule: SplitRule
    """The rule that was used in the end."""
    cut: float | None = None
    """In a time split, when the held-out pairs begin."""
    too_few: tuple[int, int] | None = None
    """If a time split was given up: its testing users with a history, and all of them."""


@dataclass(frozen=True)
class Splitter:
    rule: SplitRule
    share: float
    seed: int
    merging: Merging = field(default_factory=Merging)

    def split(self, data: Interactions, cut: float | None = None) -> Split:
        """A `cut` that is given stands, whatever it leaves."""
        too_few = None
        if self.rule == "time" and data.times is not None and data.pairs.size:
            if cut is not None:
                return self._at(data, cut)
            cut = float(np.quantile(data.times, 1 - self.share, method="higher"))
            with_history, tested = too_few = _testing_users(data, data.times >= cut)
            if with_history >= min(ENOUGH_USERS, tested / 2):
                return self._at(data, cut)
        if self.rule == "last" and data.times is not None:
            return self._last(data, data.times)
        counts = np.rint(self.share * data.pairs.lengths()).astype(int).clip(1)
        is_held = self._drawn(data, counts, True)
        return Split(data.where(~is_held), data.where(is_held), "share", too_few=too_few)

    def _at(self, data: Interactions, cut: float) -> Split:
        """Each side is what its own rows give, so no later return or rating reaches training."""
        whole = data.rows or data
        is_held = np.asarray(whole.times) >= cut
        train, held = whole.where(~is_held), whole.where(is_held)
        if data.rows:
            train, held = (merged(rows, self.merging)[0] for rows in (train, held))
        return Split(train, held, "time", cut)

    def _last(self, data: Interactions, times: Array) -> Split:
        """A user's rows from after their held-out pair are on neither side."""
        latest = data.pairs.row_totals(np.maximum, times)
        is_latest = times == data.pairs.per_entry(latest)
        is_held = self._drawn(data, np.ones(len(data.users), int), is_latest)
        held = replace(data.where(is_held), excluded=())
        if not (rows := data.rows):
            return Split(data.where(~is_held), held, "last")
        ends = rows.pairs.per_entry(np.where(held.pairs.lengths() > 0, latest, np.inf))
        earlier = rows.where((np.asarray(rows.times) <= ends) & ~rows.is_in(held))
        return Split(merged(earlier, self.merging)[0], held, "last")

    def sample(self, users: pl.Series, most: int) -> Array:
        """The positions of no more than this many of the users, in order."""
        if len(users) <= most:
            return np.arange(len(users))
        return np.sort(np.argsort(self._hashes(users, "sample"), kind="stable")[:most])

    def _drawn(self, data: Interactions, counts: Array, may_be_held: Array | bool) -> Array:
        """So many pairs of each user, by a hash of the ids. Every user keeps at least one."""
        pairs = data.pairs
        users, items = self._hashes(data.users, "user"), self._hashes(data.items, "item")
        draws = mixed(pairs.per_entry(users) ^ items[pairs.columns]) >> np.uint64(33)
        draws = np.where(may_be_held, draws, np.uint64(1 << 31))
        keys = pairs.entry_rows().astype(np.uint64) << np.uint64(32) | draws
        first_trained = pairs.starts[:-1] + np.minimum(counts, pairs.lengths() - 1)
        is_held: Array = keys < np.sort(keys)[pairs.per_entry(first_trained)]
        return is_held

    def _hashes(self, ids: pl.Series, purpose: str) -> Array:
        return salted(text_hashes(ids), self.seed, purpose)


def _testing_users(data: Interactions, is_held: Array) -> tuple[int, int]:
    """Those with a history, and all."""
    held = data.pairs.row_sums(is_held)
    return int(((held > 0) & (held < data.pairs.lengths())).sum()), int((held > 0).sum())
