"""Decision trees as they are saved, and walking rows down them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from liftmark.transforms.common.kernels import Array, kernel
from liftmark.transforms.models.features import MOST_CODES, Feature

BLOCK = 512
"""Rows that go down the trees together, few enough to stay in cache."""
MOST_NODES = 1 << 16


class Node(NamedTuple):
    """A leaf, or a split whose children stand side by side later in the tree's list."""

    value: float
    first_child: int = 0
    """0 for a leaf."""
    feature: int = 0
    threshold: float | None = None
    """Numbers up to this go to the first child. With None, all numbers do."""
    codes: tuple[int, ...] = ()
    """The categories that go to the first child."""
    blank_first: bool = False
    """Whether a blank number goes to the first child."""


def is_tree(nodes: Sequence[Node], features: Sequence[Feature]) -> bool:
    """Kernels check no index, so a tree that was loaded is checked here."""
    return 0 < len(nodes) < MOST_NODES and all(
        (node.first_child == 0 or place < node.first_child < len(nodes) - 1)
        and 0 <= node.feature < len(features)
        and all(0 <= code < features[node.feature].code_count for code in node.codes)
        for place, node in enumerate(nodes)
    )


class Forest(NamedTuple):
    """Trees laid end to end for the kernels."""

    starts: Array
    """Where each tree starts, and where the last one ends."""
    values: Array
    first_children: Array
    features: Array
    thresholds: Array
    is_category: Array
    goes_second: Array
    """For each node and code. A number has code 1 if it is blank, else 0."""

    @classmethod
    def of(cls, trees: Sequence[Sequence[Node]]) -> "Forest":
        nodes = [node for tree in trees for node in tree]
        goes_second = np.zeros((len(nodes), MOST_CODES), np.uint8)
        for place, node in enumerate(nodes):
            if node.codes:
                goes_second[place] = 1
                goes_second[place, node.codes] = 0
            elif not node.blank_first:
                goes_second[place, 1] = 1
        return cls(
            np.cumsum([0, *map(len, trees)]),
            np.array([node.value for node in nodes], np.float64),
            np.array([node.first_child for node in nodes], np.uint16),
            np.array([node.feature for node in nodes], np.uint32),
            np.array([np.inf if node.threshold is None else node.threshold for node in nodes]),
            np.array([bool(node.codes) for node in nodes]),
            goes_second,
        )

    def sums(self, values: Array) -> Array:
        """The sum over the trees of the value of each customer's leaf."""
        return _walk(self, values, False)[0]

    def contributions(self, values: Array) -> Array:
        """Credit each step's change in value to the feature that decided it (Saabas, 2014)."""
        return _walk(self, values, True)[1]


@kernel
def _walk(forest: Forest, values: Array, explain: bool) -> tuple[Array, Array]:
    """Put every split to a whole block of rows. In SIMD, that beats following each row's path."""
    starts, worth, first_children, features, thresholds, is_category, goes_second = forest
    feature_count, count = values.shape
    sums, moves = np.zeros(count), np.zeros((feature_count, count if explain else 0))
    numbers, codes = np.zeros((feature_count, BLOCK)), np.zeros((feature_count, BLOCK), np.uint8)
    at, second = np.empty(BLOCK, np.uint16), np.empty(BLOCK, np.uint16)
    for first in range(0, count, BLOCK):
        size = min(BLOCK, count - first)
        block_sums, block_moves = np.zeros(BLOCK), np.zeros((feature_count, BLOCK))
        for feature in range(feature_count):
            for row in range(size):
                number = numbers[feature, row] = values[feature, first + row]
                codes[feature, row] = np.uint8(number) if 0 <= number < MOST_CODES else 0
        for tree in range(len(starts) - 1):
            root = starts[tree]
            for row in range(BLOCK):
                at[row] = 0
            for node in range(root, starts[tree + 1]):
                here, child, feature = np.uint16(node - root), first_children[node], features[node]
                if not child:
                    continue
                if is_category[node]:
                    for row in range(BLOCK):
                        second[row] = goes_second[node, codes[feature, row]]
                else:
                    threshold, blank_second = thresholds[node], goes_second[node, 1] == 1
                    for row in range(BLOCK):
                        number = numbers[feature, row]
                        second[row] = (number > threshold) | (blank_second & (number != number))
                if explain:
                    to_first = worth[root + child] - worth[node]
                    to_second = worth[root + child + 1] - worth[node]
                    for row in range(BLOCK):
                        step = to_second if second[row] else to_first
                        block_moves[feature, row] += step if at[row] == here else 0.0
                for row in range(BLOCK):
                    moved = np.uint16(child + second[row])
                    at[row] = moved if at[row] == here else at[row]
            for row in range(0 if explain else BLOCK):
                block_sums[row] += worth[np.uint64(root + at[row])]
        for row in range(size):
            sums[first + row] = block_sums[row]
        for feature in range(feature_count if explain else 0):
            for row in range(size):
                moves[feature, first + row] = block_moves[feature, row]
    return sums, moves
