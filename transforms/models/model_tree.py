"""One decision tree, split by Gini impurity (Breiman et al., 1984)."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from liftmark.transforms.common.kernels import Array
from liftmark.transforms.models.contract import Model, Options, Rows, Tuning
from liftmark.transforms.models.features import Feature
from liftmark.transforms.models.folds import Fold
from liftmark.transforms.models.forest import Forest, Node, is_tree
from liftmark.transforms.models.growing import Grower, Grown
from liftmark.transforms.models.pruning import leaves, pruned, shrunk_scores
from liftmark.transforms.models.rules import node_table, split_table
from liftmark.transforms.tables.declaration import Table
from liftmark.transforms.tables.models import SPLITS, TREE_NODES

LEAF_COSTS = (256, 128, 64, 48, 32, 24, 16, 12, 8, 6, 4, 2, 0)
"""The likelihood-ratio statistic that a split must reach to be kept."""
CHANCE = 20
"""The most that the root's split must reach. The best of many cuts gets near it on noise alone."""
ENOUGH_TO_TELL = 1000
SHRINKAGES = (1, 4, 16, 32, 64, 128, 256, 512, 1024)
"""In rows of average weight."""
LOSS_FOR_SIMPLICITY = 0.002
"""A smaller tree is preferred while its log loss is within this share of the lowest."""
LEAF_ROWS = 10
"""A smaller leaf is an anecdote, unless it holds 1% of a small table."""


class Tree(Model):
    nodes: list[Node]

    @classmethod
    def tune(
        cls, rows: Rows, folds: Sequence[Fold], options: Options
    ) -> tuple[Tuning, list[Array]]:
        costs, shrinkages = (LEAF_COSTS, SHRINKAGES) if options.prune else ((0,), (0,))
        usual = int(np.clip(len(rows) // 100, 1, LEAF_ROWS)) if options.prune else 1
        leaf_rows = options.min_leaf_rows or usual
        grower = Grower(rows, leaf_rows)
        losses = np.zeros((len(costs), len(shrinkages)))
        tried = []
        for fold in folds:
            tree, held_out = grower.grow(fold.fitted, options.max_depth), rows.where(fold.held_out)
            ends = leaves(tree.nodes, held_out.values)
            candidates = [_finished(tree, rows, cost, shrinkages) for cost in costs]
            scores = np.array([scores[:, moved] for _, scores, moved in candidates])
            losses += _log_losses(scores, ends, held_out)
            tried.append((scores, ends))
        cost = int(np.argmax(losses.min(axis=1) <= losses.min() * (1 + LOSS_FOR_SIMPLICITY)))
        shrinkage = int(losses[cost].argmin())
        tuning: Tuning = {
            "leaf_cost": costs[cost],
            "shrinkage": shrinkages[shrinkage],
            "leaf_rows": leaf_rows,
        }
        return tuning, [scores[cost, shrinkage, ends] for scores, ends in tried]

    @classmethod
    def fit(cls, rows: Rows, tuning: Tuning, options: Options) -> Self:
        leaf_rows = options.min_leaf_rows or int(tuning.get("leaf_rows", 1))
        grown = Grower(rows, leaf_rows).grow(np.ones(len(rows), bool), options.max_depth)
        tree, scores, _ = _finished(grown, rows, tuning["leaf_cost"], [tuning["shrinkage"]])
        valued = zip(tree.nodes, scores[0].tolist(), strict=True)
        return cls(nodes=[node._replace(value=score) for node, score in valued])

    @cached_property
    def _forest(self) -> Forest:
        return Forest.of([self.nodes])

    def predict(self, values: Array) -> Array:
        return self._forest.sums(values)

    def explain(self, values: Array) -> Array:
        return self._forest.contributions(values)

    def suits(self, features: Sequence[Feature]) -> bool:
        return is_tree(self.nodes, features)

    def tables(self, rows: Rows) -> Iterator[tuple[Table, pl.DataFrame]]:
        yield TREE_NODES, node_table(self.nodes, rows)
        yield SPLITS, split_table(rows)


def _finished(
    grown: Grown, rows: Rows, leaf_cost: float, shrinkages: Sequence[float]
) -> tuple[Grown, Array, Array]:
    """The pruned tree, its scores at each shrinkage, and where the grown tree's nodes went."""
    row_weight = float(rows.weights.mean())
    root_cost = min(leaf_cost, CHANCE if len(rows) >= ENOUGH_TO_TELL else 0)
    tree, moved = pruned(grown, leaf_cost * row_weight, root_cost * row_weight)
    return tree, shrunk_scores(tree, np.array(shrinkages) * row_weight), moved


def _log_losses(node_scores: Array, ends: Array, rows: Rows) -> Array:
    """The total loss of each candidate, summed by node so that the rows are counted only once."""
    totals = np.bincount(2 * ends + rows.is_positive, rows.weights, 2 * node_scores.shape[-1])
    chances = np.stack([1 - node_scores, node_scores], axis=-1).clip(1e-15)
    return np.asarray(-(np.log(chances) * totals.reshape(-1, 2)).sum(axis=(-1, -2)))
