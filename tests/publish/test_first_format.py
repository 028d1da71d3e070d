"""An output folder of format 1 must stay usable for good. Never write the archive anew.

It holds two runs of `evaluate` on twenty_scores.csv, the second with a failed gate, without their
report.html.
"""

import shutil
from pathlib import Path

import polars as pl
import pytest

import liftmark
from tests.publish.folders import contents, run_ids, runs_in

ARCHIVE = Path(__file__).parents[1] / "fixtures" / "output_format_1.tar.gz"


@pytest.mark.parametrize("keep_runs", [None, 1])
def test_a_new_run_keeps_the_history_of_a_first_format_folder(worked_example, keep_runs):
    shutil.unpack_archive(ARCHIVE, filter="data")
    history = {path: pl.read_parquet(path) for path in Path("out/history").iterdir()}
    earlier = {run_id: contents(f"out/runs/{run_id}") for run_id in runs_in()}
    assert history[Path("out/history/run.parquet")].select("format_version", "passed").rows() == [
        (1, True),
        (1, False),
    ]
    scores = pl.read_csv(worked_example / "twenty_scores.csv")
    settings = {"label": "class", "name": "twenty", "out": "out", "max_auc_drop": 0.01}
    with pytest.raises(liftmark.GateError, match=r"is 0\.360"):  # From the old 0.68 to 0.32.
        liftmark.evaluate(scores.with_columns(score=1 - pl.col("score")), trial=True, **settings)
    newest = liftmark.evaluate(scores, keep_runs=keep_runs, **settings).folder.name

    for path, rows in history.items():
        assert pl.read_parquet(path).head(rows.height).select(rows.columns).equals(rows)
    assert run_ids("out/history/evaluation.parquet") == [*earlier, newest]
    assert contents("out/latest") == contents(f"out/runs/{newest}")
    if keep_runs:
        assert runs_in() == [newest]
    else:
        assert {run_id: contents(f"out/runs/{run_id}") for run_id in earlier} == earlier
