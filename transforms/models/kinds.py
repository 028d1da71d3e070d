"""Telling what a column of text holds."""

import polars as pl

from liftmark.transforms.common.text import is_missing_word
from liftmark.transforms.models.features import FEW_LEVELS, Reading
from liftmark.transforms.parsing.numbers import parse_numbers
from liftmark.transforms.parsing.times import parse_times

MOST_BLANK_WORDS = 3
MOST_UNREADABLE = 0.05
"""Up to this share, odd values are faults in a column of numbers or times, and stop the job."""


def infer_reading(name: str, cells: pl.Series) -> Reading:
    distinct = cells.drop_nulls().unique()
    distinct = distinct.filter(~is_missing_word(distinct))
    # A leading zero marks a code, such as a postcode.
    is_number = parse_numbers(distinct).is_not_null() & ~distinct.str.contains(r"^0[0-9]+$")
    if reading := _as_kind(Reading(name=name, kind="number"), distinct, is_number):
        return reading
    is_time = parse_times(distinct).is_not_null()
    return _as_kind(Reading(name=name, kind="time"), distinct, is_time) or Reading(
        name=name, kind="category"
    )


def _as_kind(reading: Reading, distinct: pl.Series, fits: pl.Series) -> Reading | None:
    if fits.all():
        return reading if len(distinct) else None
    odd = distinct.filter(~fits)
    if fits.sum() <= FEW_LEVELS or odd.str.contains(r"^0[0-9]+$").any():
        return None
    words = odd.filter(~odd.str.contains("[0-9]")).str.to_lowercase().unique().sort()
    if len(words) > MOST_BLANK_WORDS:
        return reading if len(odd) <= MOST_UNREADABLE * len(distinct) else None
    if odd.str.contains("[0-9]").sum() > MOST_UNREADABLE * len(distinct):
        return None
    return Reading(name=reading.name, kind=reading.kind, blank_words=tuple(words))
