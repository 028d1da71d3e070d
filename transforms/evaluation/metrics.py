"""The metrics of `evaluation`. To add one, add a declaration to `METRICS`.

A metric's `sums` and `peaks` are expressions over the table of counts (see `counts.py`), added up
or maximised over all distinct scores. Its `value` is an expression over those and the totals.
"""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from statistics import NormalDist

import numpy as np
import polars as pl
from polars import col

from liftmark.transforms.common.kernels import Array, kernel

NUMBER = pl.Float64()
Z_95 = NormalDist().inv_cdf(0.975)
EPSILON = sys.float_info.epsilon
TINY = sys.float_info.min
"""Turns 0 / 0 into 0 for rows of no weight, and changes no other quotient."""

TPR = col.tp / col.positives
FPR = col.fp / col.negatives
TOTAL_WEIGHT = col.positives + col.negatives
SIDES = ("negative", "positive")


@dataclass(frozen=True, eq=False)
class Need:
    """What must hold for a metric to be defined, and the note for when it does not."""

    holds: pl.Expr
    otherwise: str


@dataclass(frozen=True)
class Metric:
    description: str
    value: pl.Expr
    needs: tuple[Need, ...]
    sums: Mapping[str, pl.Expr] = field(default_factory=dict)
    peaks: Mapping[str, pl.Expr] = field(default_factory=dict)
    dtype: pl.DataType = NUMBER
    by_rank: bool = True
    """Unchanged by any increasing function of the score."""
    is_estimate: bool = True
    """A point estimate, so that whole weights act as repeated rows."""


def variance_divisor(side: str) -> pl.Expr:
    """(Σw)² - Σq for a class: n(n-1) without weights. docs/metrics.md explains q."""
    return col(f"{side}s") ** 2 - col(f"{side}_squares")


def _variance(side: str) -> pl.Expr:
    spread = col(f"{side}_v2") - 2 * AUC * col(f"{side}_v1") + AUC**2 * col(f"{side}_squares")
    return spread.clip(lower_bound=0) / variance_divisor(side)


@kernel
def _log_likelihood(score: Array, positive: Array, negative: Array) -> Array:
    """Logarithms are slow, and a score that only one class has needs only one.

    The loops are apart so that those which choose by class are done in SIMD, with no branch.
    """
    terms = np.empty(len(score))
    for row in range(len(score)):
        chance = score[row] if positive[row] else 1 - score[row]
        terms[row] = min(max(chance, EPSILON), 1 - EPSILON)
    for row in range(len(score)):
        terms[row] = np.log(terms[row])
    for row in range(len(score)):
        terms[row] *= positive[row] if positive[row] else negative[row]
    for row in range(len(score)):
        if min(positive[row], negative[row]):
            terms[row] += negative[row] * np.log(min(max(1 - score[row], EPSILON), 1 - EPSILON))
    return terms


LOG_LIKELIHOOD = pl.map_batches(
    ["score", "positive", "negative"],
    lambda columns: pl.Series(_log_likelihood(*(one.to_numpy() for one in columns))),
    NUMBER,
)


AUC = (col.pairs / (col.positives * col.negatives)).clip(0, 1)
CLUSTERED = pl.col("^clustered_variance$")
"""A summary has this column where customers have several rows: see `clusters.py`."""
MARGIN = Z_95 * pl.coalesce(CLUSTERED, _variance("positive") + _variance("negative")).sqrt()
PLACEMENT_SUMS = {
    f"{side}_v{power}": col(f"{side}_square") * col(f"{side}_placement") ** power
    for side in SIDES
    for power in (1, 2)
}

SOME_ROWS = Need(TOTAL_WEIGHT > 0, "No row was scored.")
BOTH_CLASSES = Need(
    (col.positives > 0) & (col.negatives > 0), "There is only one class, so AUC is undefined."
)
TWO_OF_EACH = Need(
    pl.all_horizontal(variance_divisor(side) > 1e-12 * col(f"{side}s") ** 2 for side in SIDES),
    "A variance needs two rows of each class.",
)
PROBABILITIES = Need(col.distance_outside <= 0, "Brier score and log loss need scores from 0 to 1.")

METRICS = {
    "auc": Metric(
        "The chance that a random positive outscores a random negative, a tie counting half.",
        AUC,
        needs=(SOME_ROWS, BOTH_CLASSES),
    ),
    "gini": Metric("2 × AUC − 1.", 2 * AUC - 1, needs=(SOME_ROWS, BOTH_CLASSES)),
    "accuracy_band": Metric(
        "By AUC: none up to 0.5, low under 0.7, moderate up to 0.9, high above.",
        pl.when(AUC <= 0.5)
        .then(pl.lit("none"))
        .when(AUC < 0.7)
        .then(pl.lit("low"))
        .when(AUC <= 0.9)
        .then(pl.lit("moderate"))
        .otherwise(pl.lit("high")),
        needs=(SOME_ROWS, BOTH_CLASSES),
        dtype=pl.String(),
    ),
    "auc_low": Metric(
        "The lower end of DeLong's 95% interval for AUC.",
        (AUC - MARGIN).clip(0, 1),
        needs=(SOME_ROWS, BOTH_CLASSES, TWO_OF_EACH),
        sums=PLACEMENT_SUMS,
        is_estimate=False,
    ),
    "auc_high": Metric(
        "The upper end of that interval.",
        (AUC + MARGIN).clip(0, 1),
        needs=(SOME_ROWS, BOTH_CLASSES, TWO_OF_EACH),
        sums=PLACEMENT_SUMS,
        is_estimate=False,
    ),
    "ks": Metric(
        "Kolmogorov-Smirnov: the widest gap between the true and the false positive rate.",
        col.widest_gap,
        needs=(SOME_ROWS, BOTH_CLASSES),
        peaks={"widest_gap": (TPR - FPR).abs()},
    ),
    "average_precision": Metric(
        "The mean, over the positives, of the precision at their score.",
        col.precision_sum / col.positives,
        needs=(SOME_ROWS, BOTH_CLASSES),
        sums={"precision_sum": col.positive * col.tp / (col.reached + TINY)},
    ),
    "brier": Metric(
        "The mean squared error of the score as a probability.",
        col.squared_error / TOTAL_WEIGHT,
        needs=(SOME_ROWS, PROBABILITIES),
        sums={"squared_error": col.positive * (1 - col.score) ** 2 + col.negative * col.score**2},
        peaks={
            "distance_outside": pl.max_horizontal(col.score - 1, -col.score) * col.weight.sign()
        },
        by_rank=False,
    ),
    "log_loss": Metric(
        "The mean negative log-likelihood, with scores clipped as scikit-learn does.",
        -col.log_likelihood / TOTAL_WEIGHT,
        needs=(SOME_ROWS, PROBABILITIES),
        sums={"log_likelihood": LOG_LIKELIHOOD},
        by_rank=False,
    ),
}

SUMS = {name: term for metric in METRICS.values() for name, term in metric.sums.items()}
PEAKS = {name: term for metric in METRICS.values() for name, term in metric.peaks.items()}


def where_defined(value: pl.Expr, needs: tuple[Need, ...]) -> pl.Expr:
    return pl.when(pl.all_horizontal(need.holds for need in needs)).then(value)


def reason(needs: tuple[Need, ...]) -> pl.Expr:
    """The note of the first need that does not hold."""
    return pl.coalesce(pl.when(~need.holds).then(pl.lit(need.otherwise)) for need in needs)


def measured(names: tuple[str, ...] = tuple(METRICS)) -> list[pl.Expr]:
    """The metrics' values, null where undefined, and the `note` that says why."""
    metrics = {name: METRICS[name] for name in names}
    reasons = pl.concat_list(reason(metric.needs) for metric in metrics.values())
    note = reasons.list.drop_nulls().list.unique(maintain_order=True).list.join(" ")
    return [
        *(where_defined(m.value, m.needs).alias(name) for name, m in metrics.items()),
        note.replace("", None).alias("note"),
    ]
