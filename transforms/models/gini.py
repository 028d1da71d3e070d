"""The best split of every node of one level by Gini impurity, for one feature. Both are exact.

A row's slot is twice its node, plus 1 if it is positive, so sums by slot are sums by node and
class. A split's gain is the weight of its node times the fall in impurity.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from liftmark.transforms.common.kernels import Array, kernel
from liftmark.transforms.models.forest import Node

NO_SPLIT = -1.0
BLANK_CODE = 255
FETCH = 2048
"""Slots are fetched this many at a time, so that their cache misses overlap."""


def impurity(totals: Array) -> Array:
    """1 - Σp², from the weights of the two classes along the last axis."""
    return np.asarray(2 * totals.prod(axis=-1) / totals.sum(axis=-1) ** 2)


class Cuts(NamedTuple):
    gains: Array
    thresholds: Array
    blank_first: Array

    def split(self, node: int) -> Node:
        threshold = float(self.thresholds[node])
        return Node(
            0,
            threshold=None if threshold == np.inf else threshold,
            blank_first=bool(self.blank_first[node]),
        )


class Subsets(NamedTuple):
    gains: Array
    is_first: Array

    def split(self, node: int) -> Node:
        return Node(0, codes=tuple(np.flatnonzero(self.is_first[node]).tolist()))


@dataclass(frozen=True)
class NumberColumn:
    """Sorted once, blanks last. One pass along it then serves all the nodes of a level."""

    order: Array
    numbers: Array
    weights: Array
    """Empty when every row weighs 1."""

    def best(self, slots: Array, totals: Array, least: float) -> Cuts:
        return Cuts(*_best_cuts(self.order, self.numbers, self.weights, slots, totals, least))


@dataclass(frozen=True)
class CountColumn:
    """Small whole numbers. They need no sort, and the pass is over their sums, not the rows."""

    codes: Array
    lowest: float
    weights: Array

    def best(self, slots: Array, totals: Array, least: float) -> Cuts:
        sums = np.zeros((totals.size, BLANK_CODE + 1))
        _sum_by_code(self.codes, self.weights, slots, sums)
        codes, their_slots = np.nonzero(sums.T)
        numbers = np.where(codes == BLANK_CODE, np.inf, codes + self.lowest)
        summed = NumberColumn(their_slots.astype(np.uint32), numbers, sums[their_slots, codes])
        return summed.best(np.arange(totals.size, dtype=np.uint16), totals, least)


def number_column(numbers: Array, weights: Array) -> NumberColumn | CountColumn:
    codes, lowest = _whole_codes(numbers)
    if len(codes):
        return CountColumn(codes, lowest, weights)
    # NumPy sorts several times as fast with no NaN, and no number is infinite.
    if np.isnan(numbers.min()):
        numbers = np.fmin(numbers, np.inf)
    order = np.argsort(numbers)
    in_order = weights.take(order) if weights.size else weights
    return NumberColumn(order.astype(np.uint32), numbers.take(order), in_order)


@dataclass(frozen=True)
class CategoryColumn:
    codes: Array
    code_count: int
    weights: Array

    def best(self, slots: Array, totals: Array, least: float) -> Subsets:
        """The best subset is a run of the categories ordered by positive share (Breiman, 1984)."""
        sums = np.zeros((totals.size, self.code_count))
        _sum_by_code(self.codes, self.weights, slots, sums)
        negatives, positives = sums[0::2], sums[1::2]
        present = negatives + positives > 0
        with np.errstate(divide="ignore", invalid="ignore"):
            order = np.argsort(positives / (negatives + positives), axis=1, kind="stable")
            low_negatives = np.take_along_axis(negatives, order, 1).cumsum(axis=1)
            low_positives = np.take_along_axis(positives, order, 1).cumsum(axis=1)
            low = low_negatives + low_positives
            high = low[:, -1:] - low
            gap = low_positives * totals[:, :1] - low_negatives * totals[:, 1:]
            gains = 2 * gap * gap / (low * high * low[:, -1:])
        gains[(np.minimum(low, high) <= least) | np.isnan(gains)] = NO_SPLIT
        nodes, last = np.arange(len(gains)), gains.argmax(axis=1)
        is_low = order.argsort(axis=1) <= last[:, None]
        # The lighter side is the one that is listed, so that unseen categories join the heavier.
        low_is_lighter = low[nodes, last] <= high[nodes, last]
        return Subsets(gains[nodes, last], (is_low == low_is_lighter[:, None]) & present)


@kernel
def _sum_by_code(codes: Array, weights: Array, slots: Array, sums: Array) -> None:
    for row in range(len(codes)):
        sums[slots[row], codes[row]] += weights[row] if len(weights) else 1.0


@kernel
def _whole_codes(numbers: Array) -> tuple[Array, float]:
    """Each number less the lowest, if all are whole and fit a byte. Otherwise no codes."""
    lowest, highest = np.inf, -np.inf
    for number in numbers:
        if number == number:
            lowest, highest = min(lowest, number), max(highest, number)
            if number != np.floor(number) or highest - lowest >= BLANK_CODE:
                return np.empty(0, np.uint8), 0.0
    codes = np.empty(len(numbers), np.uint8)
    for row, number in enumerate(numbers):
        codes[row] = np.uint8(number - lowest) if number == number else BLANK_CODE
    return codes, lowest


@kernel
def _best_cuts(
    order: Array, numbers: Array, weights: Array, slots: Array, totals: Array, least: float
) -> tuple[Array, Array, Array]:
    """Try each gap between a node's numbers with its blanks on either side, then blanks alone.

    A side has a weight, and a lean: its positives times the node's negatives, less its negatives
    times the node's positives. The gain is 2 lean² over the product of the two sides' weights and
    the node's. Both sides must weigh more than `least`. A node with NaN totals is passed over.
    """
    nodes = len(totals)
    total, lean_by_slot = np.empty(nodes), np.empty(2 * nodes)
    for node in range(nodes):
        total[node] = totals[node, 0] + totals[node, 1]
        lean_by_slot[2 * node], lean_by_slot[2 * node + 1] = -totals[node, 1], totals[node, 0]
    best, thresholds, last = (
        np.full(nodes, NO_SPLIT),
        np.full(nodes, np.inf),
        np.full(nodes, np.inf),
    )
    blank_first = np.zeros(nodes, np.bool_)
    weight, lean = np.zeros(nodes), np.zeros(nodes)
    blank_weight, blank_lean = np.zeros(nodes), np.zeros(nodes)

    def improves(node: int, side: float, its_lean: float, is_cut: bool) -> bool:
        other = total[node] - side
        # One test, seldom true and with no division, keeps the pass at a few cycles a row.
        if is_cut & (its_lean * its_lean > best[node] * side * other) and min(side, other) > least:
            best[node] = its_lean * its_lean / (side * other)
            return True
        return False

    known = len(order)
    while known and numbers[known - 1] == np.inf:
        known -= 1
        slot, added = slots[order[known]], weights[known] if len(weights) else 1.0
        blank_weight[slot >> 1] += added
        blank_lean[slot >> 1] += added * lean_by_slot[slot]
    fetched = np.empty(FETCH, np.uint16)
    for start in range(0, known, FETCH):
        count = min(FETCH, known - start)
        for at in range(count):
            fetched[at] = slots[order[np.uint64(start + at)]]
        for at in range(count):
            place, slot = np.uint64(start + at), fetched[at]
            node, number = slot >> 1, numbers[place]
            side, its_lean, is_cut = weight[node], lean[node], number > last[node]
            if improves(node, side, its_lean, is_cut):
                thresholds[node] = last[node]
                blank_first[node] = blank_weight[node] == 0 and 2 * side > total[node]
            if known < len(order) and improves(
                node,
                side + blank_weight[node],
                its_lean + blank_lean[node],
                is_cut & (blank_weight[node] > 0),
            ):
                thresholds[node], blank_first[node] = last[node], True
            added = weights[place] if len(weights) else 1.0
            weight[node], lean[node] = side + added, its_lean + added * lean_by_slot[slot]
            last[node] = number
    for node in range(nodes):
        if improves(node, weight[node], lean[node], blank_weight[node] > 0):
            thresholds[node], blank_first[node] = np.inf, False
        if best[node] != NO_SPLIT:
            best[node] *= 2 / total[node]
    return best, thresholds, blank_first
