"""A job's output folder, as a run uses it."""

import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

import polars as pl

from liftmark.flows.io.publish.history import is_lost, rows_of_run, stacked
from liftmark.flows.io.publish.ledger import Ledger, Manifest, OutputPaths, files_in, is_run
from liftmark.flows.io.publish.migration import FIRST_FORMAT_HISTORY
from liftmark.flows.io.publish.ownership import claim, taking_turns
from liftmark.flows.io.publish.publishing import prune, publish, recover
from liftmark.transforms.common.errors import InputError, counted, listing
from liftmark.transforms.common.findings import Finding
from liftmark.transforms.tables.declaration import Table

# polars and DuckDB raise errors of their own, which keep only the system's words. If it is a
# parquet header that does not fit, polars has only the last of these.
NO_ROOM = re.compile(
    "No space left on device|Disk quota exceeded|File too large|not enough space on the disk"
    "|Invalid thrift: transport error"
)


class Output:
    def __init__(self, layout: OutputPaths, ledger: Ledger) -> None:
        self._layout, self._ledger = layout, ledger
        self.warehouse = layout.warehouse
        """Private, and kept from run to run."""
        self.scratch = layout.scratch / "work"
        """Private, and removed after the run, or by the next one if it is killed."""
        self.warehouse.mkdir(exist_ok=True)
        self.scratch.mkdir(exist_ok=True)

    def history(self, table: str) -> pl.DataFrame:
        """A table over the earlier runs, with `started_at`, `passed` and `as_of`."""
        return stacked(self._layout, table)

    def history_findings(self, tables: Iterable[Table]) -> list[Finding]:
        """What history/ has lost of these tables, and runs/ cannot give back."""
        layout, names = self._layout, [table.name for table in tables if table.in_history]
        if self._ledger.format_version == 1:
            names = [name for name in names if name in FIRST_FORMAT_HISTORY]
        if not (lost := [name for name in names if is_lost(layout, name)]):
            return []
        kept = sum(map(is_run, layout.runs.iterdir()))
        if (removed := max(self._ledger.run_count, self.history("run").height) - kept) <= 0:
            return []
        message = (
            f"history/ had no {listing(lost)}. It is rebuilt from runs/, without the "
            f"{counted(removed, 'run')} no longer there. Only a backup has those."
        )
        return [Finding("history_lost", "warning", message)]

    def draft(self, run_id: str) -> Path:
        """An empty folder for a run's files, which nobody sees until it is published."""
        draft = self._layout.scratch / "drafts" / run_id
        draft.mkdir(parents=True)
        return draft

    def history_with(self, draft: Path, table: str, *, alone: bool = False) -> pl.DataFrame:
        """A table over the earlier runs and this one, or of this one alone."""
        own = rows_of_run(draft, table)
        if alone:
            return own[0] if own else pl.DataFrame()
        return stacked(self._layout, table, own)

    def publish(
        self,
        draft: Path,
        tables: Iterable[Table],
        *,
        started_at: datetime,
        passed: bool,
        trial: bool,
        keep_runs: int | None,
    ) -> Path:
        """Move a draft to runs/, and show it in `history/` and, if it passed, in `latest/`."""
        in_history = [table.name for table in tables if table.in_history]
        run = Manifest(draft.name, files_in(draft), started_at.isoformat(), passed, in_history)
        folder = publish(self._layout, self._ledger, run, draft, trial=trial)
        if keep_runs and not trial:
            prune(self._layout, self._ledger, keep_runs)
        return folder


@contextmanager
def open_output(folder: Path, job: str, name: str) -> Iterator[Output]:
    """Wait for the folder, finish what a killed run left, and leave nothing unfinished behind."""
    layout = OutputPaths(folder)
    with _explaining_full_disk(folder), taking_turns(layout), _emptied(layout.scratch):
        ledger = claim(layout, job, name)
        recover(layout, ledger)
        yield Output(layout, ledger)


def latest_run(folder: Path) -> Path:
    """One run's folder, given an output folder, its `latest/` or that run's folder itself."""
    root = folder.parent if folder.name == "latest" else folder
    layout = OutputPaths(root)
    if run := layout.pointed_run():
        return run
    if is_run(layout.latest):
        return layout.latest.resolve()
    if is_run(folder):
        return folder
    if not folder.exists() and not layout.runs.is_dir():
        raise InputError(f"There is no folder {folder}.")
    raise InputError(f"{folder} holds no Liftmark run that passed.")


@contextmanager
def _emptied(folder: Path) -> Iterator[None]:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(exist_ok=True)
    try:
        yield
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def _explaining_full_disk(folder: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        if not NO_ROOM.search(str(error)):
            raise
        raise InputError(
            f"The disk is full, and the reports in {folder} are as they were. "
            "Free some space, keep fewer runs with --keep-runs, or choose another --out."
        ) from None
