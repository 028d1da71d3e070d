import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import liftmark
from liftmark.config.job_file import read_job_file
from tests.reading import refusal, write


def job_file(lines, source="a.csv"):
    start = f"job = 'evaluate'\nlabel = 'y'\nsources = '''{source}'''\n"
    return Path(write("jobs/a.toml", start + lines))


@pytest.mark.parametrize(
    "selection",
    ["?query=select s // 10, './a/../b/' from t", "?query=select 'http://a' /", "?table=a//b"],
)
def test_only_the_path_of_a_database_is_anchored(selection):
    settings = read_job_file(job_file("", f"a.duckdb{selection}")).settings
    assert settings.sources == [f"{Path('jobs/a.duckdb').absolute()}{selection}"]


def test_a_query_in_a_job_file_runs_as_written():
    path = job_file("score = 's'", "a.sqlite?query=select y, s from t where site = 'a//b'")
    with closing(sqlite3.connect("jobs/a.sqlite")) as database:
        database.executescript(
            "create table t (y, s, site); insert into t values "
            "(1, 0.9, 'a//b'), (0, 0.1, 'a//b'), (1, 0.1, 'a/b'), (0, 0.9, 'a/b')"
        )
    assert liftmark.run(path)["evaluation"]["auc"].to_list() == [1]


@pytest.mark.parametrize("cron", ["0 0 6 * * *", "0 0 6 * * ? 2030"])
def test_a_schedule_has_five_fields(cron):
    assert "Give five" in refusal(read_job_file, job_file(f"[schedule]\ncron = '{cron}'"))


def test_a_new_baseline_is_for_one_run():
    assert "--new-baseline" in refusal(read_job_file, job_file("new-baseline = true"))
    assert read_job_file(job_file(""), {"new_baseline": True}).settings.new_baseline
