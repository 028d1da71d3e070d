"""The call lists that a job has issued. What it takes to judge them outlasts --keep-runs."""

import json
from pathlib import Path

import polars as pl
from polars import col

from liftmark.flows.io.publish.ledger import OutputPaths
from liftmark.flows.io.publish.migration import migrated
from liftmark.transforms.common.errors import InputError

_FILE = "predictions.parquet"


def keep_list(layout: OutputPaths, folder: Path) -> None:
    """Before a run is removed. Reasons and carried columns, such as phone numbers, go with it."""
    if (folder / _FILE).exists() and folder.name in _issuing_runs(layout)["run_id"]:
        layout.lists.mkdir(exist_ok=True)
        _needed(folder).sink_parquet(staged := layout.scratch / _FILE)
        staged.replace(layout.lists / f"{folder.name}.parquet")


def issued_lists(layout: OutputPaths, only: str | None = None) -> pl.LazyFrame:
    """`id`, `as_of`, `score`, `group` and `value` of each date's last list, or `only` one."""
    runs, lists = _issuing_runs(layout, only), []
    for run_id, as_of in runs.select("run_id", "day").rows():
        folder, kept = layout.runs / run_id, layout.lists / f"{run_id}.parquet"
        # Format 1 kept no list of a run that it removed.
        if (folder / _FILE).exists() or kept.exists():
            rows = _needed(folder) if (folder / _FILE).exists() else _scan(kept)
            lists.append(rows.with_columns(as_of=pl.lit(as_of)))
    if not lists or (issued := pl.concat(lists)).select(col.id.count()).collect().item() == 0:
        raise InputError(f"{layout.root} has issued no call list with ids, so none can be judged.")
    return issued


def _issuing_runs(layout: OutputPaths, only: str | None = None) -> pl.DataFrame:
    runs = migrated("run", _scan(layout.history / "run.parquet").collect())
    runs = runs.filter(col.passed if only is None else col.run_id == only)
    dated = runs.with_columns(day=col.as_of.dt.date()).sort("day", "started_at")
    return dated.unique("day", keep="last", maintain_order=True)


def _needed(folder: Path) -> pl.LazyFrame:
    """A look back was no list."""
    rows = _scan(folder / _FILE)
    settings = json.loads(_scan(folder / "run.parquet").collect()["settings"].item())
    # Without these options, columns of those names are carried ones.
    has_value = rows.collect_schema().get("expected_profit") == pl.Float64
    return rows.filter(col.label.is_null()).select(
        "id",
        "score",
        group="group"
        if settings.get("control")
        else pl.when("above_threshold").then(pl.lit("contact")),
        value="value" if has_value else pl.lit(None, pl.Float64),
    )


def _scan(path: Path) -> pl.LazyFrame:
    return pl.scan_parquet(path, glob=False, hive_partitioning=False)
