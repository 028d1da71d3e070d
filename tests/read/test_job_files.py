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


@pytest.mark.parametrize(
    "view", ["['p=p.db?query=select 1 // 2']", "{p = 'p.db?query=select 1 // 2'}"]
)
def test_views_and_query_files_lie_beside_the_job_file(view):
    folder, sql = Path("jobs").absolute(), "select a // 2 from p -- as in old.sql"
    settings = read_job_file(job_file(f"view = {view}\nquery = '{sql}'")).settings
    assert (settings.view, settings.query) == ([f"p={folder}/p.db?query=select 1 // 2"], sql)
    assert read_job_file(job_file("query = 'q.sql'")).settings.query == str(folder / "q.sql")


def test_a_view_cannot_hold_a_password():
    path = job_file("view = 'p=postgresql://me:hunter2@db/crm'\nquery = 'from p'")
    message = refusal(read_job_file, path)
    assert "PGPASSWORD" in message and "hunter2" not in message
