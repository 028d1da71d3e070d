"""The K largest entries in each row of a product of two sparse matrices.

Item similarity, user similarity, scoring and blending are all this. A row is summed into one cell
per column. Cells are never cleared: each row counts upwards from a new base, above all old counts.

Indices are unsigned in the inner loops, because Numba tests every signed one for being negative.
Counters start from `whole(0)`, because a bare 0 would have each callee compiled twice.
"""

import numpy as np
from numba import int64 as whole
from numba import uint64 as at

from liftmark.transforms.common.kernels import Array, kernel, prefetch
from liftmark.transforms.recommend.bitmaps import BYTES, WIDTH
from liftmark.transforms.recommend.intrinsics import add_pair, call_formula
from liftmark.transforms.recommend.matrix import Arrays
from liftmark.transforms.recommend.selecting import (
    TIE,
    Found,
    buffers,
    cut_to_best,
    is_better,
    sort_best,
    write_best,
)

_AHEAD = 3
_LINE = 64
_MOST_FETCHED = 768
_REMEMBERED = 255
_SCAN_STEP = 64
_BATCH = 64

Limits = tuple[int, int, float, float]
"""K, the least support, the shrinkage, and the score that must be exceeded."""


@kernel
def fetch_rows(starts: Array, columns: Array, values: Array, via: Array, entry: int) -> None:
    """The rows to be added lie anywhere in memory, so ask for them ahead of time."""
    prefetch(starts, via[at(min(entry + 4 * _AHEAD, len(via) - 1))])
    coming = via[at(min(entry + _AHEAD, len(via) - 1))]
    first = starts[coming]
    last = min(starts[at(coming) + at(1)], first + _MOST_FETCHED)
    step = _LINE // (values.itemsize if len(values) else columns.itemsize)
    for place in range(first, last + step, step):
        prefetch(columns, place)
        if len(values):
            prefetch(values, place)


@kernel
def _steps(starts: Array, via: Array) -> int:
    steps = 0
    for middle in via:
        steps += starts[at(middle) + at(1)] - starts[middle]
    return steps


@kernel
def best_by_count(
    rows: Array,
    left: Arrays,
    right: Arrays,
    bitmaps: Array,
    ranking: tuple[Array, Array, Array, Array],
    measure: tuple[int, float, float, bool],
    limits: Limits,
    found: Found,
) -> None:
    """Rank by a measure of how many entries two rows of `left` share.

    `right` is `left` transposed, with its columns numbered from the largest row to the smallest,
    and the first of them moved to `bitmaps`.
    `ranking` has each column's row, each row's column, each column's size, and the running sum of
    the sizes. In that order, a count that loses in one column loses in all before it. If it
    loses a tie, that holds only for a measure that `falls` strictly as the size grows.
    """
    (left_starts, via, _), (starts, columns, values) = left, right
    ids, own_columns, sizes, mass = ranking
    formula, total, asymmetry, falls = measure
    k, min_support, shrink, floor = limits
    width, room = len(ids), 2 * k + 128
    cells, touched = np.zeros(width, np.uint32), np.empty(width + 1, np.uint32)
    scores, tags, ends = buffers(room)
    lost_up_to = np.empty(_REMEMBERED + 1, np.int64)
    every_column, batch = _shuffled(width), np.empty(_BATCH, np.uint32)
    base = written = whole(0)
    bitmap_width = WIDTH if len(bitmaps) else 0
    for number, row in enumerate(rows):
        first, last = left_starts[row], left_starts[row + 1]
        steps = _steps(starts, via[first:last])
        # A count of 1 seldom wins outside the smallest columns, so only those are noted at once.
        small = 0
        if steps > width:
            cells[:], base = 0, 0
            for entry in range(first, last):
                fetch_rows(starts, columns, values, via, entry)
                for place in range(at(starts[via[entry]]), at(starts[via[entry] + 1])):
                    cells[columns[place]] += 1
            candidates, count = every_column, width
        else:
            if min_support == 1 and steps:
                small = np.searchsorted(mass, mass[-1] * (1 - 2 * k / steps))
                small = _first_as_small(sizes, small)
            for column in range(bitmap_width):
                touched[column] = column
            candidates, count = touched, bitmap_width
            for entry in range(first, last):
                fetch_rows(starts, columns, values, via, entry)
                for place in range(at(starts[via[entry]]), at(starts[via[entry] + 1])):
                    column = columns[place]
                    cell = max(whole(cells[column]), base) + 1
                    cells[column], touched[at(count)] = cell, column
                    count += cell == base + min_support + (column < small)
        if bitmap_width:
            _count_bits(bitmaps, via[first:last], base, cells[:bitmap_width])
        cells[own_columns[row]] = 0
        own, held, least, least_tag = float(last - first), whole(0), floor, whole(0)
        lost_up_to[:] = -1
        lost_up_to[: min(min_support, _REMEMBERED)] = width
        while True:
            # Whether a candidate passes is too hard to guess, so neither loop branches on it.
            for start in range(0, count, _BATCH):
                hopeful = 0
                for candidate in range(at(start), at(min(start + _BATCH, count))):
                    column = batch[at(hopeful)] = candidates[candidate]
                    shared = min(max(cells[column] - base, 0), _REMEMBERED)
                    hopeful += column > lost_up_to[at(shared)]
                for candidate in range(hopeful):
                    column = batch[candidate]
                    shared = cells[column] - base
                    score = call_formula(formula, shared, own, sizes[column], total, asymmetry)
                    if shrink:
                        score *= shared / (shared + shrink)
                    tag = whole(ids[column]) << 32 | shared
                    wins = is_better(score, tag, least, least_tag) & (shared >= min_support)
                    scores[at(held)], tags[at(held)] = score, tag
                    held += wins
                    loses = ~wins & (falls | (score <= least * (1 - TIE))) & (shared < _REMEMBERED)
                    slot = at(min(shared, _REMEMBERED))
                    lost_up_to[slot] = max(lost_up_to[slot], (column + 1) * loses - 1)
                if held + _BATCH > room:
                    (least, least_tag), held = cut_to_best(scores, tags, held, k, ends), k
            if held > k:
                (least, least_tag), held = cut_to_best(scores, tags, held, k, ends), k
            if not small:
                break
            best_left = call_formula(formula, 1, own, sizes[small - 1], total, asymmetry)
            if best_left / (1 + shrink) < least * (1 - TIE):
                break
            count = 0
            for middle in via[first:last]:
                for place in range(at(starts[middle]), at(starts[middle + 1])):
                    column = touched[at(count)] = columns[place]
                    count += (cells[column] == base + 1) & (column < small)
            small = 0
        sort_best(scores, tags, held, ends)
        write_best(scores, tags, held, found, written)
        found[0][number] = held
        base, written = base + last - first, written + held


@kernel
def _count_bits(bitmaps: Array, via: Array, base: int, cells: Array) -> None:
    cells[:], sums = base, np.zeros(WIDTH, np.uint8)
    for entry in range(len(via)):
        prefetch(bitmaps, at(BYTES) * via[at(min(entry + 4 * _AHEAD, len(via) - 1))])
        start = at(BYTES) * via[entry]
        for byte in range(BYTES):
            bits = bitmaps[start + at(byte)]
            for bit in range(8):
                sums[bit * BYTES + byte] += (bits >> bit) & 1
        if entry % 255 == 254 or entry == len(via) - 1:  # Before a byte overflows.
            for column in range(WIDTH):
                cells[column] += sums[column]
            sums[:] = 0


@kernel
def _first_as_small(sizes: Array, column: int) -> int:
    low, high = 0, column
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if sizes[middle] > sizes[column] else (low, middle)
    return low


@kernel
def _shuffled(width: int) -> Array:
    """All columns, in runs taken from all over. In order, each might beat all before it."""
    order = np.empty(width, np.uint32)
    count = 0
    for offset in range(16):
        for start in range(offset * 7 % 16 * _SCAN_STEP, width, 16 * _SCAN_STEP):
            for column in range(min(start + _SCAN_STEP, width) - 1, start - 1, -1):
                order[count] = column
                count += 1
    return order


@kernel
def best_by_sum(
    rows: Array,
    left: Arrays,
    right: Arrays,
    skipped: Arrays,
    scales: tuple[Array, Array],
    limits: Limits,
    found: Found,
) -> None:
    """Rank by the entries of the product, each times the scale of its row and of its column."""
    (left_starts, via, weights), (starts, columns, values) = left, right
    row_scales, column_scales = scales
    k, min_support, shrink, floor = limits
    width, room = len(column_scales), 2 * k + 32
    cells, touched = np.zeros(2 * width), np.empty(width + 1, np.uint32)
    scores, tags, ends = buffers(room)
    every_column, sums = _shuffled(width), np.empty(width)
    written, largest_scale = whole(0), 0.0
    for scale in column_scales:
        largest_scale = max(largest_scale, scale)
    for number, row in enumerate(rows):
        first, last = left_starts[row], left_starts[row + 1]
        candidates, count = every_column, width
        if len(values) > len(columns):
            _sum_full_rows(sums, values, via, weights, first, last)
            for column in range(width):
                cells[2 * column], cells[2 * column + 1] = sums[column], last - first
        elif _steps(starts, via[first:last]) > width:
            for entry in range(first, last):
                fetch_rows(starts, columns, values, via, entry)
                weight = weights[entry] if len(weights) else 1.0
                for place in range(at(starts[via[entry]]), at(starts[via[entry] + 1])):
                    amount = weight * values[place] if len(values) else weight
                    add_pair(cells, at(2) * columns[place], amount, 1.0)
        else:
            candidates, count = touched, 0
            for entry in range(first, last):
                fetch_rows(starts, columns, values, via, entry)
                weight = weights[entry] if len(weights) else 1.0
                for place in range(at(starts[via[entry]]), at(starts[via[entry] + 1])):
                    amount = weight * values[place] if len(values) else weight
                    touched[at(count)] = columns[place]
                    cell = at(2) * columns[place]
                    count += cells[cell + at(1)] == 0
                    add_pair(cells, cell, amount, 1.0)
        for column in skipped[1][skipped[0][row] : skipped[0][row + 1]]:
            cells[at(2) * column] = 0.0
        held, least, row_scale = whole(0), floor, row_scales[row]
        for candidate in range(count):
            column = candidates[candidate]
            cell = at(2) * column
            score, shared = cells[cell] * row_scale, cells[cell + at(1)]
            cells[cell] = cells[cell + at(1)] = 0.0
            # Testing with the largest scale first mostly saves looking up the column's own.
            if score * largest_scale <= least or shared < min_support:
                continue
            score *= column_scales[column]
            score *= shared / (shared + shrink)
            if score > least:
                scores[at(held)], tags[at(held)] = score, whole(column) << 32 | whole(shared)
                held += 1
                if held == room:
                    least, held = cut_to_best(scores, tags, held, k, ends)[0] * (1 - TIE), k
        if held > k:
            cut_to_best(scores, tags, held, k, ends)
            held = k
        sort_best(scores, tags, held, ends)
        write_best(scores, tags, held, found, written)
        found[0][number] = held
        written += held


@kernel
def _sum_full_rows(
    sums: Array, values: Array, via: Array, weights: Array, first: int, last: int
) -> None:
    sums[:] = 0.0
    for entry in range(first, last):
        weight = weights[entry] if len(weights) else 1.0
        row = values[via[entry] * len(sums) :]
        for column in range(len(sums)):
            sums[column] += weight * row[column]
