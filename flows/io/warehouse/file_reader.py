"""From a file of any format to a Source: parquet is read in place, the rest is loaded once."""

import json
import lzma
import re
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial
from importlib import import_module
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType

import xxhash

from liftmark.config.reading import ReadingSettings
from liftmark.flows.io.read import text_files
from liftmark.flows.io.read.loading import Loaded, Loading
from liftmark.flows.io.read.locations import File
from liftmark.flows.io.read.parquet_files import mounted
from liftmark.flows.io.warehouse.catalog import Catalog, fingerprint
from liftmark.transforms.common.errors import InputError, UnavailableError, counted
from liftmark.transforms.common.findings import Finding
from liftmark.transforms.parsing.source import Source, damaged
from liftmark.transforms.parsing.table_rows import RowLog

FORMATS = {
    rb"PAR1": "parquet",
    rb"SQLite format 3\0|.{8}DUCK[^ -~]": "databases",
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": "workbooks",
    rb"\$FL[23]@|<stata_dta>|[h-s][\x01\x02]\x01\0": "statistics_files",
    rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*{3}": "statistics_files",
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
    _notes: list[tuple[str, str, str]] = field(default_factory=list)
    _in_place: dict[str, tuple[Path, object]] = field(default_factory=dict)

    def read(self, file: File, is_one_of_many: bool = False) -> Source:
        with _explained(file.name):
            kind = file.path and format_of(file.name, file.path)
            if file.path and kind == "parquet":
                self._in_place[file.name] = file.path, _stamp(file.path)
                source = mounted(file.name, file.path, "parquet")
                source.fingerprint = fingerprint(file.path)
            else:
                with TemporaryDirectory(dir=self.scratch) as folder:
                    may_split = is_one_of_many and kind == "text_files"
                    small = self._small(file, Path(folder)) if may_split else None
                    source = small or self._from_warehouse(file, Path(folder))
        return source.with_constants(file.partitions)

    @property
    def findings(self) -> Iterator[Finding]:
        for check, group in groupby(sorted(self._notes), itemgetter(0)):
            (_, name, note), *others = group
            more = f" So it is with {counted(len(others), 'more file')}." if others else ""
            yield Finding(check, "warning", f"In {name}, {note}{more}")

    def check_unchanged(self) -> None:
        """A file that is read in place is opened again for each pass."""
        for name, (path, stamp) in self._in_place.items():
            if _stamp(path) != stamp:
                raise _changed(name)

    def _small(self, file: File, folder: Path) -> Source | None:
        """To keep such a file in the warehouse would cost more than to read it again."""
        path = file.fetch(folder)
        if path.stat().st_size > text_files.SMALL_BYTES:
            return None
        if not (split := text_files.split_small(self._loading(file, path, folder))):
            return None
        loaded, rows = split
        source = Source(file.name, loaded.columns, rows, len(rows), loaded.read_as)
        return self._described(source, file, loaded, fingerprint(path), reused=False)

    def _from_warehouse(self, file: File, folder: Path) -> Source:
        path = None if file.version else file.fetch(folder)
        stamp = path and _stamp(path)
        content = fingerprint(path) if path else file.version
        options = self.settings.model_dump(include={"delimiter", "encoding", "sheet", "decimal"})
        key = xxhash.xxh3_128_hexdigest(json.dumps([content, options, self.columns]).encode())
        reused = loaded = self.catalog.find(key)
        if loaded is None:
            loading = self._loading(file, path or file.fetch(folder), folder)
            loaded = self._load(loading)
            if path and stamp != _stamp(path):
                raise _changed(file.name)
            self.catalog.add(key, loading.target, loaded)
        source = mounted(file.name, self.catalog.rows(key), file.read_as or loaded.read_as)
        return self._described(source, file, loaded, content, reused is not None)

    def _described(
        self, source: Source, file: File, loaded: Loaded, content: str | None, reused: bool
    ) -> Source:
        self._notes.extend((check, file.name, note) for check, note in loaded.notes.items())
        if loaded.weight and not getattr(self.settings, "weight", None):
            way = " Pass --weight with that column." if hasattr(self.settings, "weight") else ""
            note = f"rows are weighted by '{loaded.weight}', but here each counts once.{way}"
            self._notes.append(("saved_weight", file.name, note))
        return replace(
            source,
            columns=loaded.columns,
            fingerprint=content,
            reused=reused,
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
            raise _changed(file.name)
        return lines

    def _loading(self, file: File, path: Path, folder: Path) -> Loading:
        log = RowLog(file.name, self.settings.max_bad_rows)
        connect = cache(lambda: self.catalog.database.cursor())
        return Loading(file.name, path, self.settings, self.columns, folder, connect, log)


def _module(kind: str) -> ModuleType:
    return import_module(f"liftmark.flows.io.read.{kind}")


def _stamp(path: Path) -> tuple[int, int, int] | None:
    with suppress(FileNotFoundError):
        status = path.stat()
        return status.st_ino, status.st_size, status.st_mtime_ns
    return None


def _changed(name: str) -> UnavailableError:
    return UnavailableError(f"{name} changed while it was read. Run again.")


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
