"""The shards of the job: blocks of events are cut by customer, and each range is then built."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl
from polars import col

from liftmark.transforms.common.dealing import dealt
from liftmark.transforms.common.kernels import Array, read_only
from liftmark.transforms.common.shards import FrameStore, Handle, Shards
from liftmark.transforms.snapshots.calendar import Calendar
from liftmark.transforms.snapshots.daily import DailyLog
from liftmark.transforms.snapshots.features import LogFeature, LogShape, unique_name
from liftmark.transforms.snapshots.past import Events, Past
from liftmark.transforms.tables.declaration import Column

SUBSCRIBED = "subscribed rows"
"""Beside the logs, the blocks of that name hold the rows that subscriptions make."""
EVENT_BYTES, CELL_BYTES = 120, 32
MOST_SHARD_BYTES = 96 << 20
MOST_RANGES = 512
"""While memory allows. Small ranges are quicker, but each block hands a piece to each range."""


@dataclass(frozen=True)
class Plan:
    calendar: Calendar
    logs: Sequence[LogShape]
    """The main log first."""
    reserved: frozenset[str]
    """Names that no feature may take."""

    def features(self) -> Iterator[tuple[LogShape, LogFeature]]:
        taken = set(self.reserved)
        for log in self.logs:
            yield from ((log, f._replace(name=unique_name(f.name, taken))) for f in log.features())

    @cached_property
    def columns(self) -> dict[str, Column]:
        return {f.name: Column(f.dtype, f.description, nullable=True) for _, f in self.features()}


class CustomerRange(NamedTuple):
    first: int
    size: int
    pieces: Mapping[str, Sequence[Handle]]


class Built(NamedTuple):
    rows: pl.DataFrame
    """`customer`, `day`, `churn`, `came_back`, `joined` and the features."""
    spells: pl.DataFrame
    """Of activity: `customer`, and its `first` and `last` day."""
    repeats: dict[str, int]
    """In each log, the rows that equal another."""


def build(
    shards: Shards, plan: Plan, blocks: Mapping[str, Sequence[Handle]], ranks: Array, sizes: Array
) -> Iterator[Built]:
    """Blocks have a `customer` code. `ranks` orders those, and `sizes` counts each one's rows."""
    by_rank = np.empty(len(ranks))
    by_rank[ranks] = sizes
    edges = _edges(shards, plan, by_rank)
    range_of = np.searchsorted(edges, ranks, "right").astype(np.uint32) - 1
    places = pl.DataFrame({"range": range_of, "place": (ranks - edges[range_of]).astype(np.uint32)})
    split = partial(
        _split, places=shards.store.share(places), count=len(edges) - 1, store=shards.store
    )
    pieces: dict[str, list[list[Handle]]] = {}
    for name, handles in blocks.items():
        pieces[name] = []
        for handle, parts in zip(handles, shards.map(split, handles, "Sorting"), strict=True):
            pieces[name].append(parts)
            shards.store.release([handle])
    ranges = [
        CustomerRange(first, stop - first, {n: [p[at] for p in ps] for n, ps in pieces.items()})
        for at, (first, stop) in enumerate(pairwise(edges.tolist()))
    ]
    yield from shards.map(partial(_build, plan=plan), ranges, "Taking snapshots")


def _edges(shards: Shards, plan: Plan, events: Array) -> Array:
    calendar = plan.calendar
    rows = np.minimum(len(calendar.dates), events * (1 + calendar.horizon / calendar.step))
    costs = events * EVENT_BYTES + rows * len(plan.columns) * CELL_BYTES + 8 * len(calendar.dates)
    reached = costs.cumsum()
    room = min(
        shards.memory / (2 * shards.workers), max(MOST_SHARD_BYTES, reached[-1] / MOST_RANGES)
    )
    cuts = np.searchsorted(reached, np.arange(room, reached[-1], room))
    return np.unique([0, *cuts, len(events)])


def _split(block: Handle, *, places: Handle, count: int, store: FrameStore) -> list[Handle]:
    rows = block.load()
    where = places.load()[rows["customer"]]
    placed = rows.with_columns(customer=where["place"])
    return store.put_all(dealt(placed, where["range"].to_numpy(), count))


def _build(part: CustomerRange, *, plan: Plan) -> Built:
    frames = {
        name: pl.concat((piece.load() for piece in pieces), rechunk=True)
        for name, pieces in part.pieces.items()
    }
    events = {log.name: Events(frames[log.name], part.size) for log in plan.logs}
    active = events[""].active
    if SUBSCRIBED in frames:
        rows = frames[SUBSCRIBED].sort("customer", "day")
    else:
        rows = _active_rows(active, plan.calendar)
    customers, dates = (read_only(rows[n].cast(pl.Int32).to_numpy()) for n in ("customer", "day"))
    pasts = {name: Past(one, customers, dates) for name, one in events.items()}
    features = [
        pl.Series(one.name, one.values(pasts[log.name]), nan_to_null=True).cast(one.dtype)
        for log, one in plan.features()
    ]
    spells = pl.DataFrame(active.spells(plan.calendar.horizon), ["customer", "first", "last"])
    customer = col.customer.cast(pl.Int64) + part.first
    return Built(
        rows.hstack(features).with_columns(customer),
        spells.with_columns(customer),
        {name: _repeats(frames[name]["hash"].to_numpy()) for name in events},
    )


def _active_rows(active: DailyLog, calendar: Calendar) -> pl.DataFrame:
    """Those who were active in the horizon before a date churn unless they are in the one after."""
    customers, dates = map(read_only, active.seen_within(calendar.dates, calendar.horizon))
    before, after = (active.before(customers, dates + np.int32(d)) for d in (0, calendar.horizon))
    rows = {
        "customer": customers,
        "day": dates,
        "churn": before == after,
        "came_back": (before == after) & (after + 1 < active.starts[1:].take(customers)),
        "joined": active.days.take(active.starts.take(customers) + 1),
    }
    return pl.DataFrame(rows).with_columns(pl.when(col.day < calendar.as_of).then("churn"))


def _repeats(hashes: Array) -> int:
    ordered = np.sort(hashes)
    return int(np.count_nonzero(ordered[1:] == ordered[:-1]))
