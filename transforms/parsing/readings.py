"""Values that two conventions read differently, such as 1,234 and 01/02/2024."""

from typing import Literal, NamedTuple

import polars as pl

Choice = Literal[0, 1]


class Readings(NamedTuple):
    """The same cells under each of two conventions, with null where one cannot read a cell."""

    first: pl.Series
    second: pl.Series

    @property
    def ambiguous(self) -> pl.Series:
        return (self.first != self.second).fill_null(False)

    @property
    def merged(self) -> pl.Series:
        """Each cell under whichever convention reads it, the first if both do."""
        return self.first.fill_null(self.second) if self.first.has_nulls() else self.first

    @property
    def evidence(self) -> set[Choice]:
        """The conventions that some cell needs, because the other cannot read it."""
        choices: tuple[Choice, Choice] = (0, 1)
        return {
            choice
            for choice in choices
            if (self[choice].is_not_null() & self[1 - choice].is_null()).any()
        }
