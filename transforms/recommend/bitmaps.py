"""Taking the most popular columns out of a sparse matrix, since SIMD counts them faster as bits."""

import numpy as np

from liftmark.transforms.common.kernels import Array, kernel, read_only
from liftmark.transforms.recommend.matrix import LARGE, Matrix

BYTES = 64
"""A row's bits fill one line of cache. Column c is bit c // BYTES of byte c % BYTES."""
WIDTH = 8 * BYTES
LEAST_PER_ROW = 16


def split_off_bitmaps(ones: Matrix, sizes: Array) -> tuple[Array, Matrix]:
    """The first columns as bits, if they are full enough to gain by it, and the others."""
    if ones.size < LARGE or ones.width < WIDTH or sizes[:WIDTH].sum() < LEAST_PER_ROW * ones.height:
        return np.empty(0, np.uint8), ones
    bitmaps = np.empty(ones.height * BYTES, np.uint8)
    starts, columns = np.zeros_like(ones.starts), np.empty_like(ones.columns)
    _divide(read_only(ones.starts), read_only(ones.columns), bitmaps, starts, columns)
    return bitmaps, Matrix(starts, columns[: starts[-1]], None, ones.width)


@kernel
def _divide(
    starts: Array, columns: Array, bitmaps: Array, sparse_starts: Array, sparse: Array
) -> None:
    size, marks = 0, np.empty(WIDTH + 1, np.uint8)
    for row in range(len(starts) - 1):
        marks[:] = 0
        for column in columns[starts[row] : starts[row + 1]]:
            marks[np.uint64(min(column, WIDTH))], sparse[np.uint64(size)] = 1, column
            size += column >= WIDTH
        for byte in range(BYTES):
            bits = 0
            for bit in range(8):
                bits |= marks[bit * BYTES + byte] << bit
            bitmaps[np.uint64(row * BYTES + byte)] = bits
        sparse_starts[row + 1] = size
