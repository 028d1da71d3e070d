"""`confusion`: the confusion matrix at each threshold, which is also the ROC curve."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import polars as pl
from polars import col

from liftmark.transforms.common.kernels import Array, kernel
from liftmark.transforms.common.shards import Shards
from liftmark.transforms.evaluation.rows import Block, Scored, View
from liftmark.transforms.evaluation.sweep import Sweep

MOST_THRESHOLDS = 10_000
# Fewer than the limit, to leave room for both ends and for thresholds that the user adds.
CURVE_STEPS = 9_900
POINT = ("group", "threshold", "tp", "fp")


def curve_points(counts: pl.DataFrame, *, keep_all: bool) -> pl.DataFrame:
    """An extract of the counts at each score, marking those that stay if the curve is thinned."""
    marks = _enters_a_step(counts["tp"].to_numpy(), counts["fp"].to_numpy(), *_start(counts))
    rows = slice(None) if keep_all or counts.height <= MOST_THRESHOLDS else np.flatnonzero(marks)
    points: pl.DataFrame = counts.select("tp", "fp", threshold="score")[rows]
    return points.with_columns(stays=marks[rows])


def _start(counts: pl.DataFrame) -> tuple[float, ...]:
    first = counts.row(0, named=True)
    return (
        first["tp"] - first["positive"],
        first["fp"] - first["negative"],
        first["positives"],
        first["negatives"],
    )


@kernel
def _enters_a_step(
    tp: Array, fp: Array, tp_before: float, fp_before: float, positives: float, negatives: float
) -> Array:
    """Cut the curve into equal steps of tpr + fpr. Keep each one's first point, and the end."""
    per_positive = CURVE_STEPS / 2 / positives if positives else 0.0
    per_negative = CURVE_STEPS / 2 / negatives if negatives else 0.0
    marks = np.empty(len(tp), np.bool_)
    previous = int(tp_before * per_positive + fp_before * per_negative)
    if tp_before + fp_before == 0:
        previous = -1
    ended = tp_before == positives and fp_before == negatives
    for row in range(len(tp)):
        step = int(tp[row] * per_positive + fp[row] * per_negative)
        ends = tp[row] == positives and fp[row] == negatives
        marks[row] = step != previous or ends != ended
        previous, ended = step, ends
    return marks


def confusion_points(
    swept: Sweep, added: pl.DataFrame, *, keep_all: bool
) -> Iterator[pl.DataFrame]:
    """The curve's points with the `added` ones in their places, by group and falling threshold."""
    is_short = swept.summary["distinct"] <= MOST_THRESHOLDS
    for piece in swept.extracts["curve"]:
        points = piece.load()
        group, threshold = points.select("group", "threshold").row(-1) if points.height else (-1, 0)
        if not keep_all:
            points = points.filter(col.stays | is_short.gather(points["group"]))
        is_due = (col.group < group) | (col.group == group) & ~(
            col.threshold < threshold
        ).fill_null(False)
        yield _merged(points, added.filter(is_due))
        added = added.filter(~is_due)
    yield _merged(added.clear(), added)


def _merged(points: pl.DataFrame, added: pl.DataFrame) -> pl.DataFrame:
    if added.is_empty():
        return points.select(POINT)
    return (
        pl.concat([points.select(POINT), added.select(POINT)], how="vertical_relaxed")
        .unique(["group", "threshold"], keep="first")
        .sort("group", "threshold", descending=[False, True])
    )


def with_outcomes(points: pl.DataFrame, summary: pl.DataFrame) -> pl.DataFrame:
    """Complete the tp and fp of each point to a confusion matrix and its rates."""
    tp, fp, tn, fn = col.tp, col.fp, col.tn, col.fn
    totals = summary.select("positives", "negatives")[points["group"]]
    return (
        points.hstack(totals)
        .with_columns(tn=col.negatives - fp, fn=col.positives - tp)
        .with_columns(
            tpr=tp / col.positives,
            fpr=fp / col.negatives,
            tnr=tn / col.negatives,
            precision=tp / (tp + fp),
            accuracy=(tp + tn) / (col.positives + col.negatives),
            f1=2 * tp / (2 * tp + fp + fn),
            mcc=(tp * tn - fp * fn)
            / (col.positives * col.negatives).sqrt()
            / ((tp + fp) * (tn + fn)).sqrt(),
        )
    )


def counts_at(
    shards: Shards, scored: Scored, model: int, asked: pl.DataFrame, summary: pl.DataFrame
) -> pl.DataFrame:
    """Add tp and fp to rows of group and threshold, where a null threshold is above all scores."""
    known = asked.select("group", "threshold").drop_nulls().unique().sort("group", "threshold")
    groups = known["group"].to_numpy()
    places = np.arange(known.height) - np.searchsorted(groups, groups)
    edges = np.full((summary.height, places.max(initial=-1) + 1), np.inf)
    edges[groups, places] = known["threshold"].to_numpy()
    blocks: Sequence[Block] = scored.blocks if known.height else ()
    work = partial(_bin_block, model=model, edges=edges)
    bins = sum(
        shards.map(work, blocks, f"Applying thresholds to {scored.models[model]}"),
        np.zeros((summary.height, edges.shape[1] + 1, 2)),
    )
    from_bin_up = bins[:, ::-1].cumsum(axis=1)[:, ::-1]
    reached, whole = from_bin_up[groups, places + 1], from_bin_up[groups, 0]
    # With weights, the sum of all bins may differ from the total in its last bits.
    totals = summary.select("negatives", "positives").to_numpy()[groups]
    fp, tp = np.where(reached == whole, totals, np.minimum(reached, totals)).T
    counted = known.with_columns(fp=fp, tp=tp)
    return asked.join(counted, ["group", "threshold"], "left", maintain_order="left").with_columns(
        col("tp", "fp").fill_null(0)
    )


def _bin_block(block: Block, *, model: int, edges: Array) -> Array:
    rows, weights = View(model).rows(block)
    return _bin_rows(rows.scores, rows.is_positive, rows.groups, weights, edges)


@kernel
def _bin_rows(
    scores: Array, is_positive: Array, groups: Array, weights: Array | None, edges: Array
) -> Array:
    """A row's bin is how many of its group's edges it reaches. They are too few to search."""
    bins = np.zeros((len(edges), edges.shape[1] + 1, 2))
    for row in range(len(scores)):
        score, group, reached = scores[row], groups[row], np.uint64(0)
        if not np.isnan(score):
            for edge in range(edges.shape[1]):
                reached += np.uint64(edges[group, edge] <= score)
            weight = 1.0 if weights is None else weights[row]
            bins[group, reached, np.uint8(is_positive[row])] += weight
    return bins
