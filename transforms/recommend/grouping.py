"""A stable counting sort of rows by a small whole number, piece by piece and on several threads."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from liftmark.transforms.common.kernels import Array, kernel, prefetch, read_only
from liftmark.transforms.common.shards import Shards

PIECE_ROWS = 1 << 19
_MOST_LANES = 8
_AHEAD = 24

Load = Callable[[int], Array]
"""Gives one column of the piece with this number."""


def tally(keys: Array, size: int) -> Array:
    """As `np.bincount`, without its 8-byte copy of the keys."""
    counts = np.zeros(size, np.int64)
    _add_counts(read_only(keys), counts)
    return counts


def renumbered(keys: Array, numbers: Array) -> Array:
    out = np.empty(len(keys), np.uint32)
    _look_up(read_only(keys), read_only(numbers), out)
    return out


def starts_of(lengths: Array) -> Array:
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=starts[1:])
    return starts


def inverse(order: Array) -> Array:
    places = np.empty(len(order), np.uint32)
    places[order] = np.arange(len(order), dtype=np.uint32)
    return places


def grouped(
    pieces: int, keys: Load, order: Array, columns: Sequence[tuple[Load, type]], shards: Shards
) -> tuple[Array, list[Array]]:
    """Where each key's rows start, and the columns so sorted. `order` lists every key."""
    cuts = np.linspace(0, pieces, min(pieces, shards.workers, _MOST_LANES) + 1).astype(int)
    lanes = [range(first, last) for first, last in pairwise(cuts)]

    def count(lane: range) -> Array:
        counts = np.zeros(len(order), np.int64)
        for piece in lane:
            _add_counts(read_only(keys(piece)), counts)
        return counts

    counts = list(shards.map_here(count, lanes))
    starts = starts_of(sum(counts, np.zeros(len(order), np.int64))[order])
    outs: list[Array] = [np.empty(starts[-1], dtype) for _, dtype in columns]

    def fill(lane: int) -> None:
        cursors = sum(counts[:lane], starts[inverse(order)])
        for (load, _), out in zip(columns, outs, strict=True):
            own_cursors = cursors.copy()
            for piece in lanes[lane]:
                _scatter(read_only(keys(piece)), read_only(load(piece)), own_cursors, out)

    list(shards.map_here(fill, range(len(lanes))))
    return starts, outs


@kernel
def _add_counts(keys: Array, counts: Array) -> None:
    for key in keys:
        counts[key] += 1


@kernel
def _look_up(keys: Array, numbers: Array, out: Array) -> None:
    for row in range(len(keys)):
        out[row] = numbers[keys[row]]


@kernel
def _scatter(keys: Array, values: Array, cursors: Array, out: Array) -> None:
    for row in range(len(keys)):
        if row + 2 * _AHEAD < len(keys):
            prefetch(cursors, keys[np.uint64(row + 2 * _AHEAD)])
            prefetch(out, cursors[keys[np.uint64(row + _AHEAD)]])
        place = cursors[keys[row]]
        cursors[keys[row]] = place + 1
        out[np.uint64(place)] = values[row]
