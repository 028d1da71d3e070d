"""What a threshold does to each segment, and whether that is fair."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl
from polars import col

from liftmark.transforms.common.findings import Finding
from liftmark.transforms.common.kernels import Array
from liftmark.transforms.common.shards import Shards
from liftmark.transforms.evaluation.metrics import TOTAL_WEIGHT
from liftmark.transforms.evaluation.rows import Block, Scored, View

FAR_MORE, CLEAR_Z = 1.5, 4
MOST_NAMED = 3


def with_rates(
    shards: Shards, scored: Scored, view: View, summary: pl.DataFrame, thresholds: pl.Series
) -> pl.DataFrame:
    """`thresholds` has one for each group of the summary, or null to flag nobody."""
    work = partial(_sums, view=view, thresholds=thresholds.fill_null(np.inf).to_numpy())
    sums = sum(shards.map(work, scored.blocks, "Flagging by segment"), np.zeros(()))
    return summary.with_columns(score_sum=sums[0], fp=sums[1], tp=sums[2]).with_columns(
        threshold=thresholds,
        mean_score=col.score_sum / TOTAL_WEIGHT,
        observed_rate=col.positives / TOTAL_WEIGHT,
        flagged_share=((col.tp + col.fp) / TOTAL_WEIGHT).clip(0, 1),
        tpr=(col.tp / col.positives).clip(0, 1),
        fpr=(col.fp / col.negatives).clip(0, 1),
    )


def _sums(block: Block, *, view: View, thresholds: Array) -> Array:
    rows, weights = view.rows(block)
    weight, size = 1.0 if weights is None else weights, rows.group_count
    flagged = (rows.scores >= thresholds[rows.groups]) * weight
    with np.errstate(over="ignore", invalid="ignore"):
        scores = np.bincount(rows.groups, np.nan_to_num(rows.scores) * weight, size)
    by_class = np.bincount(2 * rows.groups + rows.is_positive, flagged, 2 * size)
    return np.array([scores, by_class[::2], by_class[1::2]])


def fairness_findings(segments: pl.DataFrame) -> Iterator[Finding]:
    """Takes one model's segments of one column and partition.

    A group with more leavers is rightly flagged more. So it is set against what the others' TPR
    and FPR would flag of it, and against their share flagged times its higher rate. If its flagged
    customers leave more often than theirs, it is not flagged too readily.
    """

    def others(amount: pl.Expr) -> pl.Expr:
        return amount.sum() - amount

    by_class = col.positives * others(col.tp) / others(col.positives)
    by_class += col.negatives * others(col.fp) / others(col.negatives)
    by_rate = others(col.tp + col.fp) * col.positives / others(col.positives)
    explained = pl.max_horizontal(by_class, by_rate) / TOTAL_WEIGHT
    squares = col.positive_squares + col.negative_squares
    noise = squares / TOTAL_WEIGHT**2 + others(squares) / others(TOTAL_WEIGHT) ** 2
    middle = (col.flagged_share + col.explained) / 2
    found = segments.with_columns(explained=explained.fill_nan(None), noise=noise).filter(
        ~(col.tp * others(col.fp) > col.fp * others(col.tp)),
        col.flagged_share > FAR_MORE * col.explained,
        col.flagged_share - col.explained > CLEAR_Z * (middle * (1 - middle) * col.noise).sqrt(),
    )
    for row in found.sort(col.explained - col.flagged_share).head(MOST_NAMED).to_dicts():
        yield Finding(
            "flagged_unevenly",
            "warning",
            f"{row['model']} flags {row['flagged_share']:.0%} of the customers with "
            f"{row['segment_by']} = {row['segment']}, where their outcomes explain "
            f"{row['explained']:.0%}.",
        )
