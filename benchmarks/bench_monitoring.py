"""Late outcomes, periods and campaigns."""

import shutil
import sys
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl

import liftmark
from benchmarks.harness import LIFTMARK, Bench, show, time_call, time_command

SCRIPTS = Path(__file__).parent / "scripts"
PERIODS = 36


def _scored(count: int) -> pl.DataFrame:
    random = np.random.default_rng(0)
    chance = 1 / (1 + np.exp(-random.normal(-1.5, 1.2, count)))
    month, customer = np.divmod(np.arange(count), -(-count // PERIODS))
    days = pl.date_range(date(2022, 1, 1), date(2024, 12, 1), "1mo", eager=True)
    churn = (random.random(count) < chance).astype(np.int8)
    return pl.DataFrame(
        {"id": customer, "day": days.gather(month), "score": chance, "churn": churn}
    )


def bench_periods(bench: Bench) -> None:
    rows = _scored(bench.rows(20_000_000))
    scores, outcomes, theirs = (
        bench.folder / f"{n}.parquet" for n in ("scores", "outcomes", "theirs")
    )
    rows.drop("churn").write_parquet(scores)
    rows.drop("score").sample(fraction=1, shuffle=True, seed=0).write_parquet(outcomes)
    out, title = bench.folder / "out", f"periods: {rows.height:,} scores and outcomes, within 4GB"
    del rows
    options = ["--label=churn", "--time=day", "--skip-tables=rankings", "--memory=4GB"]
    timings = []
    for _ in range(2):
        shutil.rmtree(out, ignore_errors=True)
        command = [*LIFTMARK, "evaluate", scores, "--outcomes", outcomes, *options, "--out", out]
        timings.append(time_command(command))
    script = [sys.executable, SCRIPTS / "periods_with_polars.py", scores, outcomes, theirs]
    peer = time_command(script, repeats=2)
    ours = pl.read_parquet(out / "latest" / "evaluation_by_period.parquet")
    np.testing.assert_allclose(ours["auc"], pl.read_parquet(theirs)["auc"], atol=1e-9)
    np.testing.assert_allclose(ours["psi"], pl.read_parquet(theirs)["psi"], atol=0.01)
    show(title, min(timings, key=lambda timing: timing.seconds), {"polars + rapidstats": peer})


def bench_qini(bench: Bench) -> None:
    from sklift.metrics import qini_curve

    rows = _scored(bench.rows(20_000_000)).select("score", "churn")
    rows = rows.with_columns(called=np.random.default_rng(1).integers(0, 2, rows.height, np.int8))

    def theirs() -> float:
        x, y = qini_curve(*(rows[name].to_numpy() for name in ("churn", "score", "called")))
        return float(np.trapezoid(y, x) / x[-1] - y[-1] / 2)

    ours = time_call(
        lambda: liftmark.uplift_table(rows, label="churn", treatment="called")["qini"][0]
    )
    peer = time_call(theirs)
    np.testing.assert_allclose(ours.answer, peer.answer, rtol=1e-6)
    show(f"qini: {rows.height:,} rows", ours, {"scikit-uplift": peer})
