"""Features: how a column becomes numbers, and how those numbers are put back into words."""

from collections.abc import Iterable, Sequence
from typing import Literal

import numpy as np
import polars as pl
from pydantic import BaseModel, ConfigDict, Field

from liftmark.transforms.common.kernels import Array
from liftmark.transforms.common.text import WHOLE_DECIMAL

Kind = Literal["number", "category", "time", "days_since"]
"""`days_since` is a time that is counted back from the row's own, that of `--time`."""

BLANK, OTHER, FIRST_LEVEL = 0, 1, 2
"""Category codes. `OTHER` stands for all that were rare or unseen in training."""
MOST_CODES = 256
FEW_LEVELS = 32
"""Up to this many categories, each has a code however rare it is."""
FEWEST_LEVEL_ROWS = 10
DAY_SECONDS = 86_400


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


class Feature(Reading):
    """A column and what the training rows showed of it."""

    levels: list[str] = Field([], max_length=MOST_CODES - FIRST_LEVEL)
    """The categories that have a code of their own."""
    median: float | None = None

    @property
    def is_category(self) -> bool:
        return self.kind == "category"

    @property
    def title(self) -> str:
        """What rules and reasons call it."""
        return f"days since {self.name}" if self.kind == "days_since" else self.name

    @property
    def code_count(self) -> int:
        """How many codes a category has; 0 for a number or time."""
        return FIRST_LEVEL + len(self.levels) if self.is_category else 0

    def encode(self, values: pl.Series) -> Array:
        """Category codes, or else numbers with NaN for a blank. Times count days from 1970."""
        if not self.is_category:
            return _numbers(values).to_numpy()
        spellings = values.drop_nulls().unique()
        codes = _folded(spellings).replace_strict(
            _folded(pl.Series(self.levels, dtype=pl.String)),
            range(FIRST_LEVEL, self.code_count),
            default=OTHER,
            return_dtype=pl.UInt8,
        )
        known = values.replace_strict(spellings, codes, default=BLANK, return_dtype=pl.UInt8)
        return known.to_numpy()

    def code_names(self, codes: Iterable[int]) -> list[str]:
        names = ["(blank)", "(other)", *self.levels]
        return [names[code] for code in sorted(codes, key=lambda code: (code < FIRST_LEVEL, code))]

    def shown(self, numbers: Sequence[float | None] | Array) -> pl.Series:
        """Encoded numbers or times as people write them."""
        known = pl.Series(numbers, dtype=pl.Float64).fill_nan(None)
        if self.kind != "time":
            return known.cast(pl.String).str.strip_suffix(".0")
        times = pl.from_epoch((known * DAY_SECONDS).round().cast(pl.Int64), "s")
        return times.dt.to_string("%Y-%m-%d %H:%M:%S").str.strip_suffix(" 00:00:00")


def days_since(times: pl.Series, now: pl.Series) -> pl.Series:
    return (_numbers(now) - _numbers(times)).round(2)


def learn_feature(reading: Reading, values: pl.Series) -> Feature:
    if reading.kind == "category":
        return Feature(**dict(reading), levels=_levels(values))
    return Feature(**dict(reading), median=_numbers(values).quantile(0.5, interpolation="lower"))


def encode_all(features: Sequence[Feature], columns: Sequence[pl.Series]) -> Array:
    """The matrix that models see: a row for each feature, a column for each customer."""
    values = np.empty((len(features), len(columns[0])))
    for row, feature, column in zip(values, features, columns, strict=True):
        row[:] = feature.encode(column)
    return values


def _numbers(values: pl.Series) -> pl.Series:
    if values.dtype.is_temporal():
        return pl.Series(values.dt.epoch("s").to_numpy() / DAY_SECONDS, nan_to_null=True)
    return values.cast(pl.Float64) + 0.0  # Adding 0 turns -0 into 0.


def _folded(spellings: pl.Series) -> pl.Series:
    """Case, outer spaces, Unicode's forms of a letter and a trailing .0 make no new category."""
    plain = spellings.str.normalize("NFKC").str.strip_chars().str.to_lowercase()
    return plain.str.replace(WHOLE_DECIMAL, "${1}")


def _levels(values: pl.Series) -> list[str]:
    """The categories worth a code, each under its commonest spelling."""
    spellings = values.drop_nulls().rename("spelling").value_counts(name="rows")
    levels = (
        spellings.with_columns(key=_folded(spellings["spelling"]))
        .sort("rows", "spelling", descending=[True, False])
        .group_by("key")
        .agg(pl.first("spelling"), pl.sum("rows"))
    )
    if levels.height > FEW_LEVELS:
        common = levels.filter(pl.col("rows") >= FEWEST_LEVEL_ROWS)
        levels = common.sort("rows", "key", descending=[True, False]).head(MOST_CODES - FIRST_LEVEL)
    return levels.sort("key")["spelling"].str.strip_chars().to_list()
