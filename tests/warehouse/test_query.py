"""--view and --query, against the same rows worked out with polars."""

import json
import sqlite3
from contextlib import closing
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

import liftmark
from liftmark.config.query import QuerySettings
from liftmark.transforms.parsing.fields import Field
from tests.reading import refusal, warehouse, write

SCORES = "id,score,day\n007,0.9,31/01/2024\n7,0.8,01/02/2024\n10,0.3,02/02/2024\n9,0.1,01/12/2023\n"
OUTCOMES = "ID;churn;spend\n7;0;1.200,5\n007;1;80\n9;1;9,5\n10;0;\n"


def selected(sql, kinds, source=SCORES, frames=None, **views):
    settings = QuerySettings.parse({"query": sql, "view": views})
    with warehouse(frames) as opened:
        dataset = opened.load_query([write("source.csv", source)], "sources", settings, [])
        rows = dataset.read({name: Field(name, kind) for name, kind in kinds.items()})
        return rows.drop("row_number").rows()


def test_a_join_keeps_007_and_7_apart():
    sql = "select id, churn from source join o using (id) order by score desc"
    rows = selected(sql, {"id": "id", "churn": "number"}, o=write("o.csv", OUTCOMES))
    assert rows == [("007", 1), ("7", 0), ("10", 0), ("9", 1)]


def test_a_typed_7_is_not_the_id_007():
    frames = {"frame": pl.DataFrame({"id": [7, 9]})}
    sql = "select id from source join o using (id) order by score desc"
    assert selected(sql, {"id": "id"}, frames=frames, o="frame") == [("7",), ("9",)]


def test_numbers_and_dates_compare_as_such():
    view = write("o.csv", OUTCOMES)
    sql = "select id from o where spend > 10 order by spend"
    assert selected(sql, {"id": "id"}, o=view) == [("007",), ("7",)]
    sql = "select id, day - date '2024-01-31' as days from source where day >= '2024-02-01'"
    assert selected(sql, {"id": "id", "days": "number"}) == [("7", 1), ("10", 2)]


def test_a_filter_does_not_lose_the_rows_that_settle_a_date():
    ((day,),) = selected("select * from source where score = 0.8", {"day": "time"})
    assert day.date() == date(2024, 2, 1)


def test_codes_that_look_like_numbers_stay_as_written():
    source = "sku,version,n\n12E3,1.10,1\n1E5,1.1,2\n12000,2.0,3\n"
    sql = "select a.* from source a join source b on a.sku = b.sku order by a.n"
    rows = selected(sql, {"sku": "id", "version": "id"}, source)
    assert rows == [("12E3", "1.10"), ("1E5", "1.1"), ("12000", "2.0")]


def test_an_interval_and_a_sum_can_be_read():
    sql = "select sum(n) as n, max(seen) - min(seen) as span from source"
    source = "n,seen\n1,2024-01-01 06:00\n2,2024-01-04 12:00\n"
    assert selected(sql, {"n": "number", "span": "duration"}, source) == [(3, 78 * 3600)]


@pytest.mark.parametrize(
    ("sql", "cause"),
    [
        ("select * from read_csv('source.csv')", "cannot open files"),
        ("select * from 'source.csv'", "only the views 'source'"),
        ("select * from glob('*')", "cannot open files"),
        ("select * from plans", "no view plans"),
        ("copy source to 'source.csv'", "exactly one SELECT"),
        ("select 1; select 2", "exactly one SELECT"),
        ("set memory_limit = '1TB'", "exactly one SELECT"),
        ("select scor from source", '"score"'),
        ("select from where", "syntax error"),
        ("select * from source where score > 1", "no rows"),
        ("select id, id from source", "two columns the same name"),
        ("missing.sql", "missing.sql cannot be read"),
    ],
)
def test_what_is_refused(sql, cause):
    assert cause in refusal(selected, sql, {})
    assert Path("source.csv").read_text() == SCORES


def test_a_query_stays_within_its_memory():
    sql = "select list(repeat('x', 1000) || i) from range(2000000) t(i)"
    options = {"label": "churn", "query": sql, "memory": "1GB"}
    assert "--memory" in refusal(liftmark.evaluate, write("s.csv", SCORES), **options)


def test_a_job_over_a_file_a_database_and_a_frame():
    random = np.random.default_rng(1)
    rows = pl.DataFrame(
        {
            "id": [f"{n:04}" for n in range(600)],
            "score": random.random(600),
            "churn": random.integers(0, 2, 600),
            "plan": random.integers(0, 3, 600),
        }
    )
    rows.select("id", "score", "plan").write_csv("scores.csv")
    with closing(sqlite3.connect("crm.sqlite")) as crm, crm:
        crm.execute("create table outcomes (id text, churn int)")
        crm.executemany("insert into outcomes values (?, ?)", rows["id", "churn"].rows()[::-1])
    sql = "select * from source join outcomes using (id) join plans using (plan) where fee > 9"
    plans = pl.DataFrame({"plan": [0, 1, 2], "fee": [5.0, 10.0, 100.0]})
    views = {"outcomes": "crm.sqlite?table=outcomes", "plans": plans}
    result = liftmark.evaluate(
        "scores.csv", label="churn", score="score", id="id", view=views, query=write("q.sql", sql)
    )
    kept = rows.filter(pl.col("plan") > 0)
    assert result.evaluation["auc"].item() == pytest.approx(roc_auc_score(*kept["churn", "score"]))
    assert set(result.rankings["id"]) == set(kept["id"])
    assert dict(result.sources["role", "rows_used"].rows()) == {
        "view source": 600,
        "view outcomes": 600,
        "view plans": 3,
        "sources": len(kept),
    }
    assert result.run["query"].item() == sql
    assert json.loads(result.run["settings"].item())["query"] == "q.sql"


def test_a_job_file_finds_its_views_and_query_beside_itself():
    write("jobs/s.csv", SCORES)
    write("jobs/o.csv", OUTCOMES)
    write("jobs/q.sql", "select score // 1 + score as score, churn from source join o using (id)")
    job = 'job = "evaluate"\nsources = "s.csv"\nlabel = "churn"\nquery = "q.sql"\nview.o = "o.csv"'
    assert liftmark.run(write("jobs/j.toml", job)).evaluation["auc"].item() == 0.5
