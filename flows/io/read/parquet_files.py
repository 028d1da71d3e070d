"""Parquet files, which are read where they are."""

from functools import partial
from pathlib import Path

import polars as pl

from liftmark.transforms.parsing.source import PARQUET_FAULTS, Source, damaged


def mounted(name: str, path: Path, read_as: str) -> Source:
    try:
        rows = _scanned(path)
        columns = rows.collect_schema().names()
        return Source(name, columns, rows, rows.select(pl.len()).collect().item(), read_as)
    except PARQUET_FAULTS as error:
        raise damaged(name, "parquet", error) from None


def _scanned(path: Path) -> pl.LazyFrame:
    scan = partial(pl.scan_parquet, path, glob=False, hive_partitioning=False)
    rows = scan()
    schema = rows.collect_schema()
    # Spark's INT96 comes as nanoseconds, which end in 1677 and in 2262.
    narrow = (name for name, kind in schema.items() if kind == pl.Datetime("ns", None))
    if wide := dict.fromkeys(narrow, pl.Datetime("us")):
        downcast = pl.ScanCastOptions(datetime_cast="nanosecond-downcast")
        rows = scan(schema={**schema, **wide}, cast_options=downcast)
    return rows.with_columns(_uuids(path, schema)) if pl.Binary in schema.dtypes() else rows


def _uuids(path: Path, schema: pl.Schema) -> list[pl.Expr]:
    import pyarrow.parquet as pq

    names = {one.path for one in pq.read_metadata(path).schema if one.logical_type.type == "UUID"}
    return [
        pl.nth(place).bin.encode("hex").str.replace("(.{8})(.{4})(.{4})(.{4})", "$1-$2-$3-$4-")
        for place, name in enumerate(schema)
        if name in names
    ]
