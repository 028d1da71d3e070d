"""Frames given from Python. Those in memory are read where they are."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import polars as pl

from liftmark.flows.io.read.parquet_files import mounted
from liftmark.transforms.common.errors import InputError
from liftmark.transforms.parsing.source import Source


def frame_source(name: str, frame: Any, spill: Path) -> Source:
    if isinstance(frame, pl.LazyFrame):
        # Run once: a query may be costly, and may give its rows in another order the next time.
        frame.sink_parquet(spill, compression="snappy")
        return mounted(name, spill, "frame")
    return in_memory(name, frame)


def in_memory(name: str, frame: Any) -> Source:
    columns, rows = _from_pandas(frame) if hasattr(frame, "iloc") else _from_arrow(name, frame)
    return Source(name, columns, rows, len(rows), "frame")


def frame_of_arrays(arrays: Mapping[Any, Any]) -> pl.DataFrame:
    """Arrays, lists or series side by side, by position."""
    columns = []
    for name, values in arrays.items():
        if len(shape := getattr(values, "shape", [0])) != 1 or isinstance(values, str):
            raise InputError(
                f"'{name}' must have one value for each row, but its shape is {tuple(shape)}. "
                "Of predict_proba, give the positive class's column, [:, 1]."
            )
        cells = _series(values) if hasattr(values, "iloc") else pl.Series(values, strict=False)
        columns.append(cells.alias(str(name)))
    if len({len(cells) for cells in columns}) > 1:
        lengths = ", ".join(f"'{cells.name}' {len(cells):,}" for cells in columns)
        raise InputError(f"The arrays differ in length: {lengths}.")
    return pl.DataFrame(columns)


def _from_arrow(name: str, frame: Any) -> tuple[list[str], pl.DataFrame]:
    if not (hasattr(frame, "__arrow_c_stream__") or hasattr(frame, "__arrow_c_array__")):
        raise InputError(
            f"{name} is a {type(frame).__name__}, not a polars, pandas or Arrow frame."
        )
    rows = frame if isinstance(frame, pl.DataFrame) else pl.DataFrame(frame)
    return rows.columns, rows


def _from_pandas(frame: Any) -> tuple[list[str], pl.DataFrame]:
    """A named index is a column too. pandas allows names that are repeated or are not text."""
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    named = [(name, frame.index.get_level_values(name).to_series()) for name in levels]
    named += frame.items()
    rows = pl.DataFrame({str(place): _series(cells) for place, (_, cells) in enumerate(named)})
    return [str(name) for name, _ in named], rows


def _series(cells: Any) -> pl.Series:
    import pyarrow as pa

    try:
        values = pa.array(cells, from_pandas=True)
        kind = values.type.value_type if pa.types.is_dictionary(values.type) else values.type
        if not isinstance(kind, pa.BaseExtensionType):
            return pl.Series(values)
    except (pa.ArrowException, OverflowError, pl.exceptions.PolarsError):
        pass  # Numbers and text in one column, say: read them as a CSV export would have them.
    return pl.Series(pa.array(cells.astype("string"), from_pandas=True))
