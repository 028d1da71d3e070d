import json
import shutil
import threading
from pathlib import Path

import polars as pl
import pytest

import liftmark
from liftmark import InputError
from liftmark.flows.io.publish import publishing
from liftmark.flows.io.publish.output import latest_run, open_output
from liftmark.transforms.tables.declaration import WHOLE, Column
from tests.publish.folders import (
    SMALL,
    assert_recovered,
    contents,
    publish,
    run_ids,
    runs_in,
    write_run,
)


def refuse_links(*_):
    raise OSError("A required privilege is not held by the client")


@pytest.fixture
def no_links(monkeypatch):
    monkeypatch.setattr(Path, "symlink_to", refuse_links)


@pytest.fixture(params=["link", "copies"])
def any_system(request):
    if request.param == "copies":
        request.getfixturevalue("no_links")


def test_a_run_shows_in_latest_runs_and_history(any_system):
    publish("a")
    folder = publish("b")
    assert folder == Path("out/runs/b").absolute()
    assert contents("out/latest") == contents(folder)
    assert {path.name for path in Path("out/history").iterdir()} == {"run.parquet", "small.parquet"}
    history = pl.read_parquet("out/history/small.parquet")
    assert history.schema == {
        "value": pl.Int64,
        "run_id": pl.String,
        "started_at": pl.Datetime("us", "UTC"),
        "passed": pl.Boolean,
        "as_of": pl.Datetime("us", "UTC"),
    }
    assert history["run_id"].to_list() == ["a", "a", "b", "b"]
    assert history["started_at"][-1] == pl.read_parquet(folder / "run.parquet")["started_at"][0]


def test_a_failed_gate_shows_in_history_only(any_system):
    publish("a")
    publish("b", passed=False)
    assert run_ids("out/latest/small.parquet") == ["a"]
    history = pl.read_parquet("out/history/small.parquet")
    assert history["passed"].to_list() == [True, True, False, False]
    assert latest_run(Path("out")).name == "a"


def test_a_trial_changes_nothing_and_deletes_nothing(any_system):
    publish("a")
    publish("b")
    before = contents("out/latest"), contents("out/history")
    publish("c", trial=True, keep_runs=1)
    assert (contents("out/latest"), contents("out/history")) == before
    assert runs_in() == ["a", "b", "c"]
    assert latest_run(Path("out")).name == "b"


def test_a_table_that_is_no_longer_written_leaves_latest(any_system):
    publish("a")
    publish("b", tables=[SMALL])
    assert contents("out/latest") == contents("out/runs/b")


def test_the_trend_has_earlier_runs_and_the_draft():
    publish("a", passed=False)
    with open_output(Path("out").absolute(), "evaluate", "churn") as output:
        draft = output.draft("b")
        write_run(draft)
        trend = output.history_with(draft, "small")
        assert output.history_with(draft, "never_written").is_empty()
    assert trend.select("run_id", "passed").unique(maintain_order=True).rows() == [
        ("a", False),
        ("b", True),
    ]
    assert runs_in() == ["a"]


def test_a_new_column_keeps_the_old_rows():
    publish("a")
    publish("b", tables=[SMALL.with_columns({"more": Column(WHOLE, "")})])
    assert pl.read_parquet("out/history/small.parquet")["more"].to_list() == [None, None, 1, 2]


def test_lost_history_is_rebuilt_from_the_runs():
    for run_id, trial in [("z", False), ("y", True), ("x", False)]:
        publish(run_id, trial=trial)
    before = pl.read_parquet("out/history/small.parquet")
    Path("out/history/small.parquet").write_bytes(b"cut off")
    with pytest.raises(InputError, match=r"small\.parquet is damaged"):
        publish("v")
    shutil.rmtree("out/history")
    publish("w")
    assert run_ids("out/history/run.parquet") == ["z", "x", "w"]
    assert pl.read_parquet("out/history/small.parquet").head(4).equals(before)


def test_retention_keeps_the_newest_the_latest_and_all_history(any_system):
    publish("f")
    publish("e")
    for run_id in "dcb":
        publish(run_id, passed=False, keep_runs=2)
    assert runs_in() == ["b", "c", "e"]
    publish("a", keep_runs=1)
    assert runs_in() == ["a"]
    assert run_ids("out/history/small.parquet") == list("fedcba")


def test_files_that_liftmark_did_not_write_are_never_deleted(any_system):
    publish("a")
    mine = ["latest/notes.txt", "runs/a/models/mine.txt", "runs/mine/run.txt", "history/x.parquet"]
    for name in mine:
        Path("out", name).parent.mkdir(exist_ok=True)
        Path("out", name).write_text(f"mine: {name}")
    publish("b", keep_runs=1)
    publish("c", keep_runs=1)
    assert {f"mine: {name}".encode() for name in mine} <= set(contents("out").values())
    assert not list(Path("out/runs/a").glob("*.parquet"))


@pytest.mark.parametrize("hidden_part_copied", [True, False])
def test_the_folder_of_another_job_is_refused(hidden_part_copied):
    publish("a")
    if not hidden_part_copied:
        shutil.rmtree("out/.liftmark")
    before = contents("out")
    with pytest.raises(InputError, match=r"evaluate job 'churn'.*--name 'churn'"):
        publish("b", name="upsell")
    with (
        pytest.raises(InputError, match="this is the train job 'churn'"),
        open_output(Path("out").absolute(), "train", "churn"),
    ):
        pass
    assert contents("out") == before
    publish("b")
    assert_recovered("out", "b")


@pytest.mark.parametrize("name", ["latest/run.parquet", "history/a.txt", "latest.txt", "runs"])
def test_a_folder_whose_names_are_taken_is_refused(name):
    Path("out", name).parent.mkdir(parents=True)
    Path("out", name).write_text("mine")
    with pytest.raises(InputError, match="choose another --out"):
        publish("a")
    assert contents("out") == {name: b"mine"}


def test_a_newer_format_is_refused():
    publish("a")
    ledger = Path("out/.liftmark/ledger.json")
    ledger.write_text(json.dumps(json.loads(ledger.read_text()) | {"format_version": 3, "new": 1}))
    with pytest.raises(InputError, match="newer Liftmark"):
        publish("b")


@pytest.mark.parametrize("out", ["file", "file/below"])
def test_a_file_is_no_output_folder(out):
    Path("file").write_text("mine")
    with pytest.raises(InputError, match="cannot be written"):
        publish("a", out=out)


def test_bad_input_leaves_no_new_folder(worked_example):
    with pytest.raises(InputError, match="no column"):
        liftmark.evaluate(worked_example / "churn_scored.csv", label="chum", out="a/b/c")
    assert not list(Path().iterdir())


def test_a_run_that_waits_for_a_failing_first_run_gets_its_turn(caplog):
    waiting = threading.Thread(target=publish, args=["b"])
    with pytest.raises(InputError), open_output(Path("out").absolute(), "evaluate", "churn"):
        waiting.start()
        while "Waiting for another run" not in caplog.text:
            waiting.join(0.05)
            assert waiting.is_alive()
        raise InputError
    waiting.join()
    assert_recovered("out", "b")


def test_odd_characters_in_the_path_are_no_pattern():
    out = "a[1]*/run_id=x/流失 {b}"
    publish("a", out=out)
    publish("b", out=out)
    assert run_ids(Path(out, "history/small.parquet").read_bytes()) == ["a", "b"]


def test_an_open_file_stays_whole_and_blocks_nothing(any_system):
    publish("a")
    with Path("out/latest/small.parquet").open("rb") as held:
        publish("b", keep_runs=1)
        assert run_ids(held.read()) == ["a"]
    assert_recovered("out", "b")


@pytest.mark.parametrize("held", ["latest/small.parquet", "history/small.parquet"])
def test_a_file_held_as_on_windows_is_brought_up_to_date_later(held, no_links, monkeypatch, caplog):
    publish("a")
    replace = Path.replace

    def guarded(staged, target):
        if target == Path("out", held).absolute():
            raise PermissionError("The file is being used by another process")
        return replace(staged, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", guarded)
        patch.setattr(publishing, "SECONDS_FOR_READERS", 0)
        publish("b", keep_runs=1)
        publish("c", keep_runs=1)
    assert f"holds {held} open" in caplog.text
    assert run_ids(f"out/{held}") == ["a"]
    assert latest_run(Path("out")).name == "c"
    publish("d", passed=False)
    assert contents("out/latest") == contents("out/runs/c")
    assert run_ids("out/history/small.parquet") == list("abcd")


def test_a_folder_moves_between_systems(monkeypatch):
    publish("a")
    shutil.copytree("out", "copy")
    publish("b", out="copy")
    assert Path("copy/latest").is_symlink()
    monkeypatch.setattr(Path, "symlink_to", refuse_links)
    before = contents("copy/runs/b")
    publish("c", out="copy")
    assert not Path("copy/latest").is_symlink()
    assert contents("copy/runs/b") == before
    assert_recovered("copy", "c")


def test_latest_run_takes_any_of_the_three_folders(any_system):
    with pytest.raises(InputError, match="There is no folder"):
        latest_run(Path("out"))
    publish("a", passed=False)
    with pytest.raises(InputError, match="no Liftmark run that passed"):
        latest_run(Path("out/latest"))
    publish("b")
    folders = ("out", "out/latest", "out/runs/a")
    assert [latest_run(Path(folder)).name for folder in folders] == ["b", "b", "a"]
