"""What stands in for the id of a row that has none.

These hashes decide a row's side of the split, so they do not follow changes to `folded`.
"""

import unicodedata
from collections.abc import Mapping

import numpy as np
import polars as pl

from liftmark.transforms.common.hashing import mixed, number_hashes, text_hashes
from liftmark.transforms.common.kernels import Array
from liftmark.transforms.common.text import is_missing_word
from liftmark.transforms.parsing.numbers import parse_numbers
from liftmark.transforms.parsing.times import parse_times


def content_hashes(columns: Mapping[str, pl.Series], count: int) -> Array:
    """A hash of each row, whatever the order of its columns and the spelling of its values."""
    hashes = np.zeros(count, np.uint64)
    for name, cells in columns.items():
        title = unicodedata.normalize("NFC", " ".join(name.split()).casefold())
        hashes += mixed(_cell_hashes(cells) ^ text_hashes(pl.Series([title])))
    return hashes


def _cell_hashes(cells: pl.Series) -> Array:
    if cells.dtype.is_temporal():
        cells = cells.dt.epoch("us")
    numbers = cells.cast(pl.Float64, strict=False)
    hashes = number_hashes(numbers.to_numpy())
    is_spelled = numbers.is_null() & cells.is_not_null()
    if is_spelled.any():
        spelled = cells.filter(is_spelled)
        distinct = spelled.unique()
        meant = parse_numbers(distinct).fill_null(parse_times(distinct).dt.epoch("us"))
        is_text = (meant.is_null() & ~is_missing_word(distinct)).to_numpy()
        as_text = text_hashes(distinct.str.to_lowercase())
        found = pl.Series(np.where(is_text, as_text, number_hashes(meant.to_numpy())))
        hashes[is_spelled.to_numpy()] = spelled.replace_strict(distinct, found).to_numpy()
    return hashes
