"""Kills, full disks and runs at once, in real processes."""

import multiprocessing
import random
import shutil
from itertools import count
from pathlib import Path

import polars as pl
import pytest

import liftmark
from tests.publish import victims
from tests.publish.folders import (
    assert_recovered,
    assert_whole,
    contents,
    publish,
    run_ids,
    runs_in,
)

KILLED = -9


@pytest.fixture(scope="module")
def start():
    """Starts processes from one that has the imports behind it."""
    if "forkserver" not in multiprocessing.get_all_start_methods():
        pytest.skip("this system cannot fork")
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([victims.__name__])

    def started(function, *arguments, **keywords):
        process = context.Process(target=function, args=arguments, kwargs=keywords, daemon=True)
        process.start()
        return process

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))
        yield started


def exit_status(process):
    process.join(300)
    return process.exitcode


@pytest.fixture
def settings(worked_example, tmp_path):
    source = worked_example / "churn_scored.csv"
    given = {"label": "churn", "score": ["tree_a", "tree_b"], "out": str(tmp_path / "out")}
    return {"sources": [str(source)], **given}


def test_runs_killed_at_50_seeded_moments(start, settings):
    liftmark.evaluate(**settings)
    out, seeded = Path(settings["out"]), random.Random(7)
    left_spills = left_unfinished_history = 0
    for _ in range(25):
        in_any_step = {"step": seeded.randrange(12), "seconds": seeded.uniform(0, 0.02)}
        in_publishing = {"step": "Publish", "file_change": seeded.randrange(70)}
        for moment in (in_any_step, in_publishing):
            assert exit_status(start(victims.evaluation, settings, **moment)) == KILLED
            assert_whole(out)
            left_spills += any(out.rglob("*.arrows"))
            left_unfinished_history += runs_in(out) != run_ids(out / "history/run.parquet")
    assert left_spills and left_unfinished_history
    assert_recovered(out, liftmark.evaluate(**settings).folder.name)
    assert run_ids(out / "history/evaluation.parquet") == runs_in(out)


@pytest.mark.parametrize("links", [True, False])
def test_a_kill_before_every_change_to_a_file(start, links, tmp_path, monkeypatch):
    if not links:
        monkeypatch.setattr(Path, "symlink_to", Path.symlink_to)
        victims.without_links()
    publish("a", out="start")
    publish("b", out="start")
    for file_change in count():
        out = shutil.copytree("start", tmp_path / f"out{file_change}", symlinks=True)
        status = exit_status(start(victims.small_run, out, "c", links, file_change))
        assert_whole(out, in_one_step=links)
        newest = runs_in(out)[-1]
        publish("d", out=out, passed=False, keep_runs=1)
        assert_recovered(out, newest)
        assert runs_in(out) == [newest, "d"]
        assert run_ids(out / "history/small.parquet") == sorted({"a", "b", newest, "d"})
        if status != KILLED:
            break
    assert status == 0
    assert file_change > 15


def test_a_first_run_killed_at_any_moment_leaves_a_usable_folder(start, tmp_path):
    for file_change in count():
        out = tmp_path / f"out{file_change}"
        status = exit_status(start(victims.small_run, out, "a", True, file_change))
        publish("b", out=out)
        assert_recovered(out, "b")
        if status != KILLED:
            break
    assert status == 0


def test_runs_at_once_take_turns_while_somebody_reads(start, settings):
    out = Path(settings["out"])
    processes = [start(victims.evaluation, settings) for _ in range(5)]
    while any(process.is_alive() for process in processes):
        processes[-1].join(0.05)
        if (out / "latest").exists():
            shown = (out / "latest").resolve()
            assert run_ids(shown / "rankings.parquet") == run_ids(shown / "run.parquet")
            assert len(run_ids((out / "history/evaluation.parquet").read_bytes())) >= 1
    assert [exit_status(process) for process in processes] == [0] * 5
    assert len(runs_in(out)) == 5
    assert_recovered(out, runs_in(out)[-1])
    assert run_ids(out / "history/evaluation.parquet") == runs_in(out)


@pytest.mark.parametrize(
    ("source", "file_bytes"),
    [("csv", 5_000), ("parquet", 0), ("parquet", 20_000), ("csv", 300_000)],
)
def test_a_full_disk_gets_a_message_and_changes_nothing(
    start, settings, source, file_bytes, tmp_path
):
    liftmark.evaluate(**settings)
    out, changed = Path(settings["out"]), tmp_path / f"changed.{source}"
    getattr(pl.read_csv(settings["sources"][0]).head(900), f"write_{source}")(changed)
    before = [contents(out / part) for part in ("latest", "history", "runs")]
    settings |= {"sources": [str(changed)], "name": "evaluate-churn_scored"}
    message = tmp_path / "message"
    assert exit_status(start(victims.evaluation_on_full_disk, settings, file_bytes, message)) == 0
    assert message.read_text().startswith("The disk is full")
    assert [contents(out / part) for part in ("latest", "history", "runs")] == before
    assert_recovered(out, liftmark.evaluate(**settings).folder.name)
