"""Writing a declared table as one parquet file."""

from collections.abc import Iterable, Iterator
from io import BytesIO
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl
from polars.io.plugins import register_io_source

from liftmark.transforms.tables.declaration import Table

ROW_GROUP_ROWS = 1 << 18


def write_table(
    table: Table, rows: pl.DataFrame | Iterable[pl.DataFrame], folder: Path, run_id: str
) -> None:
    """Validate and write a frame, or a stream of them in memory that does not grow with it."""
    path = folder / f"{table.name}.parquet"
    options: dict[str, Any] = {"compression": "snappy", "row_group_size": ROW_GROUP_ROWS}
    if isinstance(rows, pl.DataFrame):
        table.conform(rows).with_columns(run_id=pl.lit(run_id)).write_parquet(path, **options)
        return

    # Text is written several times as fast from an Enum. Parquet stores both alike, and the file
    # is marked as holding plain text.
    stamp = pl.lit(run_id, pl.Enum([run_id]))
    pieces = (table.conform(piece, keep_enums=True).with_columns(run_id=stamp) for piece in rows)
    declared = pl.DataFrame(schema={**table.schema, "run_id": pl.String()})
    first = next(pieces, declared)
    faults: list[BaseException] = []

    def stream(*_pushed_down: object) -> Iterator[pl.DataFrame]:
        try:
            for piece in chain([first], pieces):
                yield piece if piece.schema == first.schema else piece.cast(first.schema)
        except BaseException as fault:  # polars would turn it into an error of its own.
            faults.append(fault)

    register_io_source(stream, schema=first.schema).sink_parquet(
        path, metadata=_schema_metadata(declared), **options
    )
    if faults:
        raise faults[0]


def _schema_metadata(empty: pl.DataFrame) -> dict[str, str]:
    file = BytesIO()
    empty.write_parquet(file)
    return pl.read_parquet_metadata(file.getvalue())
