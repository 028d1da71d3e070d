"""The conditions of `--where`. A value is read as a cell of its column would be."""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import Literal, NamedTuple, Self

import polars as pl

from liftmark.transforms.common.errors import InputError, listing
from liftmark.transforms.common.findings import Finding
from liftmark.transforms.common.text import folded, folded_cells
from liftmark.transforms.parsing.conventions import DATE_ORDER, DECIMAL_MARK, Convention

ORDERINGS = ("<", "<=", ">", ">=")
_FORM = re.compile(r"\s*(.+?)\s*(<=|>=|!=|==?|<|>)\s*(.*?)\s*", re.DOTALL)
_QUOTED = re.compile(r"'[^']*'|\"[^\"]*\"")
_NOT_A_BAR = re.compile(r"\s*[,;]\s*| or | and ")
_CODE = r"^0[0-9]+$|^[0-9]{16,}$|^[0-9]+[Ee][0-9]+$"
"""These look like numbers, but equal only themselves."""


class Condition(NamedTuple):
    text: str
    column: str
    sign: str
    values: pl.Series
    convention: Convention | None
    """That of numbers or of dates, if the values are those."""

    @classmethod
    def parse(cls, text: str) -> Self:
        if not (parts := _FORM.fullmatch(text)):
            raise InputError(
                f"--where '{text}' is no condition. Write a column, one of = != < <= > >=, and a "
                "value, as in 'tenure>=3' or 'region=East|West'."
            )
        column, sign, value = parts.groups()
        if sign == "<" and value.startswith(">"):
            raise InputError(f"--where '{text}': write != for <>.")
        if any(
            re.search("[<>=]", v) and not _QUOTED.fullmatch(v.strip()) for v in value.split("|")
        ):
            raise InputError(
                f"--where '{text}' has a second comparison. Give each condition a --where of its "
                "own, and put a value that holds <, > or = in quotes."
            )
        values = pl.Series([one.strip().strip("'\"") for one in value.split("|")])
        fitting = (one for one in (DECIMAL_MARK, DATE_ORDER) if one.read(values).merged.count())
        convention = next(fitting, None)
        if sign in ORDERINGS and not (convention and len(values) == 1):
            raise InputError(f"--where '{text}': {sign} needs one number, or a date as YYYY-MM-DD.")
        return cls(text, column, sign.replace("==", "="), values, convention)

    @property
    def kind(self) -> Literal["text", "number", "time"]:
        """How the column is read to be compared."""
        if self.sign not in ORDERINGS:
            return "text"
        return "number" if self.convention is DECIMAL_MARK else "time"

    def bound(self, choice: str | None) -> pl.Series:
        """What cells are ordered against, given the column's decimal mark or date order."""
        assert self.convention
        is_open = choice not in self.convention.choices and not re.fullmatch(
            r"[^,/]*\.[^,/]*", self.values[0]
        )
        if is_open and self.convention.read(self.values).ambiguous.any():
            raise InputError(
                f"--where '{self.text}' is ambiguous: it could have {self.convention.doubt}. "
                f"Pass {self.convention.options}."
            )
        return _read(self.values, self.convention, choice)

    def comparable(self, cells: pl.Series, choice: str | None) -> pl.Series:
        """One text for all spellings of a value, such as 1.5 and 1,50. A blank is empty."""
        distinct = cells.drop_nulls().unique()
        keys = folded_cells(distinct)
        if self.convention:
            meant = _read(distinct, self.convention, choice).cast(pl.String).fill_null(keys)
            keys = keys.zip_with(distinct.str.contains(_CODE), meant)
        return cells.replace_strict(distinct, keys, default="", return_dtype=pl.String)

    def unmatched(self, values: Collection[str], seen: Sequence[str]) -> Iterator[Finding]:
        """Of values that no row has, since a mistyped one would pass in silence."""
        if missed := sorted(set(map(folded, values)) - {""}):
            message = (
                f"--where: no row's '{self.column}' is {listing(missed)}. "
                f"It has {listing(seen) or 'only blanks'}."
            )
            if any(set(_NOT_A_BAR.split(value)) <= set(map(folded, seen)) for value in missed):
                raise InputError(f"{message} Put | between values.")
            yield Finding("unmatched_value", "warning", message)


def _read(cells: pl.Series, convention: Convention, choice: str | None) -> pl.Series:
    readings = convention.read(cells)
    if choice not in convention.choices:
        return readings.merged
    return readings[convention.choices.index(choice)].fill_null(readings.merged)
