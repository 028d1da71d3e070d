"""A table or query in PostgreSQL, SQLite or DuckDB, opened read-only and streamed to parquet."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, Self
from urllib.parse import quote

from liftmark.flows.io.read.locations import driver
from liftmark.sql import query
from liftmark.transforms.common.errors import InputError, UnavailableError, listing, suggestion
from liftmark.transforms.common.text import folded
from liftmark.transforms.parsing.source import damaged

CONNECT_SECONDS = 20
_SELECTION = re.compile(r"(.*?)[?&](?:table=([^&]*)(&.*)?|query=(.*))", re.DOTALL)
_FILE_SCHEME = re.compile(r"^(?:sqlite|duckdb):///")
_POSTGRES = re.compile(r"^postgres(?:ql)?(?:\+\w+)?://")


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
            return "select * from " + ".".join(map(_quoted, found[0]))
        if not known:
            raise InputError(f"{name} has no tables that can be read.")
        if wanted is not None and not found:
            raise InputError(f"{name} has no table '{wanted}'. {suggestion(wanted, known)}")
        raise InputError(
            f"{name} could mean the tables {listing(map('.'.join, found))}. "
            "End the address with ?table=NAME or ?query=SELECT ..."
        )


def copy_selection(
    name: str, target: Path, password: Callable[[], str | None], decimal: str | None
) -> str:
    """Write what an address selects as parquet, and say which kind of database it is in."""
    from liftmark.flows.io.read.arrow_stream import write_batches

    selection = DatabaseAddress.parse(name)
    if _POSTGRES.match(name):
        kind, opened = "PostgreSQL", _postgres(name, selection, password())
    elif not (path := Path(selection.database).expanduser()).is_file():
        raise InputError(f"There is no database file {selection.database}.")
    else:
        with path.open("rb") as file:
            is_sqlite = file.read(6) == b"SQLite"
        kind, connect = ("SQLite", _sqlite) if is_sqlite else ("DuckDB", _duckdb)
        opened = connect(name, selection, path.absolute())
    with opened as batches:
        if len(set(batches.schema.names)) < len(batches.schema):
            raise InputError(f"{name} gives two columns the same name. Rename one with AS.")
        write_batches(batches, target)
    return kind


def _quoted(identifier: str) -> str:
    return '"' + identifier.replace('"', '""') + '"'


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
        is_down = re.search(
            "(?i)refused|timeout|timed out|translate host|starting up|shutting down|too many|"
            "unreachable|closed the connection|terminating connection|is locked|set lock",
            words.partition("\n")[0],
        )
        if "password" in words.partition("\n")[0]:
            raise InputError(f"{explained} Set PGPASSWORD, or pass --password-secret.") from None
        raise (UnavailableError(*explained.args) if is_down else explained) from None


@contextmanager
def _postgres(name: str, selection: DatabaseAddress, password: str | None) -> Iterator[Any]:
    import pyarrow as pa

    dbapi = driver("adbc_driver_postgresql.dbapi", "postgres")
    address = _POSTGRES.sub("postgresql://", selection.database)
    options = [f"password={quote(password, safe='')}"] if password else []
    options += [] if "connect_timeout" in address else [f"connect_timeout={CONNECT_SECONDS}"]
    for option in options:
        address += ("&" if "?" in address else "?") + option
    with (
        _explained(name, dbapi.Error, pa.ArrowException, OSError),
        dbapi.connect(address, autocommit=True) as connection,
        connection.cursor() as cursor,
    ):
        cursor.execute("begin read only")
        statement = selection.statement(name, lambda: _rows(cursor, query("list_tables")))
        fields = _fetch(cursor, f"{statement} limit 0").read_all().schema
        # The driver hands over types that Arrow lacks, such as uuid, as bytes.
        is_opaque = (
            isinstance(f.type, pa.BaseExtensionType) or f.type == pa.binary() for f in fields
        )
        columns = ", ".join(
            f"{column}::text as {column}" if opaque else column
            for column, opaque in zip(map(_quoted, fields.names), is_opaque, strict=True)
        )
        yield _fetch(cursor, statement.replace("*", columns, 1))


@contextmanager
def _sqlite(name: str, selection: DatabaseAddress, path: Path) -> Iterator[Any]:
    import pyarrow as pa

    dbapi = driver("adbc_driver_sqlite.dbapi", "sqlite")
    with (
        _explained(name, dbapi.Error, pa.ArrowException, OSError),
        dbapi.connect(f"{path.as_uri()}?mode=ro") as connection,
        connection.cursor() as cursor,
    ):
        statement = selection.statement(name, lambda: _rows(cursor, query("list_sqlite_tables")))
        names = _fetch(cursor, f"{statement} limit 0").read_all().schema.names
        # Any cell may have any type, so all become text. quote() keeps every digit of a real.
        columns = ", ".join(
            f"case typeof({column}) when 'real' then quote({column}) when 'null' then '' "
            f"when 'blob' then hex({column}) else cast({column} as text) end as {column}"
            for column in map(_quoted, names)
        )
        cursor.adbc_statement.set_options(**{"adbc.sqlite.query.batch_rows": "65536"})
        yield _fetch(cursor, statement.replace("*", columns, 1))


@contextmanager
def _duckdb(name: str, selection: DatabaseAddress, path: Path) -> Iterator[Any]:
    import duckdb
    import pyarrow as pa

    offline: dict[str, Any] = {"autoinstall_known_extensions": False}
    with (
        _explained(name, duckdb.Error, pa.ArrowException, OSError),
        duckdb.connect(path, read_only=True, config=offline) as connection,
    ):
        statement = selection.statement(
            name, lambda: connection.execute(query("list_tables")).fetchall()
        )
        yield connection.sql(statement).to_arrow_reader(1 << 17)
