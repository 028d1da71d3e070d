"""The weights of EASE, which come from one matrix inverse.

A threaded BLAS rounds differently for each number of threads. So the matrix is cut into fixed
tiles, and each tile is one single-threaded call.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from liftmark.transforms.common.kernels import Array, kernel
from liftmark.transforms.common.shards import Shards
from liftmark.transforms.recommend.matrix import Arrays, Matrix

_TILE = 384
_FLOPS_PER_STEP = 20
_NOISE = 1e-15


def cost(liked: Matrix) -> tuple[float, float]:
    """Steps and bytes."""
    users, items = float(liked.height), float(liked.width)
    beside = users * (users + 2 * items) if _has_few_users(liked) else 0
    inverted = users if beside else items
    return inverted**3 / _FLOPS_PER_STEP + items * (items + liked.size / 4), 8 * (items**2 + beside)


def _has_few_users(liked: Matrix) -> bool:
    return 2 * liked.height < liked.width


def item_weights(liked: Matrix, l2: float, shards: Shards) -> Array:
    """Column j predicts item j from the others."""
    by_item = liked.transposed(shards)
    with threadpool_limits(1, "blas"):
        if _has_few_users(liked):
            # Woodbury's identity gives the same matrix, times l2, from a smaller inverse.
            smaller = _negated_inverse(_gram(liked, by_item, l2, shards), shards)
            negated = _times(by_item, _times(by_item, smaller, shards).T.copy(), shards)
            negated *= -1
            negated.flat[:: len(negated) + 1] -= 1
        else:
            negated = _negated_inverse(_gram(by_item, liked, l2, shards), shards)
    divisors = -negated.diagonal()

    def finish(tile: slice) -> None:
        rows = negated[tile]
        rows /= divisors
        rows[np.abs(rows) < _NOISE] = 0

    _for_tiles(finish, len(negated), shards)
    np.fill_diagonal(negated, 0)
    return negated


def _for_tiles(work: Callable[[slice], None], size: int, shards: Shards) -> None:
    list(shards.map_here(work, _tiles(size)[::-1]))


def _tiles(size: int) -> list[slice]:
    return [slice(first, min(first + _TILE, size)) for first in range(0, size, _TILE)]


def _gram(left: Matrix, right: Matrix, l2: float, shards: Shards) -> Array:
    gram = np.zeros((left.height, left.height))
    _for_tiles(lambda t: _count(left.arrays, right.arrays, t.start, gram[t]), len(gram), shards)
    gram.flat[:: len(gram) + 1] += l2
    return gram


def _times(ones: Matrix, full: Array, shards: Shards) -> Array:
    product = np.zeros((ones.height, full.shape[1]))
    _for_tiles(lambda t: _add_rows(ones.arrays, full, t.start, product[t]), len(product), shards)
    return product


def _negated_inverse(matrix: Array, shards: Shards) -> Array:
    """In place, by the sweep operator (Goodnight, 1979) on the lower triangle."""

    def subtract(swept: Array, panel: Array, tile: slice) -> None:
        matrix[tile, : tile.stop] -= swept[tile] @ panel[: tile.stop].T

    def mirror(tile: slice) -> None:
        matrix[: tile.start, tile] = matrix[tile, : tile.start].T

    pivots = _tiles(len(matrix))
    for done, pivot in enumerate(pivots, start=1):
        panel = np.concatenate([matrix[pivot, : pivot.start].T, matrix[pivot.start :, pivot]])
        inverse = np.linalg.inv(panel[pivot])
        swept = panel @ inverse
        _for_tiles(partial(subtract, swept, panel), len(matrix), shards)
        matrix[pivot, : pivot.start] = swept[: pivot.start].T
        matrix[pivot.stop :, pivot] = swept[pivot.stop :]
        matrix[pivot, pivot] = -inverse
        shards.progress("Regression", done, len(pivots))
    _for_tiles(mirror, len(matrix), shards)
    return matrix


@kernel
def _count(left: Arrays, right: Arrays, first: int, out: Array) -> None:
    for row in range(len(out)):
        for middle in left[1][left[0][first + row] : left[0][first + row + 1]]:
            for column in right[1][right[0][middle] : right[0][middle + 1]]:
                out[row, column] += 1


@kernel
def _add_rows(ones: Arrays, full: Array, first: int, out: Array) -> None:
    for row in range(len(out)):
        for middle in ones[1][ones[0][first + row] : ones[0][first + row + 1]]:
            for column in range(full.shape[1]):
                out[row, column] += full[middle, column]
