"""Float32 to the Float64 of its shortest decimal, several times as fast as going through text."""

import numpy as np
import polars as pl

from liftmark.transforms.common.kernels import Array, kernel, read_only

_POWERS = np.array([float(10**exponent) for exponent in range(23)])
"""The powers of ten that a Float64 holds exactly, so that dividing by one rounds once."""


def shortest_decimals(numbers: pl.Series) -> pl.Series:
    narrow = numbers.cast(pl.Float32)
    values = read_only(narrow.to_numpy())
    wide = pl.Series(numbers.name, _shortest(values, values.view(np.uint32), _POWERS))
    hard = wide.is_nan().arg_true()
    return wide.scatter(hard, narrow.gather(hard).cast(pl.String).cast(pl.Float64))


@kernel
def _shortest(values: Array, bits: Array, powers: Array) -> Array:
    """Round to ever fewer places while that reads back the same. NaN marks what is left to do."""
    wide = np.empty(len(values))
    for row in range(len(values)):
        value = values[row]
        exponent = np.int64((bits[row] >> 23) & 0xFF) - 127
        # The most places whose step is wider than the gap between two Float32 of this size.
        places = ((23 - exponent) * 78913) >> 18
        shortest = np.float64(value) if value == 0 else np.nan
        if 0 <= places < 20 and exponent < 23:
            for extra in (2, 1, 0):
                power = powers[places + extra]
                rounded = np.rint(np.float64(value) * power) / power
                shortest = rounded if np.float32(rounded) == value else shortest
        wide[row] = shortest
    return wide
