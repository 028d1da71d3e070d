"""Small runs that need no job, and the check that an output folder is whole."""

from datetime import UTC, datetime
from pathlib import Path

import polars as pl

from liftmark.flows.io.publish.output import open_output
from liftmark.flows.io.publish.parquet import write_table
from liftmark.transforms.tables.declaration import WHOLE, Column, Table
from liftmark.transforms.tables.run import FORMAT_VERSION, RUN

SMALL = Table("small", "row", (), {"value": Column(WHOLE, "")}, in_history=True)
LARGE = Table("large", "row", (), {"value": Column(WHOLE, "")})
STAMPED = {f"{name}.parquet" for name in ("run", "small", "large", "evaluation", "rankings")}


def write_run(draft, tables=(SMALL, LARGE), passed=True, trial=False, name="churn"):
    started_at = datetime.now(UTC)
    row = dict.fromkeys(("settings", "decisions", "versions", "timings"), "{}")
    row |= {"job": "evaluate", "name": name, "started_at": started_at, "seconds": 0.0}
    row |= {"passed": passed, "trial": trial, "query": None, "format_version": FORMAT_VERSION}
    row |= {"as_of": started_at, "back_filled": False, "new_baseline": False, "baseline_key": None}
    write_table(RUN, pl.DataFrame([row]), draft, draft.name)
    for table in tables:
        write_table(table, pl.DataFrame(dict.fromkeys(table.columns, (1, 2))), draft, draft.name)
    (draft / "models").mkdir()
    (draft / "models" / "tree.txt").write_text(draft.name)
    return started_at


def publish(
    run_id, out="out", tables=(SMALL, LARGE), passed=True, trial=False, keep_runs=None, name="churn"
):
    with open_output(Path(out).absolute(), "evaluate", name) as output:
        draft = output.draft(run_id)
        started_at = write_run(draft, tables, passed, trial, name)
        return output.publish(
            draft,
            [RUN, *tables],
            started_at=started_at,
            passed=passed,
            trial=trial,
            keep_runs=keep_runs,
        )


def contents(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def run_ids(path):
    return pl.read_parquet(path)["run_id"].unique(maintain_order=True).to_list()


def runs_in(out="out"):
    return sorted(path.name for path in Path(out, "runs").iterdir())


def assert_whole(out, *, in_one_step=True):
    """What must hold at every moment: no file is partial, and history holds only whole runs."""
    out = Path(out)
    assert (out / (out / "latest.txt").read_text().strip() / "run.parquet").exists()
    latest = contents(out / "latest")
    shown = {run_ids(content)[0] for name, content in latest.items() if name in STAMPED}
    assert len(shown) == 1 or not in_one_step
    runs = [contents(out / "runs" / run_id) for run_id in shown]
    assert latest in runs or not in_one_step
    for name, content in latest.items():
        assert name not in STAMPED or any(files[name] == content for files in runs)
    listed, kept = set(run_ids(out / "history" / "run.parquet")), set(runs_in(out))
    for path in (out / "history").iterdir():
        history = pl.read_parquet(path)
        expected = sorted((listed | set(history["run_id"])) & kept)
        written = pl.read_parquet([out / "runs" / run_id / path.name for run_id in expected])
        assert history.filter(pl.col("run_id").is_in(kept)).select(written.columns).equals(written)


def assert_recovered(out, newest):
    """What must hold after a run that was left alone."""
    out = Path(out)
    assert_whole(out)
    assert run_ids(out / "latest" / "run.parquet") == [newest]
    assert (out / "latest.txt").read_text() == f"runs/{newest}\n"
    assert set(runs_in(out)) <= set(run_ids(out / "history" / "run.parquet"))
    assert not (out / ".liftmark" / "scratch").exists()
