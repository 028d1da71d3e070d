"""What a run is compared with, and the gate on its number of rows."""

import shutil
import stat
from datetime import UTC, datetime
from pathlib import Path

import polars as pl
import pytest

import liftmark
from liftmark import GateError, InputError
from liftmark.flows.jobs import evaluate as evaluate_job
from liftmark.transforms.tables.evaluation import EVALUATION
from tests.publish.folders import contents, run_ids


def scores(rows):
    return pl.DataFrame({"y": [n % 2 for n in range(rows)], "s": [n / rows for n in range(rows)]})


def evaluate(rows=20, **settings):
    return liftmark.evaluate(scores(rows), label="y", score="s", **{"out": "out"} | settings)


def messages(result, check):
    return " ".join(result.checks.filter(check=check)["message"])


@pytest.fixture
def compared(monkeypatch):
    """Runs a job, and gives the row counts of its previous run and of its anchor."""
    steps = evaluate_job.steps

    def run_with(rows, key=None, **settings):
        found = []

        def watched(run):
            run.baseline_key = key
            found.extend([run.previous(EVALUATION), run.anchor(EVALUATION)])
            steps(run)

        monkeypatch.setattr(evaluate_job, "steps", watched)
        evaluate(rows, keep_runs=1, **settings)
        return [None if table is None else table["row_count"].item() for table in found]

    return run_with


def test_the_anchor_stays_until_a_new_baseline_or_key(compared):
    assert compared(20, "a") == [None, None]
    assert compared(21, "a") == [20, 20]
    assert compared(22, "b", trial=True, new_baseline=True) == [None, None]
    with pytest.raises(GateError):
        compared(23, "b", min_auc=0.99, new_baseline=True)
    assert compared(24, "a") == [21, 20]
    assert compared(25, "b") == [24, None]
    assert compared(26, "b") == [25, 25]
    assert compared(27, "b", new_baseline=True) == [None, None]
    assert compared(28, "b") == [27, 27]
    assert compared(29, "b") == [28, 27]


def test_back_filled_runs_look_back_and_move_nothing(compared):
    assert compared(26, as_of="2024-06-01") == [None, None]
    assert compared(21, as_of="2024-01-01") == [None, None]
    assert compared(23, as_of="2024-03-01") == [21, 21]
    assert compared(22, as_of="2024-02-01") == [21, 21]
    assert compared(27, as_of="2024-07-01") == [26, 26]
    months = [datetime(2024, month, 1, tzinfo=UTC) for month in (6, 1, 3, 2, 7)]
    assert pl.read_parquet("out/history/evaluation.parquet")["as_of"].to_list() == months
    checks = pl.read_parquet("out/history/checks.parquet")
    assert checks.filter(check="back_filled")["as_of"].to_list() == months[1:4]


def test_frames_are_compared_only_when_the_caller_ties_them(compared):
    compared(20, out=None)
    assert compared(21, out=None) == [None, None]
    assert compared(22, out=None, max_auc_drop=0.5) == [21, 20]


@pytest.mark.parametrize("job", [liftmark.similar, liftmark.recommend])
def test_a_cut_off_export_does_not_go_live_at_once_or_by_steps(job):
    pairs = pl.DataFrame({"u": [n // 4 for n in range(100)], "i": [n % 7 for n in range(100)]})
    settings = {"user": "u", "item": "i", "name": "shop"}
    settings |= {"method": "popular"} if job is liftmark.recommend else {}
    job(pairs, **settings)
    with pytest.raises(GateError, match="50% failed: 12 rows were used, against 100 in the last"):
        job(pairs.head(12), **settings)
    job(pairs.head(50), **settings)
    with pytest.raises(GateError, match="40 rows were used, against 100 in the first"):
        job(pairs.head(40), **settings)
    assert pl.read_parquet("reports/shop/latest/sources.parquet")["rows_used"].item() == 50
    job(pairs.head(40), new_baseline=True, **settings)
    assert job(pairs.head(12), max_row_drop="70%", **settings).passed


def test_other_jobs_warn_of_a_row_drop_unless_it_is_gated():
    evaluate(100)
    with pytest.raises(GateError, match="--max-row-drop 10% failed"):
        evaluate(89, max_row_drop=0.1)
    assert "against 100" in messages(evaluate(20), "max_row_drop")


@pytest.mark.parametrize("lost", ["run", "evaluation"])
def test_lost_history_is_restored_or_named(lost):
    runs = [evaluate(keep_runs=1).folder.name for _ in range(3)]
    file = Path(f"out/history/{lost}.parquet")
    file.unlink()
    restored = evaluate(keep_runs=1)
    assert run_ids(file) == [*runs, restored.folder.name]
    assert not messages(restored, "history_lost")
    file.unlink()
    shutil.rmtree("out/.liftmark/history")
    assert f"no '{lost}'" in (said := messages(evaluate(), "history_lost"))
    assert "the 3 runs" in said
    assert len(run_ids(file)) == 2


def test_only_the_owner_reaches_the_copies_of_sources():
    private = Path("out/.liftmark")
    for _ in ("new", "old"):
        evaluate()
        assert stat.S_IMODE(private.stat().st_mode) == 0o700
        private.chmod(0o755)
    assert Path("out/latest").stat().st_mode == Path("out").stat().st_mode


def test_a_runs_folder_of_the_users_is_refused_as_output():
    Path("data/runs").mkdir(parents=True)
    for name in ("a.csv", "runs/b.csv"):
        scores(20).write_csv(Path("data", name))
    before = contents("data")
    with pytest.raises(InputError, match="runs exists, and Liftmark did not write it"):
        liftmark.evaluate("data", label="y", score="s", out="data")
    assert contents("data") == before
    assert liftmark.evaluate("data", label="y", score="s").sources["rows_used"].sum() == 40


@pytest.mark.parametrize("out", ["calls.xlsx", "a/Calls.CSV", "s3://bucket/reports"])
def test_what_is_no_folder_is_refused_as_output(out):
    with pytest.raises(InputError, match="--out: It takes a folder"):
        evaluate(out=out)
    assert not list(Path().iterdir())
