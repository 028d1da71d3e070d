import polars as pl
import pytest

import liftmark
from liftmark.config.job_file import read_job_file
from liftmark.config.jobs import JOBS
from liftmark.flows.jobs import demo
from liftmark.flows.jobs.demo import prepare_demo
from liftmark.flows.runtime.report import summary


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_each_job_reports_beside_the_data(tmp_path):
    job_files = prepare_demo(tmp_path)
    folders = [read_job_file(path).settings.out_folder.resolve() for path in job_files]
    assert folders == [tmp_path.resolve() / job for job in JOBS]


def test_the_data_is_the_same_each_time(tmp_path):
    for name in ("one", "two", "one"):
        prepare_demo(tmp_path / name)
    assert contents(tmp_path / "one" / "data") == contents(tmp_path / "two" / "data")


def test_a_file_that_the_demo_did_not_write_is_left_alone(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "customers.csv").write_text("ours")
    with pytest.raises(liftmark.InputError, match=r"customers\.csv"):
        prepare_demo(tmp_path)
    assert contents(tmp_path / "data") == {"customers.csv": b"ours"}


def test_edits_are_kept_and_its_own_old_files_are_renewed(tmp_path, monkeypatch):
    data = tmp_path / "data"
    with monkeypatch.context() as earlier_version:
        earlier_version.setitem(demo.GENERATED, "products.csv", lambda: pl.DataFrame({"old": [1]}))
        prepare_demo(tmp_path)
    (data / "train.toml").write_text("edited")
    (data / "customers.csv").unlink()
    for _ in range(2):
        prepare_demo(tmp_path)
    assert (data / "train.toml").read_text() == "edited"
    assert (data / "products.csv").read_text().startswith("product_id,product_name")
    assert (data / "customers.csv").exists()


def test_a_folder_that_cannot_be_written_gets_a_message(tmp_path):
    (tmp_path / "data").touch()
    with pytest.raises(liftmark.InputError, match="cannot write"):
        prepare_demo(tmp_path)


def test_the_worked_example_is_said_to_be_constructed(demo_runs):
    assert "constructed" in summary(demo_runs["evaluate"]).title


def test_the_models_find_what_was_put_into_the_data(demo_runs):
    strongest = demo_runs["train"].importance.filter(pl.col("rank") <= 2)["feature"]
    assert set(strongest) <= {"contract", "tenure", "support_calls", "monthly_charges"}
    closest = demo_runs["similar"].item_similarity.filter(item_name="Dog lead", rank=1)
    assert closest["neighbor_name"].item() == "Dog collar"


def test_last_months_list_is_shown_against_its_control_group(demo_runs):
    assert summary(demo_runs["results"]).verdict[0].startswith("The campaign saved about")
    groups = demo_runs["calls"].predictions["group"].drop_nulls().value_counts(sort=True)
    assert set(demo_runs["results"].campaign_effect["group", "row_count"].rows()) == set(
        groups.rows()
    )
