"""A tree's splits in the user's own words: the `tree_nodes` and `splits` tables."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from liftmark.transforms.common.kernels import Array
from liftmark.transforms.models.contract import Rows
from liftmark.transforms.models.features import Feature
from liftmark.transforms.models.forest import Node
from liftmark.transforms.models.gini import NO_SPLIT, impurity
from liftmark.transforms.models.growing import Grower
from liftmark.transforms.models.pruning import leaves
from liftmark.transforms.tables.models import SPLITS


def node_table(nodes: list[Node], rows: Rows) -> pl.DataFrame:
    ends = leaves(nodes, rows.values)
    counts = np.bincount(ends, minlength=len(nodes))
    totals = np.bincount(2 * ends + rows.is_positive, rows.weights, 2 * len(nodes)).reshape(-1, 2)
    splits = [(place, node) for place, node in enumerate(nodes) if node.first_child]
    seen = {node.feature: _seen(rows, node.feature, ends, len(nodes)) for _, node in splits}
    for place, node in reversed(splits):
        for sums in (counts, totals, *seen.values()):
            sums[place] = sums[node.first_child] + sums[node.first_child + 1]

    parents: list[int | None] = [None] * len(nodes)
    depths, rules = [0] * len(nodes), ["all rows"] * len(nodes)
    paths: list[dict[object, str]] = [{} for _ in nodes]
    for place, node in splits:
        feature = rows.features[node.feature]
        for side, rule in enumerate(_rules(node, feature, seen[node.feature][place])):
            # A later rule is narrower than an earlier one of its kind, and takes its place.
            kind = node.feature, feature.is_category or (side, node.threshold is None)
            child = node.first_child + side
            parents[child], depths[child], rules[child] = place, depths[place] + 1, rule
            paths[child] = paths[place] | {kind: rule}
    return pl.DataFrame(
        {
            "node": range(len(nodes)),
            "parent": parents,
            "depth": depths,
            "rule": rules,
            "path": [" and ".join(path.values()) or "all rows" for path in paths],
            "row_count": counts,
            "positives": totals[:, 1],
            "negatives": totals[:, 0],
            "impurity": impurity(totals),
            "score": [node.value for node in nodes],
            "is_leaf": [not node.first_child for node in nodes],
        }
    )


def split_table(rows: Rows) -> pl.DataFrame:
    totals, found = Grower(rows).root_splits()
    at_root = np.zeros(len(rows), np.int64)
    records = []
    for place, (feature, splits) in enumerate(zip(rows.features, found, strict=True)):
        if splits.gains[1] != NO_SPLIT:
            rule, _ = _rules(splits.split(1), feature, _seen(rows, place, at_root, 1)[0])
            decrease = splits.gains[1] / totals.sum()
            records.append((feature.name, rule, max(0.0, impurity(totals) - decrease), decrease))
    table = pl.DataFrame(records, schema=SPLITS.schema, orient="row")
    return table.sort("split_impurity", "feature")


def _seen(rows: Rows, place: int, ends: Array, node_count: int) -> Array:
    """How many rows of each node have each code. A number's codes are: known, blank."""
    feature, values = rows.features[place], rows.values[place]
    codes = values.astype(np.int64) if feature.is_category else np.isnan(values)
    width = feature.code_count or 2
    return np.bincount(ends * width + codes, minlength=node_count * width).reshape(-1, width)


def _rules(split: Node, feature: Feature, seen: Array) -> tuple[str, str]:
    """The rule of each child, naming only what the node's rows hold."""
    name = feature.title
    if feature.is_category:
        others = [code for code in np.flatnonzero(seen).tolist() if code not in split.codes]
        return _among(feature, split.codes), _among(feature, others)
    if split.threshold is None:
        return f"{name} is not blank", f"{name} is blank"
    threshold = feature.shown([split.threshold]).item()
    low, high = f"{name} <= {threshold}", f"{name} > {threshold}"
    if not seen[1]:
        return low, high
    return (f"{low} or blank", high) if split.blank_first else (low, f"{high} or blank")


def _among(feature: Feature, codes: Sequence[int]) -> str:
    names = feature.code_names(codes)
    if len(names) == 1:
        return f"{feature.name} = {names[0]}"
    return f"{feature.name} in ({', '.join(names)})"
