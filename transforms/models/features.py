"""Features: how a column becomes numbers, and how those numbers are put back into words."""

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Literal

import numpy as np
import polars as pl
from pydantic import BaseModel, ConfigDict, Field

from liftmark.transforms.common.kernels import Array
from liftmark.transforms.common.text import WHOLE_DECIMAL, folded_cells
from liftmark.transforms.common.time import DAY_SECONDS, Timeline, day_number, days_since, in_days
from liftmark.transforms.models.placeholders import Limits, are_placeholders, find_limits
from liftmark.transforms.parsing import fields
from liftmark.transforms.parsing.durations import spelled_duration
from liftmark.transforms.parsing.kinds import FEW_LEVELS

Kind = Literal["number", "category", "duration", "time", "days_since"]
"""`days_since` is a time that is counted back from the row's own, `--time` or else `--as-of`."""

BLANK, OTHER, FIRST_LEVEL = 0, 1, 2
"""Category codes. `OTHER` stands for all that were rare or unseen in training."""
MOST_CODES = 256
FEWEST_LEVEL_ROWS = 10
"""What a category needs for a code, if there are more than `FEW_LEVELS`."""
_READ_AS: dict[Kind, fields.Kind] = {
    "number": "number",
    "category": "text",
    "duration": "duration",
    "time": "time",
    "days_since": "time",
}


class SavedPart(BaseModel):
    """A part of the saved format. Its fields are what is saved."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Reading(SavedPart):
    """How a column is read."""

    name: str
    kind: Kind
    blank_words: tuple[str, ...] = ()
    """Words that stand for a missing number or time in it, such as "unknown"."""
    convention: str | None = None
    """The decimal mark or date order of training, for a file whose values do not show theirs."""
    first_year: int | None = None
    """The first of the hundred years that two digits stand for."""
    as_of: datetime | None = Field(None, exclude=True)
    """In this run, the moment that `days_since` counts to, if the rows have no date."""

    @property
    def is_category(self) -> bool:
        return self.kind == "category"

    @property
    def is_date(self) -> bool:
        return _READ_AS[self.kind] == "time"

    @property
    def field(self) -> fields.Field:
        spelling = self.blank_words, self.convention, self.first_year
        return fields.Field(self.name, _READ_AS[self.kind], *spelling, self.kind == "number")

    def column(self, cells: pl.Series, rows: pl.DataFrame) -> pl.Series:
        """What `encode` takes: the cells, each with its row's time if it is counted to that."""
        if self.kind != "days_since":
            return cells
        now = pl.lit(self.as_of) if self.as_of else pl.col.time
        return rows.select(pl.struct(cell=cells, now=now)).to_series()


class Latest(SavedPart):
    """Where the dates of training end."""

    day: int
    later_share: float
    """The share of them that are later still."""


class Feature(Reading):
    """A column and what the training rows showed of it."""

    levels: list[str] = Field([], max_length=MOST_CODES - FIRST_LEVEL)
    """The categories that have a code of their own."""
    median: float | None = None
    limits: Limits | None = None
    latest: Latest | None = None
    days_moved: int = Field(0, exclude=True)
    """In this run, how much later the rows are than those of training."""
    is_of_format_1: bool = Field(False, exclude=True)
    """If so, placeholders count as values and categories match as they did then."""

    @property
    def title(self) -> str:
        """What rules and reasons call it."""
        return f"days since {self.name}" if self.kind == "days_since" else self.name

    @property
    def code_count(self) -> int:
        """How many codes a category has; 0 for a number or time."""
        return FIRST_LEVEL + len(self.levels) if self.is_category else 0

    def encode(self, column: pl.Series) -> Array:
        """Category codes, or else numbers with NaN for a blank."""
        if not self.is_category:
            return self.values(column).to_numpy()
        spellings = column.drop_nulls().unique()
        fold = _folded_in_format_1 if self.is_of_format_1 else folded_cells
        codes = fold(spellings).replace_strict(
            fold(pl.Series(self.levels, dtype=pl.String)),
            range(FIRST_LEVEL, self.code_count),
            default=OTHER,
            return_dtype=pl.UInt8,
        )
        known = column.replace_strict(spellings, codes, default=BLANK, return_dtype=pl.UInt8)
        return known.to_numpy()

    def values(self, column: pl.Series) -> pl.Series:
        """Categories as they are, and all else as numbers. Times count days from 1970."""
        if self.is_category:
            return column
        cells = _cells(column) if self.is_of_format_1 else self.without_placeholders(column)
        if self.kind == "days_since":
            return days_since(cells, column.struct["now"])
        if self.kind == "time":
            return in_days(cells.dt.offset_by(f"{-self.days_moved}d") if self.days_moved else cells)
        return cells.cast(pl.Float64) + 0.0  # Adding 0 turns -0 into 0.

    def placeholders(self, column: pl.Series) -> Array:
        """Which of a column's cells stand for no value."""
        if not self.limits:
            return np.zeros(len(column), bool)
        return are_placeholders(_as_written(self, column), self.limits, self.is_date)

    def without_placeholders(self, column: pl.Series) -> pl.Series:
        found = self.placeholders(column)
        return _cells(column).set(pl.Series(found), None) if found.any() else _cells(column)

    def placeholder_counts(self, column: pl.Series) -> Counter[str]:
        if not (found := self.placeholders(column)).any():
            return Counter()
        cells = _cells(column).filter(found)
        shown = cells.dt.to_string("%Y-%m-%d") if self.is_date else self.shown(cells.to_numpy())
        return Counter(dict(shown.rename("cell").value_counts().rows()))

    def code_names(self, codes: Iterable[int]) -> list[str]:
        names = ["(blank)", "(other)", *self.levels]
        return [names[code] for code in sorted(codes, key=lambda code: (code < FIRST_LEVEL, code))]

    def shown(self, numbers: Sequence[float | None] | Array) -> pl.Series:
        """Encoded numbers or times as people write them."""
        known = pl.Series(numbers, dtype=pl.Float64).fill_nan(None)
        if self.kind == "duration":
            return known.map_elements(spelled_duration, pl.String)
        if self.kind != "time":
            return known.cast(pl.String).str.strip_suffix(".0")
        times = pl.from_epoch(((known + self.days_moved) * DAY_SECONDS).round().cast(pl.Int64), "s")
        return times.dt.to_string("%Y-%m-%d %H:%M:%S").str.strip_suffix(" 00:00:00")


def learn_feature(reading: Reading, column: pl.Series) -> Feature:
    if reading.is_category:
        return Feature(**dict(reading), levels=_levels(column))
    limits = find_limits(_as_written(reading, column), reading.is_date)
    feature = Feature(**dict(reading), limits=limits)
    learned: dict[str, object] = {"median": feature.values(column).quantile(0.5, "lower")}
    if reading.is_date and len(dates := feature.without_placeholders(column).drop_nulls()):
        learned["first_year"] = reading.first_year or dates.dt.year().sort()[len(dates) // 2] - 49
        if reading.kind == "time" and (latest := Timeline.of([dates]).latest):
            later = (dates > latest).sum() / len(dates)
            learned["latest"] = Latest(day=day_number(latest), later_share=float(later))
    return feature.model_copy(update=learned)


def encode_all(features: Sequence[Feature], columns: Sequence[pl.Series]) -> Array:
    """The matrix that models see: a row for each feature, a column for each customer."""
    values = np.empty((len(features), len(columns[0])))
    for row, feature, column in zip(values, features, columns, strict=True):
        row[:] = feature.encode(column)
    return values


def _cells(column: pl.Series) -> pl.Series:
    return column.struct["cell"] if column.dtype == pl.Struct else column


def _as_written(reading: Reading, column: pl.Series) -> Array:
    """The numbers that a placeholder is told by. Dates and durations count days."""
    if reading.is_date:
        return in_days(_cells(column)).to_numpy()
    numbers = column.cast(pl.Float64).to_numpy()
    return numbers / DAY_SECONDS if reading.kind == "duration" else numbers


def _folded_in_format_1(spellings: pl.Series) -> pl.Series:
    plain = spellings.str.normalize("NFKC").str.strip_chars().str.to_lowercase()
    return plain.str.replace(WHOLE_DECIMAL, "${1}")


def _levels(values: pl.Series) -> list[str]:
    """The categories worth a code, each under its commonest spelling."""
    spellings = values.drop_nulls().rename("spelling").value_counts(name="rows")
    levels = (
        spellings.with_columns(key=folded_cells(spellings["spelling"]))
        .sort("rows", "spelling", descending=[True, False])
        .group_by("key")
        .agg(pl.first("spelling"), pl.sum("rows"))
    )
    if levels.height > FEW_LEVELS:
        common = levels.filter(pl.col("rows") >= FEWEST_LEVEL_ROWS)
        levels = common.sort("rows", "key", descending=[True, False]).head(MOST_CODES - FIRST_LEVEL)
    return levels.sort("key")["spelling"].str.strip_chars().to_list()
