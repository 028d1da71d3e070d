"""Telling what a column of text holds."""

from dataclasses import replace

import polars as pl

from liftmark.transforms.common.text import is_missing_word
from liftmark.transforms.parsing.centuries import first_year
from liftmark.transforms.parsing.durations import clock_convention, parse_durations
from liftmark.transforms.parsing.fields import Field
from liftmark.transforms.parsing.numbers import parse_numbers
from liftmark.transforms.parsing.times import ZERO_DATE, parse_times

FEW_LEVELS = 32
"""So few different values beside some words are categories."""
FEW_DURATIONS = 12
"""So few lengths of time, as of contracts, are categories too."""
MOST_BLANK_WORDS = 3
MOST_UNREADABLE = 0.05
"""Up to this share, odd values are faults in a column of numbers or times, and stop the job."""
_CODE = r"^0[0-9]+$"
"""A leading zero marks a code, such as a postcode."""


def infer_field(name: str, cells: pl.Series) -> Field:
    """How to read a column with such cells: as a number, time, duration or category."""
    distinct = cells.drop_nulls().unique()
    distinct = distinct.filter(~is_missing_word(distinct))
    is_number = parse_numbers(distinct).is_not_null() & ~distinct.str.contains(_CODE)
    if field := _fitted(Field(name, "number", infinite_is_blank=True), distinct, is_number):
        return field
    dates = distinct.filter(~distinct.str.contains(ZERO_DATE))
    if field := _fitted(Field(name, "time"), dates, parse_times(dates).is_not_null()):
        return replace(field, first_year=first_year(name, dates))
    if len(distinct) > FEW_DURATIONS:
        duration = Field(name, "duration", convention=clock_convention(distinct))
        if field := _fitted(duration, distinct, parse_durations(distinct).is_not_null()):
            return field
    return Field(name, "category")


def _fitted(field: Field, distinct: pl.Series, fits: pl.Series) -> Field | None:
    if fits.all():
        return field if len(distinct) else None
    odd = distinct.filter(~fits)
    if fits.sum() <= FEW_LEVELS or odd.str.contains(_CODE).any():
        return None
    words = odd.filter(~odd.str.contains("[0-9]")).str.to_lowercase().unique().sort()
    if len(words) > MOST_BLANK_WORDS:
        return field if len(odd) <= MOST_UNREADABLE * len(distinct) else None
    if odd.str.contains("[0-9]").sum() > MOST_UNREADABLE * len(distinct):
        return None
    return replace(field, blank_words=tuple(words))
