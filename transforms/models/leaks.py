"""What one column alone tells of the label, judged out of fold: its AUC, and any leak."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from liftmark.transforms.common.kernels import Array
from liftmark.transforms.evaluation.auc import auc_of_counts

LEAK_AUC = 0.98
SUSPICIOUS_AUC = 0.95
CERTAIN = 0.99
GRADED_AUC = 0.7
"""A number that also ranks the other rows this well is honest: it is certain only in its tail."""
MOSTLY, ONLY = 20, 200
"""How many times commoner a sign is in one class, when it is mostly or only found there."""
MOST, MUCH, SOME = 0.5, 0.25, 0.1
"""Shares of a class."""
FEWEST_FOR_LEAK = 10
"""With fewer customers in a class, chance alone could part the classes."""
BINS = 32
CLIFF, GAP = 0.3, 0.5
"""In interquartile ranges: the widest tail that ends at once, and the narrowest gap beyond it."""


class Sign(NamedTuple):
    is_plain: bool
    """Whether it is surely a leak, and not just perhaps."""
    words: str


class Reach(NamedTuple):
    """The share of one class that some rows hold, and their share of the other class."""

    own: float
    other: float
    words: str

    def holds(self, share: float, times: int) -> bool:
        return self.own >= max(share, times * self.other)


class Outcomes:
    """The classes of the training rows, to set each column against."""

    def __init__(
        self, is_positive: Array, weights: Array, customers: Array, folds: Array, frequencies: bool
    ) -> None:
        self._positives_are_rare = bool(np.average(is_positive, weights=weights) <= 0.5)
        self._is_rare = is_positive == self._positives_are_rare
        self._weights = weights if frequencies else weights / weights.mean()
        self._customers, self._folds, self._frequencies = customers, folds, frequencies
        self._totals = np.bincount(self._is_rare, self._weights, 2)
        self.sizes = self._count(~self._is_rare), self._count(self._is_rare)
        """The customers of the commoner class, and of the rarer."""

    def alone(self, values: Array, is_blank: Array, is_category: bool) -> tuple[float, Sign | None]:
        """The AUC of each bin's share in the other folds, and the gravest sign of a leak."""
        bins = values.astype(np.int64) if is_category else self._bins(values)
        shape = (int(self._folds.max()) + 1, int(bins.max()) + 1)
        cells = self._folds * shape[1] + bins
        here = np.bincount(2 * cells + self._is_rare, self._weights, 2 * shape[0] * shape[1])
        here = here.reshape(*shape, 2)
        here, elsewhere = here.reshape(-1, 2), (here.sum(axis=0) - here).reshape(-1, 2)
        rows = elsewhere.sum(axis=1)
        shares = (elsewhere[:, 1] + self._totals[1] / self._totals.sum()) / (rows + 1)
        auc = auc_of_counts(shares, here) or 0.0
        if min(self.sizes) < FEWEST_FOR_LEAK:
            return auc, None
        if auc >= LEAK_AUC:
            return auc, Sign(True, f"it gives the label away, with an AUC of {auc:.3f}")

        def is_graded(marked: Array) -> bool:
            rest = None if is_category else auc_of_counts(shares[~marked], here[~marked])
            return (rest or 0) > GRADED_AUC

        signs = list(self._signs_in_blanks(is_blank))
        signs += () if is_category else self._signs_beyond(values)
        certain = (elsewhere[:, 1] >= CERTAIN * rows) & (rows > 1)
        common, rare = here[certain].sum(axis=0)
        if rare >= max(CERTAIN * (common + rare), SOME * self._totals[1]):
            recall = rare / self._totals[1]
            if self._count(certain[cells]) >= 2 * FEWEST_FOR_LEAK and not is_graded(certain):
                words = f"it gives the label away for {recall:.0%} of the rarer class"
                signs.append(Sign(recall >= (MUCH if is_category else MOST), words))
        # An honest number's low end often holds most of the commoner class, and nobody else.
        is_flag = np.count_nonzero(np.bincount(bins)) <= 2
        rates = elsewhere / self._totals
        for side in (1, 0) if is_category or is_flag else (1,):
            typical = (rates[:, side] >= MOSTLY * rates[:, 1 - side]) & (rows >= FEWEST_FOR_LEAK)
            reach = self._reach(here[typical].sum(axis=0), side)
            if reach.holds(MOST, MOSTLY) and not is_graded(typical):
                is_plain = not side and reach.holds(MOST, ONLY)
                signs.append(Sign(is_plain, f"some of its values hold {reach.words}"))
        if auc >= SUSPICIOUS_AUC:
            signs.insert(0, Sign(False, f"alone it has an AUC of {auc:.3f}"))
        return auc, max(signs, key=lambda sign: sign.is_plain, default=None)

    def _signs_in_blanks(self, is_blank: Array) -> Iterator[Sign]:
        """A column that is filled in, or wiped, when the outcome is known."""
        if not is_blank.any():
            return
        totals = np.bincount(2 * is_blank + self._is_rare, self._weights, 4).reshape(2, 2)
        for state, held in zip(("filled", "blank"), totals, strict=True):
            for side in (1, 0):
                reach = self._reach(held, side)
                if reach.holds(MOST, MOSTLY) or reach.holds(SOME, ONLY):
                    is_plain = bool(side) or reach.own >= MOST
                    yield Sign(is_plain, f"it is {state} for {reach.words}")

    def _signs_beyond(self, numbers: Array) -> Iterator[Sign]:
        """Most of the rarer class lies where none of the commoner does. Beside an honest number's
        tail the commoner class thins out, while beside a leak it ends at once, or at a gap."""
        is_common = ~self._is_rare & ~np.isnan(numbers)
        if self._count(is_common) < 5 * FEWEST_FOR_LEAK:
            return
        for side, values in (("above", numbers), ("below", -numbers)):
            values = values.clip(-1e300, 1e300)
            low, high, tail, end, edge = np.quantile(
                values[is_common],
                [0.25, 0.75, 0.95, 0.995, 0.998],
                method="inverted_cdf",
                weights=self._weights[is_common],
            )
            is_beyond = self._is_rare & (values > edge)
            share = self._weights[is_beyond].sum() / self._totals[1]
            if share >= MOST and self._count(is_beyond) >= 2 * FEWEST_FOR_LEAK:
                gap = np.quantile(values[is_beyond], 0.02) - edge
                is_plain = end - tail <= CLIFF * (high - low) or gap > GAP * (high - low) > 0
                words = f"{share:.0%} of the rarer class lie {side} all of the other"
                yield Sign(bool(is_plain), words)

    def _reach(self, held: Array, side: int) -> Reach:
        own, other = (held / self._totals)[[side, 1 - side]].tolist()
        if own * min(self.sizes) < FEWEST_FOR_LEAK:
            return Reach(0, 1, "")
        name = "positive" if side == self._positives_are_rare else "negative"
        return Reach(own, other, f"{own:.0%} of the {name} rows and {other:.0%} of the others")

    def _count(self, chosen: Array) -> float:
        if self._frequencies:
            return float(self._weights[chosen].sum())
        return len(np.unique(self._customers[chosen]))

    def _bins(self, numbers: Array) -> Array:
        """Cut at each class's quantiles, to resolve a rare class as finely. Blanks go last."""
        edges = [np.array([np.inf])]
        for is_in_class in (self._is_rare, ~self._is_rare):
            known = np.sort(numbers[is_in_class & ~np.isnan(numbers)])
            edges += [known[:: max(FEWEST_FOR_LEAK, len(known) // BINS)], known[-1:]]
        cuts = np.unique(np.concatenate(edges))
        # A value at a cut has a bin to itself if it is common, as 0 often is.
        below, upto = (np.searchsorted(cuts, numbers, side) for side in ("left", "right"))
        is_common = np.bincount(below, upto > below, len(cuts) + 1) >= FEWEST_FOR_LEAK
        return np.asarray(2 * below + ((upto > below) & is_common[below]))
