"""Years that are written with two digits."""

import re

import numpy as np
import polars as pl

from liftmark.transforms.common.errors import InputError
from liftmark.transforms.parsing.times import parse_times

FEWEST_UNUSED_YEARS = 4
_HAS_CENTURY = r"^[^:]*[0-9]{4}"
_BIRTH = re.compile(r"birth|born|dob|geb|naiss|nacim|出生|生日", re.IGNORECASE)


def first_year(name: str, dates: pl.Series) -> int | None:
    """The first of the hundred years that a column's two-digit years lie in, if it has any.

    The years of one column hang together, so the hundred start in the widest gap between them.
    """
    times = parse_times(dates.filter(~dates.str.contains(_HAS_CENTURY)))
    if not times.count():
        return None
    years = np.unique(times.drop_nulls().dt.year().to_numpy() % 100)
    gaps = np.diff(years, prepend=years[-1] - 100)
    if gaps.max() <= FEWEST_UNUSED_YEARS:
        raise InputError(
            f"'{name}' has two-digit years of nearly every value, so their centuries are "
            "ambiguous. Export it with four-digit years, or leave it out."
        )
    middle = int(years[gaps.argmax()] + (100 - gaps.max()) // 2)
    earliest_middle = 1920 if _BIRTH.search(name) else 1945
    return earliest_middle + (middle - earliest_middle) % 100 - 49


def in_century(times: pl.Series, text: pl.Series, first: int) -> pl.Series:
    """Move the times whose text has a two-digit year into the hundred years from `first`."""
    years = times.dt.year()
    moves = ((first + (years - first) % 100 - years) * ~text.str.contains(_HAS_CENTURY)).fill_null(
        0
    )
    return times.dt.offset_by(moves.cast(pl.String) + "y") if (moves != 0).any() else times
