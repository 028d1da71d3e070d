"""The earlier runs that a run's gates compare it with."""

from collections.abc import Callable
from functools import cache, cached_property
from operator import itemgetter
from typing import Any

import polars as pl

from liftmark.config.job import JobSettings
from liftmark.transforms.tables.declaration import Table


class EarlierRuns:
    """The runs that passed, since the last --new-baseline. They are read from history/, which
    holds no trial and outlasts --keep-runs.

    A back-filled run is set against the runs dated up to it, and other runs never against it.
    """

    def __init__(self, settings: JobSettings, history: Callable[[str], pl.DataFrame]) -> None:
        self._settings, self._history = settings, cache(history)

    def last(self, table: Table) -> pl.DataFrame | None:
        return self._first_with(table, self._line[::-1])

    def first(self, table: Table, key: str | None = None) -> pl.DataFrame | None:
        """With a key, of the unbroken row of runs that had it."""
        others = (n for n, run in enumerate(self._line, 1) if key and run["baseline_key"] != key)
        return self._first_with(table, self._line[max(others, default=0) :])

    @cached_property
    def back_filled(self) -> bool:
        """Only --as-of back-fills. Data that ends early may well be an export that was cut off."""
        as_of, dates = self._settings.as_of, [run["as_of"] for run in self._current]
        return bool(as_of and dates and as_of < dates[-1])

    @cached_property
    def _passed(self) -> list[dict[str, Any]]:
        if self._settings.new_baseline or self._settings.stands_alone:
            return []
        return [run for run in self._history("run").iter_rows(named=True) if run["passed"]]

    @property
    def _current(self) -> list[dict[str, Any]]:
        return [run for run in self._passed if not run["back_filled"]]

    @cached_property
    def _line(self) -> list[dict[str, Any]]:
        runs = self._current
        if self.back_filled:
            dated = sorted(self._passed, key=itemgetter("as_of"))
            runs = [run for run in dated if run["as_of"] <= self._settings.as_of]
        return runs[max((n for n, run in enumerate(runs) if run["new_baseline"]), default=0) :]

    def _first_with(self, table: Table, runs: list[dict[str, Any]]) -> pl.DataFrame | None:
        if not runs or (rows := self._history(table.name)).is_empty():
            return None
        wrote = set(rows["run_id"])
        run_id = next((run["run_id"] for run in runs if run["run_id"] in wrote), None)
        return rows.filter(run_id=run_id) if run_id else None
