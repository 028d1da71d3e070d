"""The run's DuckDB, in which datasets and frames are named views for the queries in sql/."""

import glob
import threading
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from tempfile import mkdtemp
from typing import TYPE_CHECKING, Any

import polars as pl

from liftmark.flows.io.warehouse.dataset import Dataset
from liftmark.sql import query
from liftmark.transforms.parsing.fields import Field
from liftmark.transforms.parsing.source import BATCH_ROWS

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection, DuckDBPyRelation

LEAST_MEMORY = 256 << 20
ROW_GROUP = 1 << 17
"""DuckDB gives each thread whole row groups."""


class Database:
    def __init__(self, scratch: Path, memory: int, threads: int | None = None) -> None:
        self.scratch = scratch
        self.memory = max(memory, LEAST_MEMORY)
        self.threads = threads or pl.thread_pool_size()
        self._connection: DuckDBPyConnection | None = None
        self._opening = threading.Lock()
        self._files: list[str] = []

    @property
    def connection(self) -> "DuckDBPyConnection":
        """Opened on first use: frames and parquet files need neither DuckDB nor its import."""
        import duckdb

        with self._opening:
            if self._connection is None:
                self._connection = duckdb.connect(
                    config={
                        "memory_limit": f"{self.memory}B",
                        "temp_directory": mkdtemp(dir=self.scratch),
                        "threads": self.threads,
                        "autoinstall_known_extensions": False,
                        "autoload_known_extensions": False,
                    }
                ).execute("set global TimeZone = 'UTC'")
            return self._connection

    def add_dataset(
        self,
        name: str,
        dataset: Dataset,
        fields: Mapping[str, Field],
        required: Collection[str] = (),
    ) -> None:
        """A view of `row_number` and the typed fields, in the rows that `Dataset.batches` gives."""
        self.add(name, dataset.batches(fields, required=required))

    def add(self, name: str, rows: Path | pl.DataFrame | Iterable[pl.DataFrame]) -> None:
        """A view of a parquet file where it is, or of a frame or batches, which go to disk."""
        if isinstance(rows, Path):
            paths = [rows]
        else:
            folder, paths = Path(mkdtemp(dir=self.scratch)), []
            for batch in [rows] if isinstance(rows, pl.DataFrame) else rows:
                paths.append(folder / f"{len(paths)}.parquet")
                batch.write_parquet(
                    paths[-1],
                    compression="uncompressed",
                    statistics=False,
                    row_group_size=ROW_GROUP,
                )
        self._files += map(str, paths)
        # DuckDB would take brackets and stars in a path for a glob.
        files = [glob.escape(str(path)) for path in paths]
        self.connection.read_parquet(files, hive_partitioning=False).create_view(name)

    def rename(self, view: str, name: str) -> None:
        self.connection.execute(f"drop view if exists {name}; alter view {view} rename to {name}")

    def confine(self) -> None:
        """From now on, no query can reach anything but the views, or change a setting."""
        allowed = [*self._files, *map(glob.escape, self._files)]
        self.connection.execute("set allowed_paths = $paths", {"paths": allowed})
        self.connection.execute(query("confine"))

    def read(self, name: str, **values: Any) -> pl.DataFrame:
        """The result of sql/NAME.sql, with these values bound."""
        return pl.DataFrame(self._select(name, values))

    def batches(self, name: str, rows: int = BATCH_ROWS, **values: Any) -> Iterator[pl.DataFrame]:
        """The same in order and in bounded memory. An empty result is one empty batch."""
        return streamed(self._select(name, values), rows)

    def close(self) -> None:
        if self._connection:
            self._connection.close()

    def _select(self, name: str, values: Mapping[str, Any]) -> "DuckDBPyRelation":
        """On a cursor of its own, so that several results can be read side by side."""
        return self.connection.cursor().sql(query(name), params=values or None)


def streamed(result: "DuckDBPyRelation", rows: int) -> Iterator[pl.DataFrame]:
    reader = result.to_arrow_reader(rows)
    yield pl.DataFrame(next(reader, reader.schema.empty_table()))
    yield from map(pl.DataFrame, reader)
