"""A run's tables, as a report reads them."""

import json
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import polars as pl

from liftmark.transforms.report.content import Row

History = Callable[[str], pl.DataFrame]
"""Gives a table over all runs, with `started_at` and `passed`."""


class RunTables:
    """A table that was not written reads as one with no rows."""

    def __init__(self, scans: Mapping[str, pl.LazyFrame]) -> None:
        self.scans = scans
        self._small: dict[str, list[Row]] = {}

    def __contains__(self, table: str) -> bool:
        return table in self.scans

    def query(self, table: str, narrow: Callable[[pl.LazyFrame], pl.LazyFrame]) -> list[Row]:
        """The rows that `narrow` leaves of a table that can be large."""
        return narrow(self.scans[table]).collect().to_dicts() if table in self else []

    def rows(self, table: str, /, **equal_to: object) -> list[Row]:
        """Rows of a small table, which is read once."""
        if table not in self._small:
            self._small[table] = self.query(table, lambda whole: whole)
        return [row for row in self._small[table] if equal_to.items() <= row.items()]

    def row(self, table: str, **equal_to: object) -> Row | None:
        return next(iter(self.rows(table, **equal_to)), None)

    def count(self, table: str, *conditions: pl.Expr) -> int:
        counts = self.query(
            table, lambda whole: whole.filter(*conditions or [True]).select(pl.len())
        )
        return sum(row["len"] for row in counts)

    @cached_property
    def run(self) -> Row:
        return self.rows("run")[0]

    @cached_property
    def given(self) -> dict[str, Any]:
        """The job's settings."""
        return dict(json.loads(self.run["settings"]))

    @cached_property
    def settings(self) -> dict[str, Any]:
        """The job's settings, with what the run inferred in place of those not given."""
        return {**self.given, **json.loads(self.run["decisions"])}
