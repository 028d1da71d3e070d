"""What the warehouse keeps between runs: a parquet file per source, listed in a DuckDB database.

All of it can be made again from the sources, so whatever is damaged or outdated is thrown away.
"""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, NamedTuple

import xxhash

from liftmark.flows.io.read.loading import Loaded
from liftmark.sql import query
from liftmark.transforms.common.findings import Finding
from liftmark.transforms.parsing.source import Reject

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

FORMAT = 2
"""Raise this whenever the same file would now be loaded differently."""
LEAST_MEMORY = 256 << 20


class Entry(NamedTuple):
    checksum: str
    description: str


def fingerprint(path: Path) -> str:
    """A hash of the whole content, since size and time stamp can stay the same."""
    digest, buffer = xxhash.xxh3_128(), memoryview(bytearray(1 << 19))
    with path.open("rb", buffering=0) as file:
        while size := file.readinto(buffer):
            digest.update(buffer[:size])
    return digest.hexdigest()


class Catalog:
    def __init__(self, folder: Path, scratch: Path, memory: int) -> None:
        self.findings: list[Finding] = []
        self._folder = folder
        self._path = folder / "catalog.duckdb"
        self._config: dict[str, Any] = {
            "memory_limit": f"{max(memory, LEAST_MEMORY)}B",
            "temp_directory": str(scratch / "duckdb"),
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
        }
        self._earlier: dict[str, Entry] = {}
        self._added: dict[str, Entry] = {}
        self._used: set[str] = set()

    @cached_property
    def database(self) -> "DuckDBPyConnection":
        """Opened on first use: frames and parquet files need neither DuckDB nor its import."""
        import duckdb

        try:
            if not self._path.exists() and any(self._folder.glob("*.parquet")):
                self._rebuilt("was damaged")
            self._earlier = self._listed()
        except (duckdb.Error, LookupError) as error:
            if "No space left" in str(error):
                raise
            is_other = isinstance(error, LookupError)
            self._rebuilt(
                "was written by another version of Liftmark" if is_other else "was damaged"
            )
            shutil.rmtree(self._folder)
        self._folder.mkdir(parents=True, exist_ok=True)
        return duckdb.connect(config=self._config)

    def rows(self, key: str) -> Path:
        return self._folder / f"{key}.parquet"

    def find(self, key: str) -> Loaded | None:
        """What an earlier run loaded under this key, if it is still whole."""
        self._used.add(key)
        if (entry := self._earlier.get(key)) is None:
            return None
        with suppress(OSError):
            if self._checksum(key, entry.description) == entry.checksum:
                about = json.loads(entry.description)
                return Loaded(**about | {"rejects": [Reject(*one) for one in about["rejects"]]})
        self._rebuilt("was damaged")
        return None

    def add(self, key: str, rows: Path, loaded: Loaded) -> None:
        if key in self._added:  # A copy of a file that this run has loaded.
            return
        rows.replace(self.rows(key))
        description = json.dumps(asdict(loaded))
        self._added[key] = Entry(self._checksum(key, description), description)

    def close(self, forget_unused: bool) -> None:
        """Record what was loaded. Only a run that got through knows which files are gone."""
        if "database" not in vars(self) and not (forget_unused and self._path.exists()):
            return
        self.database.close()
        unused = self._earlier.keys() - self._used if forget_unused else set()
        if unused or self._added:
            self._record(stale=sorted(unused | (self._earlier.keys() & self._added.keys())))
        kept = (self._earlier.keys() - unused) | self._added.keys()
        for path in self._folder.glob("*.parquet"):
            if path.stem not in kept:
                path.unlink()

    def _listed(self) -> dict[str, Entry]:
        if not self._path.exists():
            return {}
        with self._copy() as (database, _):
            listed = database.execute(query("list_loaded_files")).fetchall()
        if {row[1] for row in listed} - {_version()}:
            raise LookupError
        return {key: Entry(*entry) for key, _, *entry in listed}

    def _record(self, stale: list[str]) -> None:
        with self._copy() as (database, path):
            if stale:
                database.execute(query("forget_loaded_files"), {"keys": stale})
            if self._added:
                checksums, descriptions = map(list, zip(*self._added.values(), strict=True))
                values = {"checksums": checksums, "descriptions": descriptions}
                values |= {"keys": list(self._added)}
                database.execute(query("record_loaded_files"), {**values, "version": _version()})
            database.close()
            shutil.copyfile(path, self._path.with_suffix(".new")).replace(self._path)

    @contextmanager
    def _copy(self) -> Iterator[tuple["DuckDBPyConnection", Path]]:
        """The catalog, in a temporary folder: DuckDB cannot open a path with ? or \\ in it."""
        import duckdb

        with TemporaryDirectory() as folder:
            path = Path(folder, self._path.name)
            if self._path.exists():
                shutil.copyfile(self._path, path)
            with duckdb.connect(path, config=self._config) as database:
                database.execute(query("create_catalog"))
                yield database, path

    def _checksum(self, key: str, description: str) -> str:
        return xxhash.xxh3_128_hexdigest((fingerprint(self.rows(key)) + description).encode())

    def _rebuilt(self, cause: str) -> None:
        message = f"The warehouse {cause}, so it was rebuilt from the sources."
        self.findings = [Finding("warehouse_rebuilt", "info", message)]


def _version() -> str:
    return f"{version('liftmark')}/{FORMAT}"
