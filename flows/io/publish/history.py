"""`history/`: the small tables of all runs, stacked. Each file has a private spare copy."""

import shutil
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from liftmark.flows.io.publish.ledger import Manifest, OutputPaths, is_run
from liftmark.flows.io.publish.migration import FIRST_FORMAT_HISTORY, migrated
from liftmark.transforms.common.errors import InputError
from liftmark.transforms.common.shards import Shards

STAMP = ("started_at", "passed", "as_of")


def stacked(layout: OutputPaths, table: str, added: Sequence[pl.DataFrame] = ()) -> pl.DataFrame:
    """A table's history with more runs' rows. A run that is there already is not doubled."""
    new_ids = [rows["run_id"][0] for rows in added if rows.height]
    earlier = [rows.filter(~pl.col("run_id").is_in(new_ids)) for rows in _earlier(layout, table)]
    frames = [*earlier, *added]
    return pl.concat(frames, how="diagonal_relaxed") if frames else pl.DataFrame()


def rows_of_run(folder: Path, table: str) -> list[pl.DataFrame]:
    """A run's rows as history holds them; none if it did not write the table."""
    if not _file(folder, table).exists():
        return []
    run = migrated("run", _read(_file(folder, "run")))
    if table == "run":
        return [run]
    return [_read(_file(folder, table)).with_columns(pl.lit(run[name]).first() for name in STAMP)]


def is_lost(layout: OutputPaths, table: str) -> bool:
    """Whether earlier runs wrote a table whose history has to be rebuilt from runs/."""
    return not _stored(layout, table) and bool(_rebuilt(layout, table))


def stage_history(layout: OutputPaths, runs: Sequence[tuple[Manifest, Path]]) -> dict[Path, Path]:
    """Write the new history files aside, and say where each belongs."""

    def stage(table: str) -> dict[Path, Path]:
        folders = (folder for run, folder in runs if table in run.history_tables)
        added = [rows for folder in folders for rows in rows_of_run(folder, table)]
        staged, spare = (layout.scratch / f"{kind}-{table}" for kind in ("history", "spare"))
        stacked(layout, table, added).write_parquet(staged, compression="snappy")
        shutil.copyfile(staged, spare)
        return {spare: _file(layout.spare_history, table), staged: _file(layout.history, table)}

    # A file with no spare is of the first format, and a spare with no file stands for a lost one.
    known = {*FIRST_FORMAT_HISTORY, *(path.stem for path in layout.spare_history.glob("*.parquet"))}
    names = {table for table in known if len(_stored(layout, table)) == 1}
    names.update(table for run, _ in runs for table in run.history_tables)
    # `run` comes last, so every run that it lists is in the other tables.
    tables = sorted(names, key=lambda table: (table == "run", table))
    return dict(move for moves in Shards().map_here(stage, tables) for move in moves.items())


def _stored(layout: OutputPaths, table: str) -> list[Path]:
    paths = (_file(folder, table) for folder in (layout.history, layout.spare_history))
    return [path for path in paths if path.exists()]


def _earlier(layout: OutputPaths, table: str) -> list[pl.DataFrame]:
    if not (paths := _stored(layout, table)):
        return _rebuilt(layout, table)
    try:
        return [migrated(table, _read(paths[0]))]
    except pl.exceptions.PolarsError:
        raise InputError(
            f"{paths[0]} is damaged. Move it away, and the next run restores it."
        ) from None


def _rebuilt(layout: OutputPaths, table: str) -> list[pl.DataFrame]:
    folders = (path.parent for path in layout.runs.glob(f"*/{table}.parquet"))
    real = (run for run in folders if is_run(run) and not _read(_file(run, "run"))["trial"][0])
    found = (rows for run in real for rows in rows_of_run(run, table))
    return sorted((rows for rows in found if rows.height), key=lambda rows: rows["started_at"][0])


def _file(folder: Path, table: str) -> Path:
    return folder / f"{table}.parquet"


def _read(path: Path) -> pl.DataFrame:
    return pl.read_parquet(path, glob=False, hive_partitioning=False)
