"""Every job through every interface, from CSV and from parquet, at three sizes."""

import json
import shutil
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Any

import polars as pl

import liftmark
from benchmarks.bench_models import customers
from benchmarks.harness import LIFTMARK, Bench, time_call, time_command
from benchmarks.interactions import SPARSE
from benchmarks.scores import Shape, scored_rows, with_ids_and_regions
from tests.orchestration.serving import Serve

PAIRS = {"user": "user", "item": "item"}
JOBS: dict[str, tuple[Callable[[int], pl.DataFrame], dict[str, Any]]] = {
    "evaluate": (
        lambda rows: with_ids_and_regions(scored_rows(Shape(rows=rows))),
        {"label": "churn", "score": Shape().score_names},
    ),
    "train": (customers, {"label": "churn"}),
    "score": (lambda rows: customers(rows, seed=1).drop("churn"), {"models": "models"}),
    "similar": (lambda rows: SPARSE.scaled(rows / SPARSE.pairs).frame(), PAIRS),
    "recommend": (lambda rows: SPARSE.scaled(rows / SPARSE.pairs).frame(), PAIRS),
}


def _prepare(bench: Bench) -> None:
    liftmark.train(customers(bench.rows(50_000)), label="churn", out=bench.folder / "models")
    for job, (_, settings) in JOBS.items():
        for kind in ("parquet", "csv"):
            written = {"job": job, "sources": [f"rows.{kind}"], "out": "out", "name": job}
            lines = (
                f"{key} = {json.dumps(value)}\n" for key, value in (written | settings).items()
            )
            (bench.folder / f"{job}-{kind}.toml").write_text("".join(lines))


def _command(bench: Bench, job: str, kind: str) -> float:
    shutil.rmtree(bench.folder / "out", ignore_errors=True)
    return time_command([*LIFTMARK, "run", bench.folder / f"{job}-{kind}.toml"]).seconds


def _call(job_file: Path) -> float:
    shutil.rmtree(job_file.parent / "out", ignore_errors=True)
    return time_call(lambda: liftmark.run(job_file), repeats=1).seconds


def _served(serve: Serve, job: str) -> float:
    shutil.rmtree(serve.folder / "out", ignore_errors=True)
    serve.api.ended(run_id := serve.api.start(job, job, out=str(serve.folder / "out")))
    run = serve.api.get(f"/flow_runs/{run_id}")
    assert run["state_type"] == "COMPLETED", run["state"]["message"]
    start, end = (datetime.fromisoformat(run[moment]) for moment in ("created", "end_time"))
    return (end - start).total_seconds()


def _write_rows(bench: Bench, job: str, count: int) -> None:
    rows = JOBS[job][0](count)
    rows.write_parquet(bench.folder / "rows.parquet")
    rows.write_csv(bench.folder / "rows.csv")


def bench_interfaces(bench: Bench) -> None:
    _prepare(bench)
    for job in JOBS:  # Jobs that are served together may not share a folder.
        text = (bench.folder / f"{job}-parquet.toml").read_text()
        (bench.folder / f"{job}.toml").write_text(text.replace('"out"', f'"{job}"'))
    serve = Serve(bench.folder)
    print("\nSeconds by: command from CSV, then command, Python and served flow from parquet")
    try:
        serve.start(*(f"{job}.toml" for job in JOBS))
        for job in JOBS:
            for count in sorted({bench.rows(10_000), bench.rows(1_000_000)}):
                _write_rows(bench, job, count)
                job_file = bench.folder / f"{job}-parquet.toml"
                if count <= 10_000:
                    _call(job_file)  # Imports and compiling are not timed.
                commands = [_command(bench, job, kind) for kind in ("csv", "parquet")]
                _show(job, count, *commands, _call(job_file), _served(serve, job))
    finally:
        serve.kill()


def bench_interfaces_large(bench: Bench) -> None:
    """At this size the interface adds nothing that shows, so only the command is timed."""
    _prepare(bench)
    print("\nSeconds by: command from CSV, and from parquet")
    for job in JOBS:
        _write_rows(bench, job, count := bench.rows(20_000_000))
        _show(job, count, *(_command(bench, job, kind) for kind in ("csv", "parquet")))


def _show(job: str, count: int, *seconds: float) -> None:
    print(f"  {job:<10}{count:>11,} rows" + "".join(f"{one:9.1f}" for one in seconds), flush=True)
