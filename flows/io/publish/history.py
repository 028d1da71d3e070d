"""`history/`: the small tables of all runs, stacked."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path

import polars as pl

from liftmark.flows.io.publish.ledger import Manifest, OutputPaths, is_run
from liftmark.transforms.common.errors import InputError
from liftmark.transforms.common.time import TIME


def stacked(layout: OutputPaths, table: str, added: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """A table's history with more runs' rows. A run that is there already is not doubled."""
    new_ids = [rows["run_id"][0] for rows in added if rows.height]
    earlier = [rows.filter(~pl.col("run_id").is_in(new_ids)) for rows in _earlier(layout, table)]
    frames = [*earlier, *added]
    return pl.concat(frames, how="diagonal_relaxed") if frames else pl.DataFrame()


def rows_of_run(folder: Path, table: str) -> list[pl.DataFrame]:
    """A run's rows as history holds them; none if it did not write the table."""
    if not _file(folder, table).exists():
        return []
    started_at, passed = _read(_file(folder, "run")).select("started_at", "passed").row(0)
    return [_stamped(folder, table, started_at, passed)]


def stage_history(layout: OutputPaths, runs: Sequence[tuple[Manifest, Path]]) -> dict[Path, Path]:
    """Write the new history files aside, and say where each belongs."""

    def stage(table: str) -> Path:
        added = [
            _stamped(folder, table, datetime.fromisoformat(run.started_at), run.passed)
            for run, folder in runs
            if table in run.history_tables and _file(folder, table).exists()
        ]
        staged = layout.scratch / f"history-{table}.parquet"
        stacked(layout, table, added).write_parquet(staged, compression="snappy")
        return staged

    # `run` comes last, so every run that it lists is in the other tables.
    names = {table for run, _ in runs for table in run.history_tables}
    tables = sorted(names, key=lambda table: (table == "run", table))
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        staged = list(pool.map(stage, tables))
    return {path: _file(layout.history, table) for path, table in zip(staged, tables, strict=True)}


def _earlier(layout: OutputPaths, table: str) -> list[pl.DataFrame]:
    path = _file(layout.history, table)
    if not path.exists():
        return _rebuilt(layout, table)
    try:
        return [_read(path)]
    except pl.exceptions.PolarsError:
        raise InputError(
            f"{path} is damaged. Move it away, and the next run rebuilds it from runs/."
        ) from None


def _rebuilt(layout: OutputPaths, table: str) -> list[pl.DataFrame]:
    folders = (path.parent for path in layout.runs.glob(f"*/{table}.parquet"))
    real = (run for run in folders if is_run(run) and not _read(_file(run, "run"))["trial"][0])
    found = (rows for run in real for rows in rows_of_run(run, table))
    return sorted((rows for rows in found if rows.height), key=lambda rows: rows["started_at"][0])


def _stamped(folder: Path, table: str, started_at: datetime, passed: bool) -> pl.DataFrame:
    rows = _read(_file(folder, table))
    return rows.with_columns(started_at=pl.lit(started_at, TIME), passed=pl.lit(passed))


def _file(folder: Path, table: str) -> Path:
    return folder / f"{table}.parquet"


def _read(path: Path) -> pl.DataFrame:
    return pl.read_parquet(path, glob=False, hive_partitioning=False)
