"""Parquet files, which are read where they are."""

from pathlib import Path

import polars as pl

from liftmark.transforms.parsing.source import PARQUET_FAULTS, Source, damaged


def mounted(name: str, path: Path, read_as: str) -> Source:
    try:
        rows = pl.scan_parquet(path, glob=False, hive_partitioning=False)
        columns = rows.collect_schema().names()
        return Source(name, columns, rows, rows.select(pl.len()).collect().item(), read_as)
    except PARQUET_FAULTS as error:
        raise damaged(name, "parquet", error) from None
