"""Tableau's own engine reads every table of every job, with the same values."""

from collections import Counter
from importlib import import_module

import polars as pl
import pytest

import liftmark
from liftmark.config.jobs import JOBS
from tests.monitoring.support import scored_months

hyper = pytest.importorskip("tableauhyperapi", reason="tableauhyperapi is not installed")


@pytest.fixture(scope="module")
def connection():
    with (
        hyper.HyperProcess(
            hyper.Telemetry.DO_NOT_SEND_USAGE_DATA_TO_TABLEAU, parameters={"log_config": ""}
        ) as process,
        hyper.Connection(process.endpoint) as connection,
    ):
        yield connection


@pytest.fixture(scope="module")
def runs(demo_runs, awkward_run, tmp_path_factory):
    """The demo's runs, and others that fill the tables which those leave out or empty."""
    folder = tmp_path_factory.mktemp("hyper")
    data = demo_runs["train"].folder.parents[2] / "data"
    ratings = pl.read_csv(data / "purchases.csv", n_rows=4000)
    ratings = ratings.with_columns(pl.col.quantity.clip(1, 2))
    columns = {"user": "customer_id", "item": "product_id"}
    unreadable = folder / "unreadable.csv"
    unreadable.write_text("y,score\n1,0.9\n0,坏\n0,0.2\n", encoding="utf-8")
    others = [
        (liftmark.evaluate, unreadable, {"label": "y", "max_bad_rows": 1}),
        (
            liftmark.score,
            data / "customers.csv",
            {"models": demo_runs["train"], "segment": "region"},
        ),
        (liftmark.similar, ratings, columns | {"of": "users"}),
        (liftmark.recommend, ratings, columns | {"rating": "quantity", "method": "user"}),
    ]
    return [
        *demo_runs.values(),
        awkward_run,
        liftmark.evaluate(
            scored_months(),
            label="churn",
            score=["steady", "fading"],
            time="day",
            out=folder / "periods",
        ),
        *(job(source, **given, out=folder / job.__name__) for job, source, given in others),
    ]


def read_by_hyper(connection, path):
    query = f"select * from external({hyper.escape_string_literal(str(path))})"
    with connection.execute_query(query) as rows:
        names = [column.name.unescaped for column in rows.schema.columns]
        return names, [tuple(map(plain, row)) for row in rows]


def plain(cell):
    if isinstance(cell, hyper.Date):
        return cell.to_date()
    return cell.to_datetime() if isinstance(cell, hyper.Timestamp) else cell


def test_these_runs_fill_every_table_that_a_job_can_write(runs):
    declared = {
        table.name for job in JOBS for table in import_module(f"liftmark.flows.jobs.{job}").TABLES
    }
    filled = {name for run in runs for name, table in run.items() if table.height}
    assert filled == declared | {"run", "checks", "dictionary", "sources", "rejects"}


@pytest.mark.parametrize("part", ["latest", "history"])
def test_hyper_reads_the_same_values(part, runs, connection):
    for run in runs:
        paths = list((run.folder.parents[1] / part).glob("*.parquet"))
        assert paths
        for path in paths:
            table = pl.read_parquet(path)
            names, rows = read_by_hyper(connection, path)
            assert names == table.columns, path
            assert Counter(rows) == Counter(table.rows()), path
