"""The conditions of `--where`."""

import operator
import re
from collections.abc import Iterator
from typing import Literal, NamedTuple, Self

import polars as pl

from liftmark.transforms.common.errors import InputError, listing
from liftmark.transforms.common.findings import Finding
from liftmark.transforms.parsing.numbers import parse_numbers
from liftmark.transforms.parsing.times import time_readings

ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_FORM = re.compile(r"\s*(.+?)\s*(<=|>=|!=|==?|<|>)\s*(.*?)\s*", re.DOTALL)
_QUOTED = re.compile(r"'[^']*'|\"[^\"]*\"")
_NOT_A_BAR = re.compile(r"\s*[,;]\s*| or | and ")
MOST_SEEN = 1000


class Condition(NamedTuple):
    column: str
    sign: str
    kind: Literal["text", "number", "time"]
    """How the column is read to be compared."""
    values: pl.Series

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
        if sign not in ORDERINGS:
            return cls(column, sign, "text", _comparable(values))
        if len(values) == 1:
            if not (numbers := parse_numbers(values)).has_nulls():
                return cls(column, sign, "number", numbers)
            times = time_readings(values)
            if not (times.merged.has_nulls() or times.ambiguous.any()):
                return cls(column, sign, "time", times.merged)
        raise InputError(f"--where '{text}': {sign} needs one number, or a date as YYYY-MM-DD.")

    def holds(self, cells: pl.Series) -> pl.Series:
        """A blank equals only the empty value, and is neither less nor greater than any."""
        if self.sign in ORDERINGS:
            ordered: pl.Series = ORDERINGS[self.sign](cells, self.values)
            return ordered.fill_null(False)
        is_among = _comparable(cells.fill_null("")).is_in(self.values.to_list())
        return ~is_among if self.sign == "!=" else is_among


class Sighting:
    """Which of a condition's values the rows have, since a mistyped one would pass in silence."""

    def __init__(self, condition: Condition) -> None:
        self._condition = condition
        self._unmatched = set(condition.values) - {""}
        self._seen: set[str] = set()

    def add(self, cells: pl.Series) -> None:
        if self._unmatched:
            distinct = cells.drop_nulls().unique()
            comparable = _comparable(distinct)
            self._unmatched -= set(comparable.filter(comparable.is_in(list(self._unmatched))))
            self._seen = set(sorted({*self._seen, *distinct.bottom_k(MOST_SEEN)})[:MOST_SEEN])

    def findings(self) -> Iterator[Finding]:
        if not self._unmatched:
            return
        message = (
            f"--where: no row's '{self._condition.column}' is {listing(sorted(self._unmatched))}. "
            f"It has {listing(sorted(self._seen)) or 'only blanks'}."
        )
        seen = set(_comparable(pl.Series(list(self._seen), dtype=pl.String)))
        if any(seen.issuperset(_NOT_A_BAR.split(value)) for value in self._unmatched):
            raise InputError(f"{message} Put | between values.")
        yield Finding("unmatched_value", "warning", message)


def _comparable(cells: pl.Series) -> pl.Series:
    """Neither case nor the zeros that end a decimal tell values apart."""
    return cells.str.to_lowercase().str.replace(r"^(-?[0-9]+)(?:\.0*|(\.[0-9]*[1-9])0+)$", "$1$2")
