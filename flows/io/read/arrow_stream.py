"""Writing a stream of Arrow batches as parquet, as fast as they come."""

from itertools import chain
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

SAMPLE_ROWS = 1000
FEW_VALUES = 100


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
