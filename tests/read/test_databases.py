import sqlite3
import sys
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import duckdb
import pytest

from liftmark.config.reading import ReadingSettings
from liftmark.transforms.common.errors import UnavailableError
from tests.reading import read, refusal
from tests.servers import free_ports

TABLE = '"June ""scores""; --"'
NAME = 'june "scores"; --'
SETUP = [
    f'create table {TABLE} (id text, "left *" boolean, score double precision, day timestamp)',
    f"insert into {TABLE} values ('007', true, 0.30000000000000004, '2024-01-02 03:04:05')",
    f"insert into {TABLE} values ('008', false, null, null)",
    "create table other (n int)",
]
KINDS = {"id": "id", "score": "number", "day": "time"}
ROWS = [
    (1, "007", 0.30000000000000004, datetime(2024, 1, 2, 3, 4, 5, tzinfo=UTC)),
    (2, "008", None, None),
]


@pytest.fixture(scope="session")
def postgres(postgres_server):
    postgres_server.execute(*SETUP, "create sequence counter")
    return postgres_server


def sqlite_file(statements):
    with closing(sqlite3.connect("a [1].sqlite")) as connection:
        connection.executescript(";".join(statements))
    return "a [1].sqlite"


@pytest.fixture(params=["sqlite", "duckdb", "postgres"])
def database(request, monkeypatch):
    if request.param == "sqlite":
        return sqlite_file(SETUP)
    if request.param == "duckdb":
        with duckdb.connect("a.duckdb") as connection:
            connection.execute(";".join(SETUP))
        return "a.duckdb"
    server = request.getfixturevalue("postgres")
    monkeypatch.setenv("PGPASSWORD", server.password)
    return server.address


def test_table_and_query(database):
    assert read(f"{database}?table={NAME}", KINDS).rows.rows() == ROWS
    query = f"select * from {TABLE} where id like '%8' and 1 & 1 = 1 -- no table=this"
    assert read(f"{database}?query={query}", KINDS)["id"] == ["008"]


def test_messages(database):
    assert "?table=NAME" in refusal(read, database, KINDS)
    assert "no table 'othr'" in refusal(read, f"{database}?table=othr", KINDS)
    assert "no rows of data" in refusal(read, f"{database}?table=other", KINDS)
    assert "nope" in refusal(read, f"{database}?query=select nope from other", KINDS)


def test_nothing_can_be_written(database):
    for query in (
        f"delete from {TABLE} returning *",
        f"select 1) a; delete from {TABLE}; select * from (select 1",
    ):
        refusal(read, f"{database}?query={query}", KINDS)
    assert read(f"{database}?table={NAME}", KINDS).rows.rows() == ROWS


def test_sqlite_cells_of_any_type():
    many = "with recursive n(i) as (select 1 union all select i + 1 from n where i < 70000)"
    path = sqlite_file(
        [
            "create table t (s)",
            f"{many} insert into t select 1 from n",
            "insert into t values (1.7), ('2')",
        ]
    )
    assert read(f"sqlite:///{Path(path).absolute()}", {"s": "number"})["s"][-3:] == [1, 1.7, 2]


def test_a_missing_database_is_not_created():
    assert "no database file none.sqlite" in refusal(read, "none.sqlite?table=t", {})
    assert not Path("none.sqlite").exists()


def test_a_missing_driver_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "adbc_driver_sqlite.dbapi", None)
    assert 'pip install ".[sqlite]"' in refusal(read, sqlite_file(SETUP), {})


def test_postgres_types_and_read_only_functions(postgres, monkeypatch):
    monkeypatch.setenv("PGPASSWORD", postgres.password)
    key = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
    query = f"select '{key}'::uuid as id, 0.70::numeric as n, 0.7::real as r, 'a'::char(3) as c"
    kinds = {"id": "id", "n": "number", "r": "number", "c": "category"}
    assert read(f"{postgres.address}?query={query}", kinds).rows.row(0) == (1, key, 0.7, 0.7, "a")
    assert "read-only" in refusal(read, f"{postgres.address}?query=select nextval('counter')", {})


def test_postgres_password_from_a_secret_is_never_shown(postgres, monkeypatch):
    monkeypatch.delenv("PGPASSWORD", raising=False)
    address = f"{postgres.address}?sslmode=disable&table={NAME}"
    secrets = {"right": postgres.password, "wrong": "not-the-password"}
    outcome = read(address, KINDS, password_secret="right", secrets=secrets)
    assert outcome.rows.rows() == ROWS and outcome.sources["source"].item() == address
    message = refusal(read, address, KINDS, password_secret="wrong", secrets=secrets)
    assert "authentication failed" in message and "not-the-password" not in message
    broken = address.replace("sslmode=disable", "sslmode")
    assert "7f3a" not in refusal(read, broken, KINDS, password_secret="right", secrets=secrets)


def test_a_server_that_is_down_is_worth_another_try(postgres):
    with pytest.raises(UnavailableError):
        read(postgres.address.replace(str(postgres.port), str(*free_ports(1))), {})


@pytest.mark.parametrize(
    "address",
    [
        "postgresql://me:hunter2@db/sales?table=t",
        "postgresql://me:12/hunter2#?@db/sales",
        "postgresql://me@corp:hunter2@db/sales",
        "postgresql://db/sales?user=me&password=hunter2&table=t",
        "postgresql://db/sales?query=select 1&password=hunter2",
        "s3://key:hunter2@bucket/a.csv",
        "host=db user=me password=hunter2",
    ],
)
def test_a_password_in_an_address_never_becomes_a_setting(address):
    message = refusal(ReadingSettings.parse, {"sources": address})
    assert "PGPASSWORD" in message and "hunter2" not in message


@pytest.mark.parametrize(
    "address",
    [
        "postgresql://me@db:5432/sales?query=select * from t where mail = 'a:b@c.org'",
        "postgresql://me@[::1]:5432/sales?table=t",
        "s3://bucket/10:30@home.csv",
    ],
)
def test_other_addresses_pass(address):
    assert ReadingSettings.parse({"sources": address}).sources == [address]
