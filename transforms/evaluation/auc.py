"""AUC alone, for rows that are in memory: the sort and the walk of a review, without its table."""

from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np
import polars as pl

from liftmark.transforms.common.kernels import Array
from liftmark.transforms.common.shards import Shards
from liftmark.transforms.evaluation.metrics import measured
from liftmark.transforms.evaluation.radix import sort_stretches
from liftmark.transforms.evaluation.sorting import (
    ScoredRows,
    Sorted,
    count_few_scores,
    deal_into_buckets,
    sort_rows,
)
from liftmark.transforms.evaluation.walks import walk

AUC_COLUMNS = measured(("auc", "gini", "accuracy_band"))
# Below this many rows, threads and the search for few scores cost more than they save.
LARGE = 50_000


def auc(scores: Array, is_positive: Array, weights: Array | None = None) -> float | None:
    """The exact AUC, or None with only one class. Rows with a NaN score are left out."""
    one_group = np.zeros(len(scores), np.uint32)
    rows = ScoredRows(np.asarray(scores, np.float64), np.asarray(is_positive, bool), one_group, 1)
    ordered = sort_rows(rows, with_order=weights is not None)
    if weights is not None:
        weights = weights[ordered.order] / (weights.max(initial=0) or 1.0)
    ((pairs, negatives, positives),) = _counted(ordered, weights)
    return float(pairs / (negatives * positives)) if negatives and positives else None


def auc_of_counts(scores: Array, totals: Array) -> float | None:
    """The AUC of groups, given each one's score and its weight of negatives and of positives."""
    return auc(np.repeat(scores, 2), np.tile([False, True], len(scores)), totals.ravel())


def auc_by_group(
    shards: Shards,
    models: Sequence[Iterable[Array]],
    is_positive: Array,
    groups: Array,
    group_count: int,
) -> pl.DataFrame:
    """A row for each model and group, in that order. Each model's scores come in pieces."""
    is_positive = np.asarray(is_positive, np.bool_)
    is_large = len(groups) >= LARGE
    each = shards.map_here if is_large else map

    def count_model(scores: Iterable[Array]) -> Array:
        pieces, stop = [], 0
        for piece in scores:
            here = slice(stop, stop := stop + len(piece))
            pieces.append(ScoredRows(piece, is_positive[here], groups[here], group_count))
        if is_large and (few := count_few_scores(pieces, group_count)):
            return _counted(*few)
        dealt, edges = deal_into_buckets(pieces, group_count)
        parts = _even_parts(edges, 2 * shards.workers if is_large else 1)
        list(each(partial(sort_stretches, dealt.keys), parts))
        return _counted(dealt)

    counted = np.concatenate(list(each(count_model, models)))
    return pl.DataFrame(counted, schema=["pairs", "negatives", "positives"], orient="row").select(
        (pl.col.negatives + pl.col.positives).cast(pl.Int64).alias("row_count"),
        "positives",
        "negatives",
        *AUC_COLUMNS,
    )


def _even_parts(edges: Array, count: int) -> list[Array]:
    cuts = [*np.searchsorted(edges, edges[-1] * np.arange(count) // count), len(edges)]
    return [edges[cuts[part] : cuts[part + 1] + 1] for part in range(count)]


def _counted(ordered: Sorted, weights: Array | None = None) -> Array:
    totals = np.zeros((len(ordered.spans) // 2, 2))
    pairs, _ = walk(ordered.keys, ordered.spans, weights, totals, None, None)
    return np.column_stack((pairs, totals))
