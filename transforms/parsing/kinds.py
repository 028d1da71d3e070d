"""Telling what a column of text holds."""

from collections.abc import Iterable
from dataclasses import replace

import polars as pl

from liftmark.transforms.common.text import holds_only, is_missing_word
from liftmark.transforms.parsing.centuries import first_year
from liftmark.transforms.parsing.conventions import DATE_ORDER, DECIMAL_MARK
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
_TWO_WAYS = r"[1-9][0-9]{0,2}[.,][0-9]{3}(?:[^0-9]|$)|(?:^| )[0-9]{1,2}[-/ ][0-9]{1,2}[-/ ][0-9]"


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


def holds_whole_numbers(batches: Iterable[pl.Series]) -> bool:
    """Whether an Int64 gives each cell back as it was written."""
    return holds_only(batches, r"^(?:0|-?[1-9][0-9]{0,17})$")


def needs_convention(batches: Iterable[pl.Series]) -> bool:
    """Whether a column is all numbers, or all dates, and some of them can be read in two ways."""
    fitting, ambiguous = {DECIMAL_MARK, DATE_ORDER}, set()
    for cells in batches:
        for sample in (cells.head(100), cells.filter(cells.str.contains(_TWO_WAYS)).unique()):
            sample = sample.filter(~is_missing_word(sample))
            readings = {one: one.read(sample) for one in fitting if len(sample)}
            fitting -= {one for one, read in readings.items() if read.merged.has_nulls()}
            ambiguous |= {one for one, read in readings.items() if read.ambiguous.any()}
            if not fitting:
                return False
    return bool(fitting & ambiguous)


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
