"""Growing a classification tree, a level at a time."""

from dataclasses import dataclass
from operator import methodcaller
from weakref import WeakKeyDictionary

import numpy as np

from liftmark.transforms.common.kernels import Array, kernel
from liftmark.transforms.models.contract import Rows
from liftmark.transforms.models.forest import Forest, Node
from liftmark.transforms.models.gini import (
    CategoryColumn,
    CountColumn,
    Cuts,
    NumberColumn,
    Subsets,
    number_column,
)

ROUNDING = 1e-12
"""A gain under this share of its node's weight is rounding error."""
ROWS_FOR_THREADS = 50_000

Column = NumberColumn | CountColumn | CategoryColumn
_PREPARED: WeakKeyDictionary[Rows, list[Column]] = WeakKeyDictionary()
"""Tuning, fitting and `splits` share one sort, which lives as long as its rows do."""


@dataclass(frozen=True)
class Grown:
    """A tree, level by level, before its nodes are given values."""

    nodes: list[Node]
    totals: Array
    """The weight of each node's negative and positive rows."""


class Grower:
    """Sorts the rows once, and then grows trees on any part of them."""

    def __init__(self, rows: Rows, min_leaf_rows: int = 1) -> None:
        self._rows = rows
        self._map = rows.map if len(rows) >= ROWS_FOR_THREADS else map
        self._weights = rows.weights[:0] if (rows.weights == 1).all() else rows.weights
        self._least = (min_leaf_rows - 1) * float(rows.weights.mean())
        if rows not in _PREPARED:
            _PREPARED[rows] = list(self._map(self._column, range(len(rows.features))))
        self._columns = _PREPARED[rows]

    def root_splits(self) -> tuple[Array, list[Cuts | Subsets]]:
        """The root's totals, and each feature's best split of it, as node 1 of the level."""
        slots = self._root_slots(np.ones(len(self._rows), bool))
        totals = self._totals(slots, 1)
        return totals[1], self._search(slots, totals)

    def grow(self, chosen: Array, max_depth: int) -> Grown:
        """In each level, node 0 holds the rows that are not chosen or have reached a leaf."""
        slots = self._root_slots(chosen)
        nodes: list[Node] = []
        levels = [self._totals(slots, 1)]
        while len(levels) <= max_depth and len(levels[-1]) > 1:
            level = self._split_level(slots, levels[-1])
            offset = len(nodes) + len(level) - 2
            nodes += [
                node._replace(first_child=node.first_child and node.first_child + offset)
                for node in level[1:]
            ]
            _descend(Forest.of([level]), self._rows.values, slots)
            levels.append(self._totals(slots, 2 * sum(node.first_child > 0 for node in level)))
        totals = np.concatenate([level_totals[1:] for level_totals in levels])
        return Grown(nodes + [Node(0)] * (len(totals) - len(nodes)), totals)

    def _column(self, place: int) -> Column:
        feature, values = self._rows.features[place], self._rows.values[place]
        if feature.is_category:
            return CategoryColumn(values.astype(np.uint8), feature.code_count, self._weights)
        return number_column(values, self._weights)

    def _root_slots(self, chosen: Array) -> Array:
        return np.asarray(2 * chosen + self._rows.is_positive, np.uint16)

    def _totals(self, slots: Array, node_count: int) -> Array:
        totals = np.bincount(slots, self._rows.weights, 2 + 2 * node_count).reshape(-1, 2)
        totals[0] = np.nan
        return totals

    def _search(self, slots: Array, totals: Array) -> list[Cuts | Subsets]:
        return list(self._map(methodcaller("best", slots, totals, self._least), self._columns))

    def _split_level(self, slots: Array, totals: Array) -> list[Node]:
        """The level's nodes, whose children are numbered within the next level."""
        found = self._search(slots, totals)
        gains = np.array([splits.gains for splits in found])
        level, next_child = [Node(0)] * len(totals), 1
        for node in np.flatnonzero(gains.max(axis=0) > ROUNDING * totals.sum(axis=1)).tolist():
            feature = int(np.argmax(gains[:, node] >= gains[:, node].max() * (1 - ROUNDING)))
            split = found[feature].split(node)
            level[node] = split._replace(first_child=next_child, feature=feature)
            next_child += 2
        return level


@kernel
def _descend(level: Forest, values: Array, slots: Array) -> None:
    _, _, children, features, thresholds, is_category, goes_second = level
    for row in range(len(slots)):
        node = slots[row] >> 1
        number = values[features[node], row]
        code = np.uint8(number) if is_category[node] else np.uint8(number != number)
        second = goes_second[node, code] | (number > thresholds[node])
        slots[row] = 2 * (children[node] + second) * (children[node] > 0) + (slots[row] & 1)
