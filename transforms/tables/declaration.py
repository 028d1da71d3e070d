"""What declaring a table gives: validation, column order, the dictionary and the docs page."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from math import isfinite
from typing import Self

import polars as pl

from liftmark.transforms.common.time import TIME

TEXT = pl.String()
WHOLE = pl.Int64()
NUMBER = pl.Float64()
FLAG = pl.Boolean()
DATE = pl.Date()
MOST_ENUM_VALUES = 1_000

TYPE_NAMES: dict[pl.DataType, str] = {
    TEXT: "String",
    WHOLE: "Int64",
    NUMBER: "Float64",
    FLAG: "Boolean",
    TIME: "Timestamp",
    DATE: "Date",
}


@dataclass(frozen=True)
class Column:
    dtype: pl.DataType
    description: str
    nullable: bool = False

    def conformed(self, values: pl.Series, keep_enums: bool) -> pl.Series:
        if not (keep_enums and self.dtype == TEXT and _is_short_enum(values.dtype)):
            values = values.cast(self.dtype)
        if self.dtype == NUMBER and not isfinite(values.sum()):  # The quickest test of all values.
            values = values.set(~values.is_finite().fill_null(True), None)
        return values


def _is_short_enum(dtype: pl.DataType) -> bool:
    return isinstance(dtype, pl.Enum) and len(dtype.categories) <= MOST_ENUM_VALUES


RUN_ID = Column(TEXT, "The run that wrote this row.")


@dataclass(frozen=True)
class Table:
    name: str
    grain: str
    """What one row stands for, to follow the words "One row per"."""
    key: tuple[str, ...]
    columns: Mapping[str, Column] = field(repr=False, hash=False)
    in_history: bool = False
    """Small enough to be stacked over all runs in `history/`."""
    optional: bool = True
    """Whether `--tables` and `--skip-tables` may leave it out."""

    @property
    def schema(self) -> pl.Schema:
        return pl.Schema({name: column.dtype for name, column in self.columns.items()})

    def with_columns(self, extra: Mapping[str, Column]) -> Self:
        """The same table with columns that the user asked to carry along."""
        return replace(self, columns={**self.columns, **extra})

    def conform(self, frame: pl.DataFrame, *, keep_enums: bool = False) -> pl.DataFrame:
        """Order and type the columns. A frame that breaks the declaration is a bug."""
        conformed = []
        for name, column in self.columns.items():
            values = column.conformed(frame.to_series(frame.get_column_index(name)), keep_enums)
            if not column.nullable and values.has_nulls():
                raise ValueError(f"{self.name}.{name} holds a missing or infinite value")
            conformed.append(values)
        return pl.DataFrame(conformed)

    def dictionary(self) -> pl.DataFrame:
        return pl.DataFrame(
            {
                "table": self.name,
                "grain": self.grain,
                "column": name,
                "type": TYPE_NAMES[column.dtype],
                "is_key": name in self.key,
                "nullable": column.nullable,
                "description": column.description,
            }
            for name, column in {**self.columns, "run_id": RUN_ID}.items()
        )
