"""Gradient-boosted trees, fitted by LightGBM (Ke et al., 2017) and saved as plain nodes."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np

from liftmark.transforms.common.kernels import Array
from liftmark.transforms.evaluation.calibration import sigmoid
from liftmark.transforms.models.contract import Model, Options, Rows, Tuning
from liftmark.transforms.models.features import Feature
from liftmark.transforms.models.folds import Fold
from liftmark.transforms.models.forest import Forest, Node, is_tree

MOST_ROUNDS = 1000
PATIENCE = 30
LARGE_ROWS = 100_000
"""From here on larger trees win, and one fit can keep several threads busy."""


class Boosted(Model):
    trees: list[list[Node]]

    @classmethod
    def lacks(cls) -> str | None:
        try:
            import lightgbm  # noqa: F401
        except OSError:
            return "the OpenMP library (`apt install libgomp1`, or `brew install libomp` on macOS)"
        return None

    @classmethod
    def tune(
        cls, rows: Rows, folds: Sequence[Fold], options: Options
    ) -> tuple[Tuning, list[Array]]:
        """Each fold is a slice to stop early on. All stop at the round that is best overall."""
        import lightgbm

        def stop_early(leaves: int) -> tuple[float, Tuning, list[Array]]:
            parameters = _parameters(rows, leaves, options)
            history: dict[str, Any] = lightgbm.cv(
                parameters | {"early_stopping_round": PATIENCE},
                _dataset(rows, parameters),
                MOST_ROUNDS,
                folds=[
                    (np.flatnonzero(fold.fitted), np.flatnonzero(fold.held_out)) for fold in folds
                ],
                return_cvbooster=True,
            )
            losses = history["valid binary_logloss-mean"]
            rounds = int(np.argmin(losses)) + 1
            scores = [
                cls.of(booster, rounds, rows).predict(rows.where(fold.held_out).values)
                for booster, fold in zip(history["cvbooster"].boosters, folds, strict=True)
            ]
            return min(losses), {"leaves": leaves, "rounds": rounds}, scores

        sizes = [31] if len(rows) >= LARGE_ROWS else [4, 16]
        _, tuning, scores = min(rows.map(stop_early, sizes), key=lambda tried: tried[0])
        return tuning, scores

    @classmethod
    def fit(cls, rows: Rows, tuning: Tuning, options: Options) -> Self:
        import lightgbm

        parameters, rounds = (
            _parameters(rows, int(tuning["leaves"]), options),
            int(tuning["rounds"]),
        )
        return cls.of(lightgbm.train(parameters, _dataset(rows, parameters), rounds), rounds, rows)

    @classmethod
    def of(cls, booster: Any, rounds: int, rows: Rows) -> Self:
        seen = [
            set(np.flatnonzero(np.bincount(values.astype(np.intp))).tolist())
            if feature.is_category
            else set()
            for feature, values in zip(rows.features, rows.values, strict=True)
        ]
        trees = booster.dump_model(rounds)["tree_info"]
        return cls(trees=[_nodes(tree["tree_structure"], seen) for tree in trees])

    @cached_property
    def _forest(self) -> Forest:
        return Forest.of(self.trees)

    def predict(self, values: Array) -> Array:
        return sigmoid(self._forest.sums(values))

    def explain(self, values: Array) -> Array:
        return self._forest.contributions(values)

    def suits(self, features: Sequence[Feature]) -> bool:
        return bool(self.trees) and all(is_tree(tree, features) for tree in self.trees)


def _parameters(rows: Rows, leaves: int, options: Options) -> dict[str, Any]:
    is_large = len(rows) >= LARGE_ROWS
    return {
        "objective": "binary",
        "learning_rate": 0.1 if is_large else 0.06,
        "num_leaves": leaves,
        "min_data_in_leaf": int(np.clip(len(rows) // 20, 1, 20)),
        "min_data_in_bin": 1 if len(rows) < 200 else 3,
        "min_data_per_group": int(np.clip(len(rows) // 20, 1, 100)),
        "lambda_l2": 5,
        "feature_fraction": 0.7,
        "feature_pre_filter": False,
        "seed": options.seed,
        # These two make the result the same on any number of threads.
        "deterministic": True,
        "force_col_wise": True,
        "num_threads": rows.threads if is_large else 1,
        "verbosity": -1,
    }


def _dataset(rows: Rows, parameters: dict[str, Any]) -> Any:
    import lightgbm

    return lightgbm.Dataset(
        rows.values.T,
        rows.is_positive.astype(np.float32),
        weight=rows.relative_weights,
        categorical_feature=[place for place, f in enumerate(rows.features) if f.is_category],
        params=parameters,
    )


def _nodes(root: dict[str, Any], seen: Sequence[set[int]]) -> list[Node]:
    """LightGBM's nested tree as a list. What training never showed joins the larger child."""
    queue, nodes = [root], []
    for branch in queue:
        if "leaf_value" in branch:
            nodes.append(Node(branch["leaf_value"]))
            continue
        children = [branch["left_child"], branch["right_child"]]
        left, right = (child.get("leaf_count", child.get("internal_count")) for child in children)
        node = Node(branch["internal_value"], len(queue), branch["split_feature"])
        if branch["decision_type"] == "==":
            codes = set(map(int, str(branch["threshold"]).split("||")))
            if left > right and (others := seen[node.feature] - codes):
                codes, children = others, children[::-1]
            nodes.append(node._replace(codes=tuple(sorted(codes))))
        else:
            blank_first = (
                branch["default_left"] if branch["missing_type"] == "NaN" else left > right
            )
            nodes.append(node._replace(threshold=branch["threshold"], blank_first=blank_first))
        queue += children
    return nodes
