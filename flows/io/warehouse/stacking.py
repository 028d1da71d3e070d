"""Putting runs of small files together as they are read."""

from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from pathlib import Path

import polars as pl

from liftmark.transforms.parsing.source import PARQUET_FAULTS, Source
from liftmark.transforms.parsing.stacks import Stack, layout_of

FEWEST_FILES = 8
SMALL_CELLS = 1 << 17
STACK_CELLS = 1 << 21
ROW_GROUP = 1 << 14
HELD_BYTES = 4 << 20


def stacked(sources: Iterable[Source], spill: Callable[[], Path]) -> Iterator[Source]:
    """The same rows in the same order, with fewer sources. `spill` names a new parquet file."""
    for _, alike in groupby(
        sources, lambda one: layout_of(one) if _cells(one) <= SMALL_CELLS else one
    ):
        files: list[Source] = []
        cells = 0
        for file in alike:
            files.append(file)
            if (cells := cells + _cells(file)) >= STACK_CELLS:
                yield from _stack(files, spill)
                files, cells = [], 0
        yield from _stack(files, spill)


def _cells(source: Source) -> int:
    return source.row_count * len(source.columns)


def _stack(files: list[Source], spill: Callable[[], Path]) -> list[Source]:
    if len(files) < FEWEST_FILES:
        return files
    held = [file.rows for file in files if isinstance(file.rows, pl.DataFrame)]
    if len(held) == len(files):
        rows = pl.concat(held, rechunk=True)
        if rows.estimated_size() <= HELD_BYTES:
            return [Stack(files, rows)]
        together = rows.lazy()
    else:
        together = pl.concat(file.rows.lazy() for file in files)
    path = spill()
    try:
        together.sink_parquet(path, compression="uncompressed", row_group_size=ROW_GROUP)
    except PARQUET_FAULTS:  # Read alone, a damaged file is named, if the job needs that part of it.
        return files
    stored, start = pl.scan_parquet(path, glob=False, hive_partitioning=False), 0
    for file in files:
        file.rows = stored.slice(start, file.row_count)
        start += file.row_count
    return [Stack(files, stored.collect() if path.stat().st_size <= HELD_BYTES else stored)]
