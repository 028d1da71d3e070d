"""A table or query in PostgreSQL, SQLite or DuckDB, opened read-only and streamed to parquet."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, Self
from urllib.parse import quote

import polars as pl
import pyarrow as pa

from liftmark.flows.io.read.arrow_stream import check_names, write_batches, write_selection
from liftmark.flows.io.read.locations import driver
from liftmark.flows.io.read.parquet_files import mounted
from liftmark.sql import query, quoted
from liftmark.transforms.common.errors import InputError, UnavailableError, listing, suggestion
from liftmark.transforms.common.text import folded
from liftmark.transforms.parsing.source import Source, damaged

CONNECT_SECONDS = 20
_SELECTION = re.compile(r"(.*?)[?&](?:table=([^&]*)(&.*)?|query=(.*))", re.DOTALL)
_FILE_SCHEME = re.compile(r"^(?:sqlite|duckdb):///")
_POSTGRES = re.compile(r"^postgres(?:ql)?(?:\+\w+)?://")
_OUTAGE = re.compile(
    "(?i)connection refused|timeout expired|connection timed out|translate host name|is unreachable"
    "|system is (starting up|shutting down)|too many c(lients|onnections)|closed the connection"
    "|terminating connection|database is locked|could not set lock"
)
"""Whole phrases, as a message may also quote a column such as session_timeout."""
_POSTGRES_SPELLINGS = {
    "money": "{0}::numeric::text",
    "numeric": "{0}::text",
    "interval": "{0}::text",
    **dict.fromkeys(
        ("date", "timestamp without time zone", "timestamp with time zone"),
        "case when isfinite({0}) then {0} end",
    ),
}


class DatabaseAddress(NamedTuple):
    """An address such as scores.sqlite?table=june, taken apart."""

    database: str
    table: str | None
    query: str | None

    @classmethod
    def parse(cls, address: str) -> Self:
        if not (found := _SELECTION.fullmatch(address)):
            return cls(_FILE_SCHEME.sub("", address), None, None)
        options = found[3] or ""
        database = found[1] + (options if "?" in found[1] else options.replace("&", "?", 1))
        return cls(_FILE_SCHEME.sub("", database), found[2], found[4])

    def statement(self, name: str, tables: Callable[[], Sequence[Sequence[str]]]) -> str:
        """The query, or one that reads the table whose name the database itself lists."""
        if self.query:
            return f"select * from (\n{self.query.strip().rstrip(';')}\n) as source"
        known = {".".join(parts): parts for parts in tables()}
        wanted = self.table
        if wanted is None:
            found = list(known.values())
        else:
            names = [
                (spelling, parts) for full, parts in known.items() for spelling in {full, parts[-1]}
            ]
            found = [parts for spelling, parts in names if spelling == wanted]
            found = found or [parts for one, parts in names if folded(one) == folded(wanted)]
        if len(found) == 1:
            return "select * from " + ".".join(map(quoted, found[0]))
        if not known:
            raise InputError(f"{name} has no tables that can be read.")
        if wanted is not None and not found:
            raise InputError(f"{name} has no table '{wanted}'. {suggestion(wanted, known)}")
        raise InputError(
            f"{name} could mean the tables {listing(map('.'.join, found))}. "
            "End the address with ?table=NAME or ?query=SELECT ..."
        )


def read_selection(
    name: str, target: Path, password: Callable[[], str | None], decimal: str | None
) -> Source:
    """What an address selects, which is written to `target` as parquet."""
    selection, numbers = DatabaseAddress.parse(name), []
    if _POSTGRES.match(name):
        kind, numbers = "PostgreSQL", _from_postgres(name, selection, target, password())
    elif not (path := Path(selection.database).expanduser().absolute()).is_file():
        raise InputError(f"There is no database file {selection.database}.")
    elif _is_sqlite(path):
        kind, numbers = "SQLite", _from_sqlite(name, selection, target, path, decimal or ".")
    else:
        kind = "DuckDB"
        _from_duckdb(name, selection, target, path)
    source = mounted(name, target, kind)
    return replace(source, rows=_with_numbers(source, numbers), is_text=True)


def _is_sqlite(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(6) == b"SQLite"


def _with_numbers(source: Source, places: Sequence[int]) -> pl.LazyFrame:
    """Type the numbers that came as text, so that no decimal mark is ever asked of them."""
    rows, typed = source.rows.lazy(), []
    for place in places:
        whole = pl.nth(place).replace("", None).str.replace(r"\.0*$", "")
        are_whole = whole.str.contains("^-?[0-9]+$").all()
        fit = whole.cast(pl.Int64, strict=False).count() == whole.count()
        match rows.select(are_whole.alias("whole"), fit.alias("fit")).collect().row(0):
            case (True, True):
                typed.append(whole.cast(pl.Int64))
            case (True, False):  # Long ids, which a float would round.
                typed.append(whole)
            case _:
                typed.append(whole.cast(pl.Float64))
    return rows.with_columns(typed)


def _fetch(cursor: Any, statement: str) -> Any:
    cursor.execute(statement)
    return cursor.fetch_record_batch()


def _rows(cursor: Any, statement: str) -> list[tuple[str, ...]]:
    return [tuple(row.values()) for row in _fetch(cursor, statement).read_all().to_pylist()]


@contextmanager
def _explained(name: str, *errors: type[Exception]) -> Iterator[None]:
    try:
        yield
    except errors as error:
        words = str(error)
        if "No space left" in words:
            raise
        cause = re.sub(r"^[A-Z_]+: (\[\w+\] )?", "", words)
        explained = damaged(name, "a database", Exception(cause))
        if re.search("password authentication|no password supplied", words.partition("\n")[0]):
            raise InputError(f"{explained} Set PGPASSWORD, or pass --password-secret.") from None
        is_down = _OUTAGE.search(words.partition("\n")[0])
        raise (UnavailableError(*explained.args) if is_down else explained) from None


def _described(name: str, cursor: Any, statement: str) -> tuple[Any, list[str]]:
    """The Arrow fields of a statement, and their names as SQL."""
    fields = _fetch(cursor, f"{statement} limit 0").read_all().schema
    check_names(name, fields.names)
    return fields, list(map(quoted, fields.names))


def _from_postgres(
    name: str, selection: DatabaseAddress, target: Path, password: str | None
) -> list[int]:
    """Returns the places of the columns of numbers that were written as text."""
    dbapi = driver("adbc_driver_postgresql.dbapi", "postgres")
    address = _POSTGRES.sub("postgresql://", selection.database)
    options = ["client_encoding=UTF8"]
    options += [f"password={quote(password, safe='')}"] if password else []
    options += [] if "connect_timeout" in address else [f"connect_timeout={CONNECT_SECONDS}"]
    for option in options:
        address += ("&" if "?" in address else "?") + option
    with (
        _explained(name, dbapi.Error, pa.ArrowException, OSError),
        dbapi.connect(address, autocommit=True) as connection,
        connection.cursor() as cursor,
    ):
        cursor.execute("begin read only")
        statement = selection.statement(name, lambda: _rows(cursor, query("list_postgres_tables")))
        fields, columns = _described(name, cursor, statement)
        asked = ", ".join(f"pg_typeof(b.{column})::text as {column}" for column in columns)
        one_row = f"(select) as a left join ({statement} limit 0) as b on true"
        (kinds,) = _rows(cursor, f"select {asked} from {one_row}")
        selected = []
        for column, kind, field in zip(columns, kinds, fields, strict=True):
            # The driver hands over types that Arrow lacks, such as uuid, as bytes.
            is_opaque = isinstance(field.type, pa.BaseExtensionType) or field.type == pa.binary()
            spelling = _POSTGRES_SPELLINGS.get(kind, "{0}::text" if is_opaque else "{0}")
            selected.append(f"{spelling.format(column)} as {column}")
        write_batches(_fetch(cursor, statement.replace("*", ", ".join(selected), 1)), target)
    return [place for place, kind in enumerate(kinds) if kind in ("money", "numeric")]


def _from_sqlite(
    name: str, selection: DatabaseAddress, target: Path, path: Path, decimal: str
) -> list[int]:
    """Any cell may have any type, so all become text. Returns where the columns of numbers are."""
    dbapi = driver("adbc_driver_sqlite.dbapi", "sqlite")
    with (
        _explained(name, dbapi.Error, pa.ArrowException, OSError),
        dbapi.connect(f"{path.as_uri()}?mode=ro") as connection,
        connection.cursor() as cursor,
    ):
        statement = selection.statement(name, lambda: _rows(cursor, query("list_sqlite_tables")))
        columns = _described(name, cursor, statement)[1]
        # SQLite sorts text after numbers.
        asked = ", ".join(f"typeof(max({column})) as {column}" for column in columns)
        (kinds,) = _rows(cursor, statement.replace("*", asked, 1))
        numbers = [place for place, kind in enumerate(kinds) if kind in ("integer", "real")]
        # quote() keeps every digit of a real.
        selected = ", ".join(
            f"case typeof({column}) when 'null' then '' when 'blob' then hex({column}) when 'real' "
            f"then replace(quote({column}), '.', '{'.' if place in numbers else decimal}') "
            f"else cast({column} as text) end as {column}"
            for place, column in enumerate(columns)
        )
        cursor.adbc_statement.set_options(**{"adbc.sqlite.query.batch_rows": "65536"})
        write_batches(_fetch(cursor, statement.replace("*", selected, 1)), target)
    return numbers


def _from_duckdb(name: str, selection: DatabaseAddress, target: Path, path: Path) -> None:
    import duckdb

    offline: dict[str, Any] = {"autoinstall_known_extensions": False}
    with (
        _explained(name, duckdb.Error, pa.ArrowException, OSError),
        duckdb.connect(path, read_only=True, config=offline) as connection,
    ):
        statement = selection.statement(
            name, lambda: connection.execute(query("list_tables")).fetchall()
        )
        write_selection(name, connection.sql(statement), target)
