"""One run of a job, as its steps see it."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial, wraps
from pathlib import Path
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

import polars as pl

from liftmark.config.job import JobSettings
from liftmark.flows.io.publish.parquet import write_table
from liftmark.flows.io.warehouse.dataset import Dataset
from liftmark.flows.io.warehouse.warehouse import MAIN_ROLES, Warehouse
from liftmark.flows.runtime.earlier_runs import EarlierRuns
from liftmark.flows.runtime.tracker import Tracker
from liftmark.transforms.common.findings import Finding
from liftmark.transforms.common.shards import Shards
from liftmark.transforms.tables.declaration import Table

ID_SETTINGS = ("id", "user", "item")
SettingsType = TypeVar("SettingsType", bound=JobSettings, covariant=True)
AnyRun = TypeVar("AnyRun", bound="Run[Any]")
Arguments = ParamSpec("Arguments")
Outcome = TypeVar("Outcome")


@dataclass
class Run(Generic[SettingsType]):
    settings: SettingsType
    run_id: str
    started_at: datetime
    folder: Path
    """Where the run's files are written until it is published."""
    earlier: EarlierRuns
    warehouse: Warehouse
    shards: Shards
    tracker: Tracker
    findings: list[Finding] = field(default_factory=list)
    decisions: dict[str, Any] = field(default_factory=dict)
    """What was inferred in place of a setting, for the `run` table."""
    timings: dict[str, float] = field(default_factory=dict)
    written: dict[str, Table] = field(default_factory=dict)
    latest_time: datetime | None = None
    """That of the sources, if they have a time."""
    baseline_key: str | None = None
    """What the figures rest on, such as saved models. Set it before asking for the `anchor`."""

    @property
    def as_of(self) -> datetime:
        """What the run's figures are dated. The clock only labels them, and enters no feature."""
        return self.settings.as_of or self.latest_time or self.started_at

    @property
    def passed(self) -> bool:
        return all(finding.severity != "error" for finding in self.findings)

    def load(self, sources: Sequence[str], role: str = "sources") -> Dataset:
        """Load what the setting named `role` points at, as a step of its own."""
        load = partial(self.warehouse.load, sources, role)
        if self.settings.query and role in MAIN_ROLES:
            ids = [name for one in ID_SETTINGS if (name := getattr(self.settings, one, None))]
            load = partial(self.warehouse.load_query, sources, role, self.settings, ids)
        return self.do(f"Load {role}", load)

    def wants(self, table: Table) -> bool:
        only, skipped = self.settings.tables, self.settings.skip_tables
        chosen = table.name not in skipped and (not only or table.name in only)
        return chosen or not table.optional

    def write(self, table: Table, rows: pl.DataFrame | Iterable[pl.DataFrame]) -> None:
        """Write a table if it is wanted. Pieces are streamed, and never made if it is not."""
        if self.wants(table):
            write_table(table, rows, self.folder, self.run_id)
            self.written[table.name] = table

    def previous(self, table: Table) -> pl.DataFrame | None:
        """A small table of the job's last run that passed."""
        return self.earlier.last(table)

    def anchor(self, table: Table) -> pl.DataFrame | None:
        """That of the first run that passed since --new-baseline or a change of `baseline_key`."""
        return self.earlier.first(table, self.baseline_key)

    def do(self, title: str, work: Callable[[], Outcome]) -> Outcome:
        started = time.perf_counter()
        outcome = self.tracker.step(title, work)
        self.timings[title] = round(self.timings.get(title, 0) + time.perf_counter() - started, 4)
        return outcome


def step(
    title: str,
) -> Callable[
    [Callable[Concatenate[AnyRun, Arguments], Outcome]],
    Callable[Concatenate[AnyRun, Arguments], Outcome],
]:
    """Make a function a step: timed, shown in the terminal, and a task when Prefect is there."""

    def decorate(
        function: Callable[Concatenate[AnyRun, Arguments], Outcome],
    ) -> Callable[Concatenate[AnyRun, Arguments], Outcome]:
        @wraps(function)
        def stepped(run: AnyRun, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Outcome:
            return run.do(title, lambda: function(run, *args, **kwargs))

        return stepped

    return decorate
