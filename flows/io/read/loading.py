"""What the readers of all file formats are given, and what they give back."""

import glob
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from liftmark.config.reading import ReadingSettings
from liftmark.sql import query
from liftmark.transforms.parsing.source import BATCH_CELLS, Reject
from liftmark.transforms.parsing.table_rows import RowLog

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection, DuckDBPyRelation

BATCH_BYTES = 8 << 20


@dataclass(frozen=True)
class Loaded:
    """What is known of a file beside its rows. The warehouse's catalog keeps it."""

    columns: list[str]
    read_as: str
    is_text: bool = False
    has_lines: bool = False
    delimiter: str | None = None
    rejects: list[Reject] = field(default_factory=list)
    value_labels: list[dict[str, str]] = field(default_factory=list)
    notes: dict[str, str] = field(default_factory=dict)
    """Warnings, by the name of their check."""
    weight: str | None = None
    """The column by which the file says that its rows are weighted."""


@dataclass(frozen=True)
class Loading:
    """One file on its way into the warehouse."""

    name: str
    path: Path
    settings: ReadingSettings
    columns: Sequence[str]
    """Names for its columns, if it has no header."""
    scratch: Path
    """An empty folder of its own."""
    connect: Callable[[], "DuckDBPyConnection"]
    log: RowLog

    @property
    def target(self) -> Path:
        """The parquet file to write."""
        return self.scratch / "rows.parquet"

    def select(self, name: str, path: Path, **values: Any) -> "DuckDBPyRelation":
        """A query on a file. DuckDB would take brackets and stars in its path for a glob."""
        return self.connect().sql(query(name), params={"path": glob.escape(str(path)), **values})

    def store(self, name: str, path: Path, **values: Any) -> None:
        """Write a query's rows as the target. DuckDB's own `copy` takes half as long again."""
        rows = self.select(name, path, **values)
        if path.stat().st_size <= BATCH_BYTES:  # Quicker than importing pyarrow.
            pl.DataFrame(rows).write_parquet(self.target, compression="uncompressed")
            return
        from liftmark.flows.io.read.arrow_stream import write_batches

        with path.open("rb") as file:
            lines = max(1, *map(file.read(BATCH_BYTES).count, (b"\n", b"\r")))
        write_batches(
            rows.to_arrow_reader(min(lines, BATCH_CELLS // len(rows.columns))), self.target
        )
