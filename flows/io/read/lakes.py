"""Delta and Iceberg tables, whose folders also hold files that are no longer part of them."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from liftmark.flows.io.read.locations import File, Found, driver
from liftmark.transforms.common.errors import InputError
from liftmark.transforms.parsing.source import damaged


class Store(NamedTuple):
    """A disk or a bucket."""

    address: Callable[[str], str]
    """A file's whole address, with slashes."""
    exists: Callable[[str], bool]
    names_in: Callable[[str], list[str]]
    options: Mapping[str, str] | None = None


def current_files(found: Found, store: Store) -> Found:
    """The files, with each Delta table in place of those that lie in its folder."""

    @cache
    def delta_table(folder: str) -> str | None:
        parent, _, name = folder.rpartition("/")
        if not parent or folder.endswith("/"):
            return None
        if name in ("data", "metadata") and any(
            one.endswith(".metadata.json") for one in store.names_in(f"{parent}/metadata")
        ):
            raise InputError(
                f"{parent} is an Iceberg table, whose folder also holds rows that were deleted. "
                "Liftmark cannot read it: export the table as parquet."
            )
        return folder if store.exists(f"{folder}/_delta_log") else delta_table(parent)

    tables: defaultdict[str | None, list[File]] = defaultdict(list)
    for file in found.files:
        may_be_part = file.name.endswith((".parquet", ".json"))
        folder = store.address(file.name).rpartition("/")[0] if may_be_part else ""
        tables[delta_table(folder)].append(file)
    files = [
        one
        for table, parts in tables.items()
        for one in (_of_delta_table(table, parts, store) if table else parts)
    ]
    passed_over = [name for name in found.passed_over if "_delta_log" not in name]
    return replace(found, files=files, passed_over=passed_over)


def _of_delta_table(address: str, found: list[File], store: Store) -> list[File]:
    deltalake = driver("deltalake", "delta")
    with _explained(address):
        table = deltalake.DeltaTable(address, storage_options=store.options)
        current = {store.address(name) for name in table.file_uris()}
    current |= set(map(unquote, current))
    kept = [file for file in found if store.address(file.name) in current]
    if len(kept) < len(table.file_uris()):
        if kept and table.protocol().min_reader_version == 1:
            return kept
        raise InputError(f"{address} is a Delta table. Name its folder, and filter with --query.")

    def fetch(folder: Path) -> Path:
        import pyarrow as pa

        from liftmark.flows.io.read.arrow_stream import write_batches

        with _explained(address):
            write_batches(pa.RecordBatchReader.from_stream(table.scan()), folder / "table")
        return folder / "table"

    version = f"{table.metadata().id}/{table.version()}"
    return [File(address, fetch, version=version, read_as=f"Delta, version {table.version()}")]


@contextmanager
def _explained(address: str) -> Iterator[None]:
    try:
        yield
    except (driver("deltalake.exceptions", "delta").DeltaError, ValueError, OSError) as error:
        raise damaged(address, "a Delta table", error) from None
