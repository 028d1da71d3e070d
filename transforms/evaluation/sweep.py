"""A sweep: one view of the rows, sorted and measured in shards of bounded size.

Each block is tallied. Then each score range gathers its entries from all blocks, and is counted
from where the ranges above it end. Whatever is measured there adds up, or is picked, exactly.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from liftmark.transforms.common.kernels import Array
from liftmark.transforms.common.shards import FrameStore, Handle, Shards
from liftmark.transforms.evaluation.counts import Counts, count_range
from liftmark.transforms.evaluation.metrics import PEAKS, SUMS
from liftmark.transforms.evaluation.places import Places, RangePlaces
from liftmark.transforms.evaluation.rows import Scored, View
from liftmark.transforms.evaluation.tally import even_cuts, tally_block

Extract = Callable[[pl.DataFrame], pl.DataFrame]
"""Takes what a table needs from one group's counts in one range."""


@dataclass(frozen=True)
class Sweep:
    summary: pl.DataFrame
    """A row for each group: its name, its totals, and the metrics' sums and peaks."""
    extracts: dict[str, list[Handle]]
    """What each extract took, with a `group` column, in the order of the counts."""
    places: list[Places]
    """For each block, where its rows stand."""

    def extracted(self, name: str) -> pl.DataFrame:
        return pl.concat(piece.load() for piece in self.extracts[name])


@dataclass(frozen=True)
class _Range:
    entries: Sequence[Handle]
    first_group: int
    before: Array


@dataclass(frozen=True)
class _Partial:
    groups: Array
    sums: Array
    peaks: Array


@dataclass(frozen=True)
class _Measured:
    partials: list[_Partial]
    extracts: dict[str, Handle]
    places: list[Handle]


def sweep(
    shards: Shards,
    scored: Scored,
    view: View,
    *,
    frequencies: bool = False,
    with_places: bool = False,
    extracts: Mapping[str, Extract] | None = None,
    measures: bool = True,
) -> Sweep:
    """Without `measures`, only the totals and the extracts are made."""
    store, title, extracts = shards.store, scored.models[view.model], extracts or {}
    groups = scored.groups(view.segment)
    cuts = even_cuts(scored, view)
    tally = partial(
        tally_block,
        view=view,
        cuts=cuts,
        frequencies=frequencies,
        with_places=with_places,
        store=store,
    )
    totals: Array = np.zeros(())
    before = totals
    entries, entry_of_row = [], []
    for tallied in shards.map(tally, scored.blocks, f"Sorting {title}"):
        totals, before = totals + tallied.totals, before + tallied.before
        entries.append(tallied.ranges)
        entry_of_row.append(tallied.entry_of_row)

    ranges = [
        _Range(pieces, int(cuts.groups[index]), before[:, index])
        for index, pieces in enumerate(zip(*entries, strict=True))
    ]
    measure = partial(
        _measure_range,
        totals=totals,
        with_places=with_places,
        extracts=extracts,
        measures=measures,
        store=store,
    )
    sums = np.zeros((2 + len(SUMS), totals.shape[1]))
    peaks = np.full((len(PEAKS), totals.shape[1]), -np.inf)
    extracted: dict[str, list[Handle]] = {name: [] for name in extracts}
    places = []
    for measured in filter(None, shards.map(measure, ranges, f"Counting {title}")):
        for part in measured.partials:
            sums[:, part.groups] += part.sums
            peaks[:, part.groups] = np.maximum(peaks[:, part.groups], part.peaks)
        places.append(measured.places)
        for name, piece in measured.extracts.items():
            extracted[name].append(piece)
    store.release(piece for pieces in entries for piece in pieces)
    return Sweep(
        groups.hstack(_summary(totals, sums, peaks)),
        extracted,
        [
            Places(kept, [pieces[block] for pieces in places])
            for block, kept in enumerate(entry_of_row)
            if kept is not None
        ],
    )


def _measure_range(
    part: _Range,
    *,
    totals: Array,
    with_places: bool,
    extracts: Mapping[str, Extract],
    measures: bool,
    store: FrameStore,
) -> _Measured | None:
    pieces = [piece.load() for piece in part.entries]
    entries = pl.concat(pieces, rechunk=True)
    if entries.is_empty():
        return None
    above = np.zeros_like(totals)
    above[:, part.first_group] = part.before
    places = RangePlaces(entries.height if with_places else 0, int(totals[0].sum()))
    partials = []
    extracted: dict[str, list[pl.DataFrame]] = {name: [] for name in extracts}
    for counts in count_range(entries, above, totals, with_order=with_places):
        if measures:
            partials.append(_partial(counts))
        if with_places:
            places.add(counts)
        for group, rows in counts.by_group() if extracts else ():
            # A score that only rows of no weight have is no threshold, and bounds no bin.
            weighty = rows.filter(pl.col.weight > 0) if rows["weight"].min() == 0 else rows
            for name, extract in extracts.items():
                taken = extract(weighty) if weighty.height else extract(rows).clear()
                extracted[name].append(taken.with_columns(group=pl.lit(group, pl.UInt32)))
    return _Measured(
        partials,
        {name: store.put(pl.concat(frames, rechunk=True)) for name, frames in extracted.items()},
        store.put_all(places.by_block(map(len, pieces))) if with_places else [],
    )


def _partial(counts: Counts) -> _Partial:
    # NumPy adds pairwise and in one order; polars' sums vary in their last bits between runs.
    def reduced(terms: dict[str, pl.Expr], combine: np.ufunc) -> list[Array]:
        columns = (counts.table.select(term).to_series() for term in terms.values())
        return [combine.reduceat(column.to_numpy(), counts.starts) for column in columns]

    distinct = np.diff(counts.starts, append=counts.table.height)
    with np.errstate(invalid="ignore", over="ignore"):
        sums = np.array([counts.pairs, distinct, *reduced(SUMS, np.add)])
        return _Partial(counts.groups, sums, np.array(reduced(PEAKS, np.maximum)))


def _summary(totals: Array, sums: Array, peaks: Array) -> pl.DataFrame:
    rows, weights, squares = totals[0], totals[int(len(totals) == 3)], totals[-1]
    return pl.DataFrame(
        {
            "row_count": rows.sum(axis=1).astype(np.int64),
            "positive_rows": rows[:, 1],
            "negatives": weights[:, 0],
            "positives": weights[:, 1],
            "negative_squares": squares[:, 0],
            "positive_squares": squares[:, 1],
            **dict(zip(("pairs", "distinct", *SUMS), sums, strict=True)),
            **dict(zip(PEAKS, peaks, strict=True)),
        }
    )
