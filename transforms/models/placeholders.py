"""Values that stand for no value, such as -9999 and 9999-12-31.

One is told by its look and its place together. A real extreme lacks one of the two: a cap of 9999
has values just below it, and one large customer has no such number.
"""

import numpy as np

from liftmark.transforms.common.kernels import Array

Limits = tuple[float, float]
"""Outside these, a value that looks like a placeholder is one."""

FEW_VALUES = 10
FEWEST_ROWS = 3
_NINES = [10.0**digits - less for digits in range(2, 16) for less in (1, 2, 3)]
_NINES += [float(f"{'9' * digits}.{tail}") for digits in range(2, 10) for tail in (9, 99, 999)]
_TYPE_ENDS = [2.0**bits - less for bits in (15, 16, 31, 32, 63) for less in (0, 1)]
_NUMBERS = np.array([*_NINES, *_TYPE_ENDS, 1e20, 1e30, 3.4028235e38, np.finfo(float).max])
_NUMBERS = np.concatenate([_NUMBERS, -_NUMBERS, [-1, -2, -7, -8, -9, -100, -888, -1000, -8888]])
_DAYS = np.array(
    [
        *(f"{year}-01-01" for year in (1901, 1904, 1960, 1970, 1980, 2000, 2050)),
        *(f"{year}-12-31" for year in (1969, 1999, 2049, 2050)),
        *("2038-01-19", "2079-06-06"),
    ],
    "datetime64[D]",
).astype(float)
_REAL_DAYS = np.array(["1900-01-03", "2099-01-01"], "datetime64[D]").astype(float)


def are_placeholders(values: Array, limits: Limits, are_days: bool) -> Array:
    found = np.asarray((values < limits[0]) | (values > limits[1]))
    if found.any():
        found[found] = _look_like(values[found], are_days)
    return found


def find_limits(values: Array, are_days: bool) -> Limits | None:
    """Half the range of the plain values beyond their ends, or 0 below counts and amounts."""
    distinct = np.unique(values[~np.isnan(values)])
    plain = distinct[~_look_like(distinct, are_days)].clip(-1e300, 1e300)
    if len(plain) < 2 and not (are_days and len(plain)):
        return None
    lowest, highest = float(plain[0]), float(plain[-1])
    is_rich = len(plain) > FEW_VALUES
    # Between a few values, such as three prices, wide gaps are usual.
    margin = (highest - lowest) * (0.5 if is_rich else 10)
    lower = lowest - margin
    if are_days:
        return max(lower, _REAL_DAYS[0]), min(highest + margin, _REAL_DAYS[1] - 1)
    # A lone 98 may be a real extreme, so unless such values pile up they must lie further out.
    if np.count_nonzero(values > highest + margin) < FEWEST_ROWS:
        margin = max(margin, 3 * (highest - lowest))
    return (0 if is_rich and lowest >= 0 else lower), highest + margin


def _look_like(values: Array, are_days: bool) -> Array:
    if not are_days:
        return np.isin(values, _NUMBERS)
    is_unreal = (values < _REAL_DAYS[0]) | (values >= _REAL_DAYS[1])
    return np.asarray(is_unreal | np.isin(np.floor(values), _DAYS))
