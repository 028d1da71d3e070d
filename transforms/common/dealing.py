"""Dealing a block's rows out to the shards that follow."""

from itertools import pairwise

import numpy as np
import polars as pl

from liftmark.transforms.common.kernels import Array, kernel, read_only


def dealt(rows: pl.DataFrame, parts: Array, count: int) -> list[pl.DataFrame]:
    """The rows of each part from 0 up to `count`, in their order."""
    order, ends = _by_part(read_only(parts), count)
    ordered = rows[order]
    return [ordered[start:stop] for start, stop in pairwise([0, *ends.tolist()])]


@kernel
def _by_part(parts: Array, count: int) -> tuple[Array, Array]:
    places = np.zeros(count + 1, np.int64)
    for part in parts:
        places[part + 1] += 1
    places, order = np.cumsum(places), np.empty(len(parts), np.uint32)
    for row, part in enumerate(parts):
        order[places[part]] = row
        places[part] += 1
    return order, places[:-1]
