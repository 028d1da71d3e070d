"""Sorting 64-bit keys by their digits: twice as fast as NumPy, unless that has AVX-512.

A long stretch is dealt into buckets by its leading bits. One that fits the processor's cache is
sorted by enough leading bits to leave only a few close calls, which become stretches in their turn.
"""

import numpy as np
from numba import uint64 as at

from liftmark.transforms.common.kernels import Array, kernel

DIGIT_BITS = 11
CACHED = 1 << 16
SHORT = 24
SPARE_BITS = 6
"""Sorting by this many more bits than it takes to number the keys leaves one in 64 unsettled."""


def sort_keys(keys: Array) -> Array:
    """Sort in place."""
    sort_stretches(keys, np.array([0, len(keys)]))
    return keys


def sort_stretches(keys: Array, edges: Array) -> None:
    """Sort the keys between each two edges, in place."""
    # From NumPy, which asks for huge pages. Most of it is never touched.
    spare = np.empty(np.diff(edges).max(initial=0), np.uint64)
    _sort_stretches(keys, edges, spare)


@kernel
def _sort_stretches(keys: Array, edges: Array, spare: Array) -> None:
    counts = np.empty((2, 1 << DIGIT_BITS), np.uint32)
    for stretch in range(len(edges) - 1):
        pending = [(edges[stretch], edges[stretch + 1])]
        while len(pending):
            start, stop = pending.pop()
            part = keys[start:stop]
            if len(part) <= SHORT:
                _insertion_sort(part)
                continue
            lowest, highest = _bounds(part)
            width = _bit_length(highest - lowest)
            if width <= 1:  # A tie, in which only the labels differ.
                higher = np.int64(part.sum() - lowest * at(len(part)))
                part[: len(part) - higher], part[len(part) - higher :] = lowest, highest
                continue
            if len(part) > CACHED or width <= DIGIT_BITS:
                bits = min(DIGIT_BITS, width)
                shift = width - bits
                _deal_once(part, spare[: len(part)], lowest, at(shift), at(bits), counts)
            else:
                bits = min(DIGIT_BITS, (_bit_length(at(len(part))) + SPARE_BITS) // 2)
                shift = max(0, width - 2 * bits)
                _deal_twice(part, spare[: len(part)], lowest, at(shift), at(bits), counts)
            last = 0 if shift else len(part)
            while last < len(part):
                first, last = _next_unsettled(part, last, lowest, at(shift))
                pending.append((start + first, start + last))


@kernel
def _bounds(keys: Array) -> tuple[np.uint64, np.uint64]:
    lowest = highest = keys[0]
    for place in range(len(keys)):
        lowest, highest = min(lowest, keys[place]), max(highest, keys[place])
    return lowest, highest


@kernel
def _bit_length(number: np.uint64) -> int:
    length = 0
    while length < 64 and number >> at(length):
        length += 1
    return length


@kernel
def _deal_once(
    keys: Array, spare: Array, lowest: np.uint64, shift: np.uint64, bits: np.uint64, counts: Array
) -> None:
    """Order by the first digit."""
    first = counts[0, : 1 << bits]
    first[:] = 0
    for place in range(len(keys)):
        spare[place] = keys[place]
        first[(keys[place] - lowest) >> shift] += np.uint32(1)
    _deal(spare, keys, lowest, shift, first)


@kernel
def _deal_twice(
    keys: Array, spare: Array, lowest: np.uint64, shift: np.uint64, bits: np.uint64, counts: Array
) -> None:
    """Order by the second digit, and then by the first."""
    second, first = counts[0, : 1 << bits], counts[1, : 1 << bits]
    second[:] = first[:] = 0
    for place in range(len(keys)):
        digits = (keys[place] - lowest) >> shift
        second[digits & at(len(second) - 1)] += np.uint32(1)
        first[digits >> bits] += np.uint32(1)
    _deal(keys, spare, lowest, shift, second)
    _deal(spare, keys, lowest, shift + bits, first)


@kernel
def _deal(keys: Array, dealt: Array, lowest: np.uint64, shift: np.uint64, counts: Array) -> None:
    total = 0
    for digit in range(len(counts)):
        counts[digit], total = total, total + counts[digit]
    mask = at(len(counts) - 1)
    for place in range(len(keys)):
        key = keys[place]
        digit = ((key - lowest) >> shift) & mask
        slot = counts[digit]
        dealt[slot], counts[digit] = key, slot + np.uint32(1)


@kernel
def _next_unsettled(
    keys: Array, start: int, lowest: np.uint64, shift: np.uint64
) -> tuple[int, int]:
    """The next keys that agree in their leading bits and are out of order; else the empty end."""
    for place in range(start + 1, len(keys)):
        if keys[at(place)] < keys[at(place - 1)]:
            first, last, leading = place - 1, place + 1, (keys[place] - lowest) >> shift
            while first > 0 and (keys[at(first - 1)] - lowest) >> shift == leading:
                first -= 1
            while last < len(keys) and (keys[at(last)] - lowest) >> shift == leading:
                last += 1
            return first, last
    return len(keys), len(keys)


@kernel
def _insertion_sort(keys: Array) -> None:
    for place in range(1, len(keys)):
        key = keys[at(place)]
        while place and keys[at(place - 1)] > key:
            keys[at(place)] = keys[at(place - 1)]
            place -= 1
        keys[at(place)] = key
