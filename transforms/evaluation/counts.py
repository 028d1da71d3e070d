"""The table of counts, from which every classifier metric follows.

It has a row for each group and distinct score, by falling score, with these columns:

    score
    negative, positive                        the weight at this score
    fp, tp                                    the weight at this score and above
    weight, reached                           both classes' weight at this score; there and above
    negatives, positives                      the weight of the whole group
    tied, row_count                           the rows at this score; at this score and above
    negative_placement, positive_placement    the share of the other class that a row at this
                                              score is ranked correctly against
    negative_square, positive_square          at this score, what the variance weighs rows by
    fp_square, tp_square                      the same, at this score and above
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl
from polars import col

from liftmark.transforms.common.kernels import Array
from liftmark.transforms.evaluation.sorting import ScoredRows, Sorted, sort_rows
from liftmark.transforms.evaluation.tally import AMOUNTS
from liftmark.transforms.evaluation.walks import walk

# Columns of this length stay in the processor's cache, and their memory is reused.
PIECE_ROWS = 1 << 18
PLACEMENTS = {
    "negative_placement": (col.tp - col.positive * 0.5) / col.positives,
    "positive_placement": 1 - (col.fp - col.negative * 0.5) / col.negatives,
}


@dataclass(frozen=True)
class Counts:
    """A piece of the table."""

    table: pl.DataFrame
    groups: Array
    """The groups that have rows here."""
    starts: Array
    """The first row of each."""
    pairs: Array
    """The correctly ranked pairs of each, whose negative is in this piece."""
    entries: Sorted
    """The entries that it was counted from."""
    row_of_entry: Array

    def by_group(self) -> Iterator[tuple[int, pl.DataFrame]]:
        stops = [*self.starts[1:], self.table.height]
        for group, start, stop in zip(self.groups, self.starts, stops, strict=True):
            yield int(group), self.table[int(start) : int(stop)]


def count_range(
    entries: pl.DataFrame, above: Array, totals: Array, *, with_order: bool
) -> Iterator[Counts]:
    """Sort a range's entries from all blocks, and count them piece by piece.

    `above` and `totals` are by amount, group and class: before this range, and over all ranges.
    """
    scores, is_positive, groups = (entries[n].to_numpy() for n in ("score", "is_positive", "group"))
    all_single = entries["rows"].max() == 1
    rows = ScoredRows(scores, is_positive.view(np.bool_), groups, totals.shape[1])
    amounts = {name: entries[name].to_numpy() for name in AMOUNTS if name in entries}
    with_order = with_order or not all_single or len(amounts) > 1
    for piece in sort_rows(rows, with_order=with_order).pieces(PIECE_ROWS):
        in_order = {
            name: None
            if all_single and name == "rows"
            else np.asarray(one[piece.order], np.float64)
            for name, one in amounts.items()
        }
        yield _count(piece, in_order, above, totals)


def _count(
    entries: Sorted, amounts: dict[str, Array | None], above: Array, totals: Array
) -> Counts:
    """Walk once for each amount, which moves `above` on."""
    row_of_entry = np.empty(len(entries.keys), np.uint32)
    walks = []
    for amount, start in zip(amounts.values(), above, strict=True):
        table = np.empty((5, len(entries.keys)))
        pairs, distinct = walk(entries.keys, entries.spans, amount, start, table, row_of_entry)
        walks.append((table[:, : distinct.sum()], pairs))
    is_weighted = "weight" in amounts
    (counted, _), (weighed, pairs), (squared, _) = walks[0], walks[int(is_weighted)], walks[-1]

    groups = np.flatnonzero(distinct)
    sizes = distinct[groups]
    total_weights = totals[int(is_weighted), groups]
    if is_weighted:
        _end_at_totals(weighed[3:], counted[3:], total_weights, totals[0, groups], sizes)
    weight, reached = weighed[1] + weighed[2], weighed[3] + weighed[4]
    tied, row_count = (
        (counted[1] + counted[2], counted[3] + counted[4]) if is_weighted else (weight, reached)
    )
    columns = (
        dict(zip(("score", "negative", "positive", "fp", "tp"), weighed, strict=True))
        | {"negative_square": squared[1], "positive_square": squared[2]}
        | {"fp_square": squared[3], "tp_square": squared[4]}
        | {"weight": weight, "reached": reached, "tied": tied, "row_count": row_count}
    )
    negatives, positives = (_each_row(of_class, sizes) for of_class in total_weights.T)
    counts = pl.DataFrame(columns).with_columns(negatives=negatives, positives=positives)
    counts = counts.with_columns(**PLACEMENTS)
    return Counts(counts, groups, np.cumsum(sizes) - sizes, pairs[groups], entries, row_of_entry)


def _each_row(values: Array, sizes: Array) -> pl.Series | float:
    """A value per group, as a column. One group needs no more than a scalar."""
    return float(values[0]) if len(values) == 1 else pl.Series(np.repeat(values, sizes))


def _end_at_totals(
    weights: Array, rows: Array, total_weights: Array, total_rows: Array, sizes: Array
) -> None:
    """Weights summed in another order differ in their last bits. Let rates still end at 1."""
    for side in range(2):
        total = np.repeat(total_weights[:, side], sizes)
        complete = rows[side] == np.repeat(total_rows[:, side], sizes)
        np.copyto(weights[side], total, where=complete | (weights[side] > total))
