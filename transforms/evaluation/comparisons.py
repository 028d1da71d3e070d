"""`comparisons`: DeLong's paired test for each pair of models, on the rows that both scored.

DeLong, DeLong and Clarke-Pearson (1988), "Comparing the areas under two or more correlated
receiver operating characteristic curves", Biometrics 44, 837-845.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import combinations

import numpy as np
import polars as pl
from polars import col

from liftmark.transforms.common.kernels import Array, kernel
from liftmark.transforms.common.shards import Shards
from liftmark.transforms.evaluation import metrics
from liftmark.transforms.evaluation.judgement import Judgement, Match
from liftmark.transforms.evaluation.places import Places
from liftmark.transforms.evaluation.proportions import two_sided
from liftmark.transforms.evaluation.rows import Block, Scored, View
from liftmark.transforms.evaluation.sweep import Sweep, sweep
from liftmark.transforms.evaluation.tally import variance_weights

Pair = tuple[int, int]
# Below this, a standard error is only the rounding of weighted sums.
LEAST_ERROR = 1e-13
DEFINED = (metrics.SOME_ROWS, metrics.BOTH_CLASSES)
MEASURABLE = (*DEFINED, metrics.TWO_OF_EACH)
TESTABLE = (
    *MEASURABLE,
    metrics.Need(col.error > LEAST_ERROR, "The difference has no variance, so there is no test."),
)


def comparisons(
    shards: Shards,
    scored: Scored,
    sweeps: Sequence[Sweep],
    *,
    frequencies: bool,
    covariance: Array | None = None,
) -> pl.DataFrame:
    """Needs two models or more, each swept with its places. `covariance` is the clustered one."""
    compared: list[pl.DataFrame] = []
    for blank_in, pairs in _pairs_by_blank_rows(scored).items():
        again = {
            model: sweep(
                shards,
                scored,
                View(model, also_scored_by=blank_in),
                frequencies=frequencies,
                with_places=True,
            )
            for model in sorted({model for pair in pairs for model in pair})
            if any(scored.blank_marks[other] != scored.blank_marks[model] for other in blank_in)
        }
        found = _compare(shards, scored, dict(enumerate(sweeps)) | again, pairs, frequencies)
        for (a, b), rows in zip(pairs, found, strict=True):
            clustered = np.full(rows.height, np.nan)
            if covariance is not None and not again:
                clustered = covariance[:, a, a] + covariance[:, b, b] - 2 * covariance[:, a, b]
            compared.append(rows.with_columns(clustered_variance=clustered.clip(0)))
        for swept in again.values():
            shards.store.release(kept for places in swept.places for kept in places.kept)
    return _tested(pl.concat(compared).sort("group", "a", "b"))


def matches(compared: pl.DataFrame, judgement: Judgement) -> list[Match]:
    """The pairs whose own AUCs cannot be set side by side, as they are of different rows."""
    here = compared.filter(partition=judgement.partition)
    pairs = map(
        Match._make, here.select("model_a", "model_b", "row_count", "auc_a", "auc_b").rows()
    )
    return [
        pair
        for pair in pairs
        if any(
            judgement.cells[m, judgement.partition]["row_count"] > pair.row_count for m in pair[:2]
        )
    ]


def _pairs_by_blank_rows(scored: Scored) -> dict[tuple[int, ...], list[Pair]]:
    """Pairs that leave out the same rows share their sweeps."""
    pairs = defaultdict(list)
    for pair in combinations(range(len(scored.models)), 2):
        marks = {scored.blank_marks[model] for model in pair if scored.blanks[model]}
        pairs[tuple(sorted(map(scored.blank_marks.index, marks)))].append(pair)
    return pairs


def _compare(
    shards: Shards,
    scored: Scored,
    sweeps: Mapping[int, Sweep],
    pairs: Sequence[Pair],
    frequencies: bool,
) -> Iterator[pl.DataFrame]:
    models = sorted({model for pair in pairs for model in pair})
    auc = {
        model: sweeps[model].summary.select(metrics.AUC).to_series().to_numpy() for model in models
    }
    differences = np.array([auc[a] - auc[b] for a, b in pairs])
    blocks = [
        (block, {model: sweeps[model].places[index] for model in models})
        for index, block in enumerate(scored.blocks)
    ]
    work = partial(_spread_in_block, pairs=pairs, differences=differences, frequencies=frequencies)
    spreads = sum(shards.map(work, blocks, "Comparing the models"), np.zeros(()))
    for (a, b), difference, spread in zip(pairs, differences, spreads, strict=True):
        yield sweeps[a].summary.with_columns(
            a=a,
            b=b,
            model_a=pl.lit(scored.models[a]),
            model_b=pl.lit(scored.models[b]),
            auc_a=auc[a],
            auc_b=auc[b],
            difference=difference,
            negative_spread=spread[:, 0],
            positive_spread=spread[:, 1],
        )


def _spread_in_block(
    shard: tuple[Block, Mapping[int, Places]],
    *,
    pairs: Sequence[Pair],
    differences: Array,
    frequencies: bool,
) -> Array:
    block, places = shard
    rows, weights = View(pairs[0][0]).rows(block)
    if weights is not None:
        weights = variance_weights(block, frequencies, weights)
    placements = {model: its.load("placement")[0] for model, its in places.items()}
    return np.array(
        [
            _spread(
                placements[a], placements[b], difference, rows.is_positive, rows.groups, weights
            )
            for (a, b), difference in zip(pairs, differences, strict=True)
        ]
    )


@kernel
def _spread(
    a: Array, b: Array, differences: Array, is_positive: Array, groups: Array, weights: Array | None
) -> Array:
    """By group and class, the weighted squares of how far a's lead is from its mean."""
    spread = np.zeros((len(differences), 2))
    for row in range(len(a)):
        off = a[row] - b[row] - differences[groups[row]]
        if not np.isnan(off):
            weight = 1.0 if weights is None else weights[row]
            spread[groups[row], np.uint8(is_positive[row])] += weight * off * off
    return spread


def _tested(compared: pl.DataFrame) -> pl.DataFrame:
    variance = sum(col(f"{side}_spread") / metrics.variance_divisor(side) for side in metrics.SIDES)
    margin = metrics.Z_95 * col.error
    tested = compared.with_columns(error=col.clustered_variance.fill_nan(variance) ** 0.5).select(
        "partition",
        "model_a",
        "model_b",
        "row_count",
        *(metrics.where_defined(col(name), DEFINED) for name in ("auc_a", "auc_b")),
        auc_difference=metrics.where_defined(col.difference, DEFINED),
        difference_low=metrics.where_defined(col.difference - margin, MEASURABLE),
        difference_high=metrics.where_defined(col.difference + margin, MEASURABLE),
        z=metrics.where_defined(col.difference / col.error, TESTABLE),
        note=metrics.reason(TESTABLE),
    )
    p_values = [None if z is None else two_sided(z) for z in tested["z"]]
    return tested.with_columns(p_value=pl.Series(p_values, dtype=pl.Float64))
