"""Writing a stream of Arrow batches as parquet, as fast as they come."""

from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.parquet as pq

from liftmark.sql import quoted
from liftmark.transforms.common.errors import InputError

if TYPE_CHECKING:
    from duckdb import DuckDBPyRelation

BATCH_ROWS = 1 << 17
SAMPLE_ROWS = 1000
FEW_VALUES = 100
_SPELLINGS = {
    **dict.fromkeys(("interval", "uuid", "time with time zone", "bit", "bignum"), "{0}::text"),
    **dict.fromkeys(
        ("date", "timestamp", "timestamp with time zone"), "if(isfinite({0}), {0}, null)"
    ),
}


def write_selection(name: str, rows: "DuckDBPyRelation", target: Path) -> None:
    """Write what DuckDB selects, in types that polars can hold."""
    check_names(name, rows.columns)
    columns = (
        f"{_SPELLINGS.get(kind.id, '{0}').format(column)} as {column}"
        for column, kind in zip(map(quoted, rows.columns), rows.types, strict=True)
    )
    write_batches(rows.project(", ".join(columns)).to_arrow_reader(BATCH_ROWS), target)


def check_names(name: str, columns: list[str]) -> None:
    if twice := [column for column in columns if columns.count(column) > 1]:
        raise InputError(f"{name} gives two columns the same name: rename '{twice[0]}' with AS.")


def write_batches(batches: pa.RecordBatchReader, target: Path) -> None:
    """Only columns of few values get a dictionary: for others, trying costs more than the rest."""
    first = next(batches, None)
    sample = [] if first is None else [first]
    repetitive = [
        name
        for batch in sample
        for name, cells in zip(batch.schema.names, batch.columns, strict=True)
        if cells.type == pa.string() and len(set(cells[:SAMPLE_ROWS].to_pylist())) <= FEW_VALUES
    ]
    with pq.ParquetWriter(
        target,
        batches.schema,
        compression="none",
        use_dictionary=repetitive,
        write_statistics=False,
    ) as writer:
        for batch in chain(sample, batches):
            writer.write_batch(batch)
