"""Values that a source has typed keep their meaning."""

import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import UTC, date, datetime
from pathlib import Path
from uuid import UUID

import duckdb
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest

from liftmark.transforms.common.errors import InputError, UnavailableError
from tests.reading import read

KEY = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
ODD_TYPES = (
    f"select '{KEY}'::uuid as id, 'infinity'::date as d, '-infinity'::timestamp as t, "
    "interval '3 days 4 hours' as span"
)


@pytest.fixture
def postgres(postgres_server, monkeypatch):
    monkeypatch.setenv("PGPASSWORD", postgres_server.password)
    return postgres_server


@pytest.mark.parametrize("decimal", [None, ".", ","])
def test_postgres_numbers_need_no_decimal_mark(postgres, decimal):
    long = "12345678901234567890123"
    query = f"select 12.34::money as m, 1.5::numeric(9, 3) as n, {long}::numeric as id"
    kinds = {"m": "number", "n": "number", "id": "id"}
    outcome = read(f"{postgres.address}?query={query}", kinds, decimal=decimal)
    assert outcome.rows.row(0) == (1, 12.34, 1.5, long)
    assert not outcome.findings


def test_sqlite_numbers_need_no_decimal_mark():
    with closing(sqlite3.connect("a.sqlite")) as connection:
        connection.executescript(
            "create table t (typed real, mixed real);"
            "insert into t values (1.234, '1,5'), (null, 2), (7, 1.25)"
        )
    outcome = read("a.sqlite", {"typed": "number", "mixed": "number"}, decimal=",")
    assert (outcome["typed"], outcome["mixed"]) == ([1.234, None, 7], [1.5, 2, 1.25])


@pytest.mark.parametrize("kind", ["postgres", "duckdb", "parquet"])
def test_uuids_endless_dates_and_intervals(kind, request):
    kinds = {"id": "id", "d": "time", "t": "time", "span": "duration"}
    if kind == "postgres":
        source = f"{request.getfixturevalue('postgres').address}?query={ODD_TYPES}"
    elif kind == "duckdb":
        duckdb.connect("a.duckdb").execute(f"create table t as {ODD_TYPES}").close()
        source = "a.duckdb"
    else:
        duckdb.sql(ODD_TYPES).project("* exclude span").write_parquet(source := "a.parquet")
        del kinds["span"]
    assert read(source, kinds).rows.row(0) == (1, KEY, None, None, 76 * 3600)[: len(kinds) + 1]


def test_a_win1252_database_and_a_materialized_view(postgres):
    postgres.execute("create database western encoding 'WIN1252' template template0")
    western = postgres.address.removesuffix("postgres") + "western"
    assert read(f"{western}?query=select chr(233) as s", {"s": "text"})["s"] == ["é"]
    postgres.execute("create materialized view frozen as select 1 as n")
    assert read(f"{postgres.address}?table=frozen", {"n": "number"})["n"] == [1]


@pytest.mark.parametrize("column", ["session_timeout", "refused", "password"])
def test_a_missing_column_is_no_outage(postgres, column):
    with pytest.raises(InputError, match=f'"{column}" does not exist.$') as raised:
        read(f"{postgres.address}?query=select {column}", {})
    assert not isinstance(raised.value, UnavailableError)


def test_the_times_and_ids_of_spark():
    times = [datetime(year, 1, 1, tzinfo=UTC) for year in (1, 2024, 9999)]
    rows = pa.table({"t": times, "id": pa.array([UUID(KEY).bytes] * 3, pa.uuid())})
    pq.write_table(rows, "a.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    outcome = read("a.parquet", {"t": "time", "id": "id"})
    assert (outcome["t"], outcome["id"]) == (times, [KEY] * 3)


@pytest.mark.parametrize("shown_as", ["MOYR8", "QYR8", "WKYR10"])
def test_spss_months_quarters_and_weeks(shown_as):
    seconds = (date(2024, 4, 1) - date(1582, 10, 14)).total_seconds()
    pyreadstat.write_sav(pd.DataFrame({"t": [seconds]}), "a.sav", variable_format={"t": shown_as})
    assert read("a.sav", {"t": "time"})["t"] == [datetime(2024, 4, 1, tzinfo=UTC)]


def test_a_saved_spss_weight_is_named():
    pyreadstat.write_sav(pd.DataFrame({"name": ["x" * 20], "w": [2.0], "s": [1.0]}), "a.sav")
    assert not read("a.sav", {"s": "number"}).findings
    content = bytearray(Path("a.sav").read_bytes())
    content[76] = 4  # The name takes three slots.
    Path("b.sav").write_bytes(content)
    assert "weighted by 'w'" in read("b.sav", {"s": "number"}).findings["saved_weight"]


@pytest.mark.parametrize(
    ("writer", "options"),
    [("dta", {}), ("dta", {"version": 10}), ("sas7bdat", {}), ("xport", {})],
)
def test_sas_and_stata(writer, options):
    rows = pd.DataFrame({"id": ["007", "8"], "s": [0.25, None], "t": [date(2024, 4, 1)] * 2})
    getattr(pyreadstat, f"write_{writer}")(rows, "export", **options)
    outcome = read("export", {"id": "id", "s": "number", "t": "time"})
    day = datetime(2024, 4, 1, tzinfo=UTC)
    assert outcome.rows.rows() == [(1, "007", 0.25, day), (2, "8", None, day)]


def test_a_parquet_interval_that_is_not_used_is_no_obstacle():
    rows = "select i % 2 as y, i / 10 as s, interval 3 day as span from range(9) t(i)"
    duckdb.sql(rows).write_parquet("a.parquet")
    command = [sys.executable, "-m", "liftmark", "evaluate", "a.parquet", "--label=y", "--score=s"]
    assert "0.500" in subprocess.check_output(command, text=True)
