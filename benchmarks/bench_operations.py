"""What running in production costs: a long history, a served run and a Dask cluster."""

import json
import statistics
import time
from datetime import datetime
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path

import polars as pl

import liftmark
from benchmarks.harness import LIFTMARK, Bench, show, time_call, time_command
from benchmarks.scores import Shape, scored_rows
from tests.orchestration.serving import Serve

WORKED_EXAMPLE = Path(str(files("liftmark.config") / "examples" / "churn_scored.csv"))
TREES = ["tree_a", "tree_b", "tree_c"]


def bench_history(bench: Bench) -> None:
    out = bench.folder / "out"

    def run() -> liftmark.Result:
        return liftmark.evaluate(WORKED_EXAMPLE, label="churn", score=TREES, out=out)

    run()
    show("evaluate from Python: 1,000 rows, after 1 run", time_call(run, repeats=5))
    runs = bench.rows(3000)
    for path in (out / "history").iterdir():
        rows = pl.read_parquet(path).filter(pl.col("run_id") == pl.col("run_id").first())
        ids = pl.DataFrame({"run_id": [f"earlier-{number:05}" for number in range(runs)]})
        ids.join(rows.drop("run_id"), how="cross").select(rows.columns).write_parquet(path)
    timing = time_call(run, repeats=5)
    show(f"evaluate from Python: 1,000 rows, after {runs:,} runs", timing)
    assert pl.read_parquet(out / "history" / "run.parquet").height == runs + 5


def bench_served(bench: Bench) -> None:
    job = {"job": "evaluate", "sources": [str(WORKED_EXAMPLE)], "label": "churn", "score": TREES}
    lines = (f"{name} = {json.dumps(value)}\n" for name, value in job.items())
    (bench.folder / "churn.toml").write_text("".join(lines))
    serve = Serve(bench.folder)
    waits: dict[str, list[float]] = {"start_time": [], "end_time": []}
    try:
        serve.start("churn.toml")
        for _ in range(8):
            serve.api.ended(run_id := serve.api.start("churn"))
            run = serve.api.get(f"/flow_runs/{run_id}")
            assert run["state_type"] == "COMPLETED"
            for moment, seconds in waits.items():
                wait = datetime.fromisoformat(run[moment]) - datetime.fromisoformat(run["created"])
                seconds.append(wait.total_seconds())
            time.sleep(1)
    finally:
        serve.kill()
    print("\na served evaluate of 1,000 rows, seconds from the trigger")
    for moment, seconds in waits.items():
        print(f"  {moment:<12} median {statistics.median(seconds):.2f}, most {max(seconds):.2f}")


def bench_dask(bench: Bench) -> None:
    if not find_spec("distributed"):
        print("\ndask: skipped, because the dask extra is not installed")
        return
    from tests.runtime.cluster import two_workers

    with two_workers(bench.folder) as cluster:
        for rows in (bench.rows(2_000_000), bench.rows(20_000_000)):
            shape, source = Shape(rows=rows, models=2), bench.folder / f"{rows}.parquet"
            scored_rows(shape).write_parquet(source)
            command = [*LIFTMARK, "evaluate", str(source), "--label", "churn", "--memory", "2GB"]
            command += [f"--score={name}" for name in shape.score_names]
            here, there = (bench.folder / f"{place}-{rows}" for place in ("local", "dask"))
            local = time_command([*command, "--out", here])
            driver = time_command([*command, "--out", there, "--dask", cluster.address])
            aucs = (
                pl.read_parquet(out / "latest/evaluation.parquet")["auc"] for out in (here, there)
            )
            assert pl.Series.equals(*aucs)
            title = f"evaluate --dask, the driver with two workers on this machine: {rows:,} rows"
            show(title, driver, {"the same without --dask": local})
