"""The first shard of a sweep: a block of rows becomes sorted entries, split by score range.

An entry stands for all of the block's rows with one group, score and label. So a score that half
of all rows share takes two entries a block, and no range can grow too large.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

from liftmark.transforms.common.kernels import Array, kernel
from liftmark.transforms.common.shards import FrameStore, Handle
from liftmark.transforms.evaluation.rows import Block, Scored, View, flags
from liftmark.transforms.evaluation.sorting import Sorted, sort_rows
from liftmark.transforms.evaluation.walks import collapse

AMOUNTS = ("rows", "weight", "square")
"""What is added up for each class. Each that is not there is the same as the one before."""


@dataclass(frozen=True)
class RangeStarts:
    """Where each range starts: at the first entry from this group and down from this score."""

    groups: Array
    scores: Array


@dataclass(frozen=True)
class Tally:
    ranges: list[Handle]
    totals: Array
    """By amount, group and class (negative, positive)."""
    before: Array
    """By amount, range and class: what the group at a range's start has before it."""
    entry_of_row: Handle | None
    """One past the last entry, for a row with no score."""


def even_cuts(scored: Scored, view: View) -> RangeStarts:
    """As many ranges as there are blocks, of about as many rows."""
    rows = view.grouped(scored.sample, scored.sample[f"score_{view.model}"])
    sample = (
        pl.DataFrame({"group": rows.groups, "score": rows.scores})
        .drop_nans()
        .sort("group", "score", descending=[False, True])
    )
    range_count = len(scored.blocks) if sample.height else 1
    cuts = sample[np.arange(1, range_count) * sample.height // range_count].unique(
        maintain_order=True
    )
    return RangeStarts(
        np.append(0, cuts["group"].to_numpy()), np.append(np.inf, cuts["score"].to_numpy())
    )


def tally_block(
    block: Block,
    *,
    view: View,
    cuts: RangeStarts,
    frequencies: bool,
    with_places: bool,
    store: FrameStore,
) -> Tally:
    rows, weights = view.rows(block)
    ordered = sort_rows(rows, with_order=with_places or weights is not None or bool(view.marked))
    amounts: dict[str, Array] = {}
    if weights is not None:
        amounts["weight"] = weights = weights[ordered.order]
    if view.marked:
        marks = flags(block.outcome.load()[view.marked])[ordered.order]
        amounts["square"] = marks * (1.0 if weights is None else weights)
    elif weights is not None:
        amounts["square"] = variance_weights(block, frequencies, weights)
    entries = _entries(ordered, amounts)
    groups, is_positive = entries["group"], entries["is_positive"]
    edges = _positions(groups, entries["score"], cuts.groups, cuts.scores)
    sums = [
        _sums(groups, is_positive, entries[amount], rows.group_count, cuts.groups, edges)
        for amount in AMOUNTS
        if amount in entries
    ]
    entry_of_row = None
    if with_places:
        assert ordered.order is not None
        entry_of_row = store.put(_entry_of_row(ordered.order, entries["rows"], len(rows.scores)))
    frame = pl.DataFrame(entries)
    return Tally(
        store.put_all([frame[start:stop] for start, stop in pairwise(edges.tolist())]),
        np.array([totals for totals, _ in sums]),
        np.array([before for _, before in sums]),
        entry_of_row,
    )


def variance_weights(block: Block, frequencies: bool, weights: Array) -> Array:
    """A frequency stands for that many independent rows, and a sampling weight for one."""
    return weights / block.weight_unit if frequencies else weights**2


def _entries(ordered: Sorted, amounts: dict[str, Array]) -> dict[str, Array]:
    room = len(ordered.keys) + 1
    groups, starts = np.empty(room, np.uint32), np.empty(room, np.uint32)
    scores, is_positive = np.empty(room), np.empty(room, np.uint8)
    count = collapse(ordered.keys, ordered.spans, groups, scores, is_positive, starts)
    columns: dict[str, Array] = {"group": groups, "score": scores, "is_positive": is_positive}
    # Copied where they are few, so that the store does not hold the room that they left empty.
    entries = {name: np.array(v[:count], copy=2 * count < room) for name, v in columns.items()}
    entries["rows"] = np.diff(starts[: count + 1])
    has_ties = count < len(ordered.keys)
    return entries | {
        name: np.add.reduceat(values, starts[:count]) if has_ties else values
        for name, values in amounts.items()
    }


def _entry_of_row(order: Array, sizes: Array, row_count: int) -> pl.DataFrame:
    entries = np.full(row_count, len(sizes), np.uint32)
    _mark_rows(order, sizes, entries)
    return pl.DataFrame({"entry": entries})


@kernel
def _mark_rows(order: Array, sizes: Array, entries: Array) -> None:
    entry, left = -1, 0
    for row in order:
        if not left:
            entry += 1
            left = sizes[entry]
        entries[row] = entry
        left -= 1


@kernel
def _positions(groups: Array, scores: Array, cut_groups: Array, cut_scores: Array) -> Array:
    positions = np.full(len(cut_groups) + 1, len(groups))
    for cut in range(len(cut_groups)):
        low, high = 0, len(groups)
        while low < high:
            middle = (low + high) // 2
            if (groups[middle], -scores[middle]) < (cut_groups[cut], -cut_scores[cut]):
                low = middle + 1
            else:
                high = middle
        positions[cut] = low
    return positions


@kernel
def _sums(
    groups: Array,
    is_positive: Array,
    amounts: Array,
    group_count: int,
    cut_groups: Array,
    edges: Array,
) -> tuple[Array, Array]:
    totals = np.zeros((group_count, 2))
    before = np.zeros((len(cut_groups), 2))
    for cut in range(len(cut_groups)):
        for side in range(2):
            before[cut, side] = totals[cut_groups[cut], side]
        for entry in range(np.uint64(edges[cut]), np.uint64(edges[cut + 1])):
            totals[groups[entry], np.uint8(is_positive[entry])] += amounts[entry]
    return totals, before
