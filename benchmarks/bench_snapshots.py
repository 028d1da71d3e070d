"""The whole `snapshots` command."""

import os
import shutil
import sys
from datetime import datetime
from pathlib import Path

import numpy as np
import polars as pl
from polars.testing import assert_frame_equal

from benchmarks.harness import LIFTMARK, Bench, Timing, show, time_command

SCRIPTS = Path(__file__).parent / "scripts"
CDNOW = Path(__file__).parents[2] / "shared" / "data" / "events" / "CDNOW_master.txt"
DAYS, FIRST, FILE_ROWS = 520, "2023-04-01", 10_000_000
COLUMNS = ("--id", "id", "--time", "at", "--amount", "total", "--first", FIRST)


def _write_log(folder: Path, rows: int) -> Path:
    """Customers with 40 events on average, who come and go. It has 12 finished dates."""
    random, customers = np.random.default_rng(0), max(100, rows // 40)
    joins, stays = random.uniform(0, DAYS, customers), random.exponential(250, customers)
    appetite = random.gamma(1.5, 1, customers).cumsum()
    folder.mkdir()
    for part, start in enumerate(range(0, rows, FILE_ROWS)):
        size = min(FILE_ROWS, rows - start)
        who = np.searchsorted(appetite, np.sort(random.uniform(0, appetite[-1], size)))
        days = (joins[who] + stays[who] * random.random(size)) % DAYS
        log = pl.DataFrame({"id": who, "second": (days * 86_400).astype(np.int64)})
        log.sort("second").select(
            "id",
            at=datetime(2023, 1, 1) + pl.duration(seconds="second"),
            total=random.normal(40, 20, size).round(2),
        ).write_parquet(folder / f"{part}.parquet")
    return folder


def _snapshots(source: Path, out: Path, *options: str, repeats: int = 2) -> Timing:
    command = [*LIFTMARK, "snapshots", source, "--horizon", "90d", "--out", out, *options]
    timings = []
    for _ in range(repeats):
        shutil.rmtree(out, ignore_errors=True)
        timings.append(time_command(command))
    return min(timings, key=lambda timing: timing.seconds)


def bench_snapshots(bench: Bench) -> None:
    log, out = _write_log(bench.folder / "log", bench.rows(20_000_000)), bench.folder / "out"
    ours = _snapshots(log, out, *COLUMNS)
    theirs = bench.folder / "theirs.parquet"
    script = [sys.executable, SCRIPTS / "snapshots_with_polars.py", log, theirs, FIRST]
    peer = time_command(script, repeats=2)
    left, right = (
        pl.read_parquet(path).cast({"id": pl.Int64, "as_of": pl.Date}).sort("id", "as_of")
        for path in (out / "latest" / "snapshots.parquet", theirs)
    )
    # A total that is 0 but for rounding has a trend on one side only.
    left, right = (rows.filter(left["total_total"].abs() > 0.001) for rows in (left, right))
    assert_frame_equal(
        left.drop("run_id"), right, check_dtypes=False, check_column_order=False, abs_tol=1e-6
    )
    show(
        f"snapshots: {bench.rows(20_000_000):,} events, {left.height:,} rows",
        ours,
        {"polars": peer},
    )


def bench_snapshots_cdnow(bench: Bench) -> None:
    """featuretools needs an older pandas, so FEATURETOOLS_PYTHON names another environment."""
    columns = ["--id=customer_id", "--time=date", "--amount=dollar_value", "--amount=number_of_cds"]
    out, dates = bench.folder / "out", bench.folder / "dates.csv"
    ours, peers = _snapshots(CDNOW, out, *columns), {}
    if python := os.environ.get("FEATURETOOLS_PYTHON"):
        rows = pl.read_parquet(out / "latest" / "snapshots.parquet")
        rows.select(instance_id="id", time=pl.col.as_of.dt.date()).write_csv(dates)
        script = [python, SCRIPTS / "snapshots_with_featuretools.py", CDNOW, dates, out / "theirs"]
        peers["featuretools"] = time_command(script, repeats=2)
        assert pl.read_csv(out / "theirs")["COUNT(purchases)"].sum() == rows["events_total"].sum()
    show("snapshots: CDNOW", ours, peers)


def bench_snapshots_at_scale(bench: Bench) -> None:
    for rows in map(bench.rows, (20_000_000, 200_000_000)):
        log = _write_log(bench.folder / str(rows), rows)
        timing = _snapshots(log, bench.folder / "out", *COLUMNS, "--memory=4GB", repeats=1)
        show(f"snapshots: {rows:,} events within 4GB", timing)
