"""From a file of any format to a Source: parquet is read in place, the rest is loaded once."""

import json
import lzma
import re
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType

import xxhash

from liftmark.config.reading import ReadingSettings
from liftmark.flows.io.read.loading import Loaded, Loading
from liftmark.flows.io.read.locations import File
from liftmark.flows.io.read.parquet_files import mounted
from liftmark.flows.io.warehouse.catalog import Catalog, fingerprint
from liftmark.transforms.common.errors import InputError, UnavailableError
from liftmark.transforms.parsing.source import Source, damaged
from liftmark.transforms.parsing.table_rows import RowLog

FORMATS = {
    rb"PAR1": "parquet",
    rb"SQLite format 3\0|.{8}DUCK[^ -~]": "databases",
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": "workbooks",
    rb"\$FL[23]@": "spss",
    rb"ARROW1\0|FEA1\0|\xff{4}": "feather",
    rb"": "text_files",
}
"""By a file's first bytes, the module that reads it. Each is imported only when it is needed."""


def format_of(name: str, path: Path) -> str:
    with _explained(name), path.open("rb") as file:
        start = file.read(16)
    found = next(kind for magic, kind in FORMATS.items() if re.match(magic, start, re.DOTALL))
    return "parquet" if found == "text_files" and name.lower().endswith(".parquet") else found


@dataclass(frozen=True)
class FileReader:
    settings: ReadingSettings
    columns: Sequence[str]
    catalog: Catalog
    scratch: Path

    def read(self, file: File) -> Source:
        with _explained(file.name):
            if file.path and format_of(file.name, file.path) == "parquet":
                source = mounted(file.name, file.path, "parquet")
                source.fingerprint = fingerprint(file.path)
            else:
                source = self._from_warehouse(file)
        return source.with_constants(file.partitions)

    def _from_warehouse(self, file: File) -> Source:
        with TemporaryDirectory(dir=self.scratch) as folder:
            path = None if file.version else file.fetch(Path(folder))
            stamp = path and _stamp(path)
            content = fingerprint(path) if path else file.version
            options = self.settings.model_dump(include={"delimiter", "encoding", "sheet"})
            key = xxhash.xxh3_128_hexdigest(json.dumps([content, options, self.columns]).encode())
            reused = loaded = self.catalog.find(key)
            if loaded is None:
                loading = self._loading(file, path or file.fetch(Path(folder)), Path(folder))
                loaded = self._load(loading)
                if path and stamp != _stamp(path):
                    raise UnavailableError(f"{file.name} changed while it was read. Run again.")
                self.catalog.add(key, loading.target, loaded)
        source = mounted(file.name, self.catalog.rows(key), loaded.read_as)
        return replace(
            source,
            columns=loaded.columns,
            fingerprint=content,
            reused=reused is not None,
            delimiter=loaded.delimiter,
            is_text=loaded.is_text,
            rejects=loaded.rejects,
            value_labels=dict(enumerate(loaded.value_labels)),
            find_lines=partial(self._lines, file, source.row_count) if loaded.has_lines else None,
        )

    def _load(self, loading: Loading) -> Loaded:
        kind = format_of(loading.name, loading.path)
        if kind == "databases":
            raise InputError(f"{loading.name} is a database. Name it as a local source of its own.")
        if kind == "feather":
            raise InputError(f"{loading.name} is a Feather or Arrow file. Save it as parquet.")
        if kind == "parquet":  # A download.
            columns = mounted(loading.name, loading.path, "parquet").columns
            loading.path.replace(loading.target)
            return Loaded(list(columns), "parquet")
        loaded: Loaded = _module(kind).load(loading)
        return loaded

    def _lines(self, file: File, row_count: int, rows: Sequence[int]) -> list[int]:
        """Lines are wanted only for bad rows, so they are found by reading the file again."""
        with _explained(file.name), TemporaryDirectory(dir=self.scratch) as folder:
            loading = self._loading(file, file.fetch(Path(folder)), Path(folder))
            reader = _module(format_of(file.name, loading.path))
            lines: list[int] = reader.find_lines(loading, row_count, rows)
        if len(lines) != len(rows):
            raise UnavailableError(f"{file.name} changed while it was read. Run again.")
        return lines

    def _loading(self, file: File, path: Path, folder: Path) -> Loading:
        log = RowLog(file.name, self.settings.max_bad_rows)
        connect = cache(lambda: self.catalog.database.cursor())
        return Loading(file.name, path, self.settings, self.columns, folder, connect, log)


def _module(kind: str) -> ModuleType:
    return import_module(f"liftmark.flows.io.read.{kind}")


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except (PermissionError, FileNotFoundError) as error:
        raise InputError(f"{name} cannot be opened: {error.strerror}.") from None
    except (EOFError, zlib.error, lzma.LZMAError, OSError) as error:
        if getattr(error, "errno", None):
            raise
        raise damaged(name, "a compressed file", error) from None
