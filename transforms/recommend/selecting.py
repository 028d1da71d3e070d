"""Keeping the K best candidates: they go into a buffer, which is cut back to K when it fills."""

import numpy as np
from numba import int64 as whole
from numba import uint64 as at

from liftmark.transforms.common.kernels import Array, kernel

TIE = 1e-11
"""Scores this close, relative to their size, are equal: rounding alone set them apart."""
_SMALL = 12
_BUCKETS = 128
_NEAR = 20
_TIE_BITS = 18
"""A tie spans less than this many of the lowest bits, and so no more than two buckets."""

Found = tuple[Array, Array, Array, Array]
"""How many each row has, then each entry's column, score and support."""


@kernel
def buffers(room: int) -> tuple[Array, Array, Array]:
    """Scores and tags, each with as much again to sort into, and the ends of stretches."""
    return np.empty(2 * room), np.empty(2 * room, np.int64), np.empty(room + _BUCKETS, np.int64)


@kernel
def is_better(score: float, tag: int, rival: float, rival_tag: int) -> bool:
    """A tag is the column's id, then its support, so a tie goes to the first id."""
    return (score > rival * (1 + TIE)) | ((score >= rival * (1 - TIE)) & (tag < rival_tag))


@kernel
def _partition(scores: Array, tags: Array, low: int, high: int) -> int:
    """Put a pivot in its final place, with the better ones before it. It has no branch to miss."""
    middle, last = (low + high) // 2, high - 1
    a, b, c = scores[at(low)], scores[at(middle)], scores[at(last)]
    pivot = middle if (a >= b) == (b >= c) else low if (b >= a) == (a >= c) else last
    rival, rival_tag = scores[at(pivot)], tags[at(pivot)]
    scores[at(pivot)], tags[at(pivot)] = scores[at(last)], tags[at(last)]
    place = low
    for entry in range(low, last):
        score, tag = scores[at(entry)], tags[at(entry)]
        scores[at(entry)], tags[at(entry)] = scores[at(place)], tags[at(place)]
        scores[at(place)], tags[at(place)] = score, tag
        place += is_better(score, tag, rival, rival_tag)
    scores[at(last)], tags[at(last)] = scores[at(place)], tags[at(place)]
    scores[at(place)], tags[at(place)] = rival, rival_tag
    return place


@kernel
def _spread(scores: Array, tags: Array, held: int, k: int, ends: Array) -> tuple[int, int]:
    """Sort roughly, into buckets by the bits of the score, which order positive floats.

    Gives the stretch that holds the K-th best and all that ties with it. What follows is lost.
    """
    bits, spare = scores.view(np.int64), len(scores) // 2
    top, bottom = bits[0], bits[0]
    for entry in range(held):
        top, bottom = max(top, bits[entry]), min(bottom, bits[entry])
    shift = _TIE_BITS
    while (top - bottom) >> shift >= _BUCKETS:
        shift += 4 if (top - bottom) >> shift >= 8 * _BUCKETS else 1
    ends[: _BUCKETS + 2] = 0
    for entry in range(held):
        ends[at(((top - bits[entry]) >> shift) + 1)] += 1
    start = last_bucket = 0
    for bucket in range(1, _BUCKETS + 2):
        start += ends[bucket]
        ends[bucket], last_bucket = start, last_bucket + (start < k)
    low = ends[max(last_bucket - 1, 0)]
    for entry in range(held):
        bucket = at((top - bits[entry]) >> shift)
        place = at(spare + ends[bucket])
        bits[place], tags[place] = bits[entry], tags[entry]
        ends[bucket] += 1
    high = ends[last_bucket + 1]
    for entry in range(high):
        bits[entry], tags[entry] = bits[at(spare + entry)], tags[at(spare + entry)]
    return low, high


@kernel
def cut_to_best(scores: Array, tags: Array, held: int, k: int, ends: Array) -> tuple[float, int]:
    """Move the best K to the front. Gives the score and the tag of the last of them."""
    low, high = _spread(scores, tags, held, k, ends)
    while high - low > 1:
        place = _partition(scores, tags, low, high)
        low = place + 1 if place < k - 1 else place if place == k - 1 else low
        high = place if place > k - 1 else k if place == k - 1 else high
    return scores[k - 1], tags[k - 1]


@kernel
def sort_best(scores: Array, tags: Array, held: int, ends: Array) -> None:
    strays = 0
    for entry in range(held - _NEAR):
        strays += scores[entry] <= scores[entry + _NEAR]
    # After a cut all is near its place, but for long ties, and insertion alone is quickest.
    low, depth = whole(0), 0 if strays else -1
    ends[0] = held
    while depth >= 0:
        if ends[depth] - low > _SMALL:
            ends[depth + 1] = _partition(scores, tags, low, ends[depth])
            depth += 1
        else:
            low, depth = ends[depth] + 1, depth - 1
    for entry in range(1, held):
        score, tag, place = scores[at(entry)], tags[at(entry)], entry
        while place and is_better(score, tag, scores[at(place - 1)], tags[at(place - 1)]):
            scores[at(place)], tags[at(place)] = scores[at(place - 1)], tags[at(place - 1)]
            place -= 1
        scores[at(place)], tags[at(place)] = score, tag


@kernel
def write_best(scores: Array, tags: Array, held: int, found: Found, first: int) -> None:
    """Copy out a sorted buffer, with one score for all of a tie."""
    _, columns, best, support = found
    score = np.inf
    for entry in range(held):
        score = score if scores[entry] >= score * (1 - TIE) else scores[entry]
        place = at(first + entry)
        columns[place], best[place], support[place] = tags[entry] >> 32, score, tags[entry]
