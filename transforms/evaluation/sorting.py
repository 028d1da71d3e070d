"""Sorting rows by group and falling score.

Plain integers sort several times as fast as any argsort, so each row becomes a 64-bit key: the
score's magnitude, with the label in the place that the sign leaves free. The sign picks one of the
group's two spans of keys instead.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from liftmark.transforms.common.kernels import Array, kernel, prefetch, read_only
from liftmark.transforms.evaluation.radix import sort_keys, sort_stretches

ONE = np.uint64(1)
MAGNITUDE = np.uint64(2**63 - 1)
MOST_BUCKETS = 3000
BUCKET_ROWS = 2000
SAMPLE = 1000
BATCH = 512
SHORT_RUN = 32
SLOT_BITS = 14
MOST_PROBES = 8
SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)

Scale = tuple[int, int, int]
"""How a span is cut: the lowest magnitude, and the bits of a bucket's width and of its number."""


@dataclass(frozen=True)
class ScoredRows:
    scores: Array
    """Floats, NaN where a row has none."""
    is_positive: Array
    groups: Array
    """Unsigned codes below `group_count`."""
    group_count: int

    def __post_init__(self) -> None:
        for name in ("scores", "is_positive", "groups"):
            object.__setattr__(self, name, read_only(getattr(self, name)))


@dataclass(frozen=True)
class Sorted:
    keys: Array
    spans: Array
    """The start and stop in `keys` of each group's scores from 0 up, then of those below 0."""
    order: Array | None = None
    """The row that each key came from."""

    def pieces(self, size: int) -> Iterator["Sorted"]:
        """Cut into pieces of about this size, but never through a tie."""
        start = 0
        while start < len(self.keys):
            stop = min(start + size, len(self.keys))
            while stop < len(self.keys) and self.keys[stop] ^ self.keys[stop - 1] <= ONE:
                stop += 1
            order = None if self.order is None else self.order[start:stop]
            yield Sorted(self.keys[start:stop], self.spans.clip(start, stop) - start, order)
            start = stop


def sort_rows(rows: ScoredRows, *, with_order: bool) -> Sorted:
    if with_order:
        return _sort_with_order(rows)
    unsorted, edges = deal_into_buckets([rows], rows.group_count)
    sort_stretches(unsorted.keys, edges)
    return unsorted


def deal_into_buckets(pieces: Sequence[ScoredRows], group_count: int) -> tuple[Sorted, Array]:
    """The keys in buckets of neighbouring scores, and the edges. Sorting each finishes the job."""
    scale = _scale(pieces)
    per_span = 1 << scale[2]
    sizes = np.zeros(2 * group_count * per_span + 1, np.int64)
    for rows in pieces:
        _count_buckets(rows.scores, rows.groups, scale, sizes)
    keys, edges = np.empty(sizes.sum(), np.uint64), np.cumsum(sizes) - sizes
    ends = edges.copy()
    for rows in pieces:
        _scatter(rows.scores, rows.is_positive, rows.groups, scale, ends, keys)
    spans = np.column_stack((edges[:-1:per_span], edges[per_span::per_span]))
    return Sorted(keys[: edges[-1]], spans), edges


def _scale(pieces: Sequence[ScoredRows]) -> Scale:
    """Steps of magnitude that suit a sample. Whatever lies beyond joins the outermost buckets."""
    row_count = sum(len(rows.scores) for rows in pieces)
    sample = np.abs(np.concatenate([rows.scores[:: 1 + row_count // SAMPLE] for rows in pieces]))
    sample = np.sort(sample[sample > 0].astype(np.float64)).view(np.int64)
    if not len(sample):
        return 0, 0, 0
    lowest, highest = int(sample[len(sample) // 100]), int(sample[-1])
    buckets = min(MOST_BUCKETS, row_count // BUCKET_ROWS) // pieces[0].group_count
    bits = buckets.bit_length()
    return lowest, max(0, (highest - lowest).bit_length() - bits), bits


def count_few_scores(pieces: Iterable[ScoredRows], group_count: int) -> tuple[Sorted, Array] | None:
    """The distinct keys, sorted, and the rows of each; or None as soon as there are many.

    A tree has a few dozen distinct scores, and counting them is cheaper than any sort.
    """
    slots = np.zeros((1 << SLOT_BITS, 3), np.uint64)
    if not all(_count_keys(rows.scores, rows.is_positive, rows.groups, slots) for rows in pieces):
        return None
    used = slots[slots[:, 2] > 0]
    keys, spans, counts = used[np.lexsort(used.T[:2])].T
    edges = np.searchsorted(spans, np.arange(2 * group_count + 1))
    return Sorted(keys.copy(), np.column_stack((edges[:-1], edges[1:]))), counts.astype(np.float64)


def _sort_with_order(rows: ScoredRows) -> Sorted:
    """Sort words of span, leading key bits, label and row; then settle the few close calls."""
    keys = np.empty(len(rows.scores), np.uint64)
    words = np.empty_like(keys)
    row_bits = len(keys).bit_length()
    span_bits = (2 * rows.group_count).bit_length()
    sizes = np.zeros(2 * rows.group_count + 1, np.int64)
    _pack(rows.scores, rows.is_positive, rows.groups, span_bits, row_bits, keys, words, sizes)
    sort_keys(words)
    stops = np.cumsum(sizes[:-1])
    words = words[: stops[-1]]
    order = np.empty(len(words), np.uint32)
    _unpack(words, keys, row_bits, order)
    return Sorted(words, np.column_stack((stops - sizes[:-1], stops)), order)


@kernel
def _key(score: float, is_positive: bool) -> np.uint64:
    magnitude = np.float64(score).view(np.uint64) & MAGNITUDE
    rising = magnitude if score < 0 else MAGNITUDE - magnitude
    return (rising << ONE) | np.uint64(is_positive)


@kernel
def _bucket(score: float, group: int, scale: Scale) -> np.uint64:
    lowest, shift, bits = scale
    last = (1 << bits) - 1
    step = min(max((int(np.float64(abs(score)).view(np.int64)) - lowest) >> shift, 0), last)
    below = int(score < 0)
    return np.uint64((2 * int(np.int64(group)) + below) << bits | (step if below else last - step))


@kernel
def _count_buckets(scores: Array, groups: Array, scale: Scale, sizes: Array) -> None:
    buckets = np.empty(BATCH, np.uint32)
    for first in range(0, len(scores), BATCH):
        some = scores[first : first + BATCH]
        for bucket in _buckets(some, groups[first:], scale, buckets, len(sizes) - 1):
            sizes[bucket] += 1


@kernel
def _buckets(scores: Array, groups: Array, scale: Scale, room: Array, unscored: int) -> Array:
    """A loop of its own, so that it is done in SIMD. Rows with no score go to `unscored`."""
    for row in range(len(scores)):
        bucket = _bucket(scores[row], groups[row], scale)
        room[row] = np.uint64(unscored) if np.isnan(scores[row]) else bucket
    return room[: len(scores)]


@kernel
def _scatter(
    scores: Array, is_positive: Array, groups: Array, scale: Scale, ends: Array, keys: Array
) -> None:
    buckets, batch = np.empty(BATCH, np.uint32), np.empty(BATCH, np.uint64)
    for first in range(0, len(scores), BATCH):
        some, labels = scores[first : first + BATCH], is_positive[first:]
        for row in range(len(some)):
            batch[row] = _key(some[row], labels[row])
        for row, bucket in enumerate(_buckets(some, groups[first:], scale, buckets, len(ends) - 1)):
            end = ends[bucket]
            prefetch(keys, end + 8)
            keys[np.uint64(end)], ends[bucket] = batch[np.uint64(row)], end + 1


@kernel
def _count_keys(scores: Array, is_positive: Array, groups: Array, slots: Array) -> bool:
    """Count into a hash table of key, span and rows. Give up when it gets crowded."""
    last_slot = np.uint64(len(slots) - 1)
    for row in range(len(scores)):
        if np.isnan(scores[row]):
            continue
        key = _key(scores[row], is_positive[row])
        span = np.uint64(2 * groups[row] + (scores[row] < 0))
        slot = ((key ^ (key >> np.uint64(31)) ^ (span << np.uint64(8))) * SCRAMBLE) >> np.uint64(
            64 - SLOT_BITS
        )
        probes = 0
        while slots[slot, 0] != key or slots[slot, 1] != span:
            if not slots[slot, 2]:
                slots[slot, 0], slots[slot, 1] = key, span
            elif (probes := probes + 1) < MOST_PROBES:
                slot = (slot + ONE) & last_slot
            else:
                return False
        slots[slot, 2] += ONE
    return True


@kernel
def _pack(
    scores: Array,
    is_positive: Array,
    groups: Array,
    span_bits: int,
    row_bits: int,
    keys: Array,
    words: Array,
    sizes: Array,
) -> None:
    lowest, highest = np.int64(MAGNITUDE), np.int64(0)
    for row in range(len(scores)):
        keys[row] = key = _key(scores[row], is_positive[row])
        is_blank = np.isnan(scores[row])
        lowest = min(lowest, np.int64(MAGNITUDE if is_blank else key >> ONE))
        highest = max(highest, np.int64(np.uint64(0) if is_blank else key >> ONE))
    room = np.uint64(63 - span_bits - row_bits)
    dropped = np.uint64(0)
    while np.uint64(highest - lowest) >> dropped >> room:
        dropped += ONE
    for row in range(len(scores)):
        span = np.uint64(2 * groups[row] + (scores[row] < 0))
        leading = ((keys[row] >> ONE) - np.uint64(lowest)) >> dropped
        if np.isnan(scores[row]):
            span, leading = np.uint64(len(sizes) - 1), np.uint64(0)
        sizes[span] += 1
        word = (((span << room) | leading) << ONE) | (keys[row] & ONE)
        words[row] = (word << np.uint64(row_bits)) | np.uint64(row)


@kernel
def _unpack(words: Array, keys: Array, row_bits: int, order: Array) -> None:
    """Replace the words by whole keys, and sort each run that agreed in its leading bits."""
    row_mask = (ONE << np.uint64(row_bits)) - ONE
    run_shift = np.uint64(row_bits + 1)
    joins_run = np.zeros(len(words) + 1, np.bool_)
    for at in range(1, len(words)):
        joins_run[at] = words[at] >> run_shift == words[at - 1] >> run_shift
    for at in range(len(words)):
        order[at] = words[at] & row_mask
        words[at] = keys[words[at] & row_mask]
    start, in_order = 0, True
    for at in range(1, len(words) + 1):
        if joins_run[at]:
            in_order &= words[at - 1] <= words[at]
            continue
        if not in_order:
            _sort_run(words[start:at], order[start:at])
        start, in_order = at, True


@kernel
def _sort_run(keys: Array, order: Array) -> None:
    """Shell's sort, whose last pass is all that the usual run of two or three rows needs."""
    gap = 1
    while gap * SHORT_RUN < len(keys):
        gap = gap * 9 // 4 + 1
    while gap:
        for at in range(gap, len(keys)):
            key, row = keys[at], order[at]
            while at >= gap and keys[at - gap] > key:
                keys[at], order[at] = keys[at - gap], order[at - gap]
                at -= gap
            keys[at], order[at] = key, row
        gap = 0 if gap == 1 else max(1, gap * 4 // 9)
