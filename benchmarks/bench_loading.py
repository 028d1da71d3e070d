"""Loading: a large CSV, a folder that grows, and parquet read in place."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import numpy as np
import polars as pl

from benchmarks.harness import Bench, Timing, show, time_call
from liftmark.config.reading import ReadingSettings
from liftmark.flows.io.warehouse.dataset import Dataset
from liftmark.flows.io.warehouse.warehouse import open_warehouse
from liftmark.transforms.parsing.fields import Field

GIGABYTE_ROWS = 12_500_000
FIELDS = {
    "id": Field("id", "id"),
    "churn": Field("churn", "category"),
    "partition": Field("partition", "category"),
    **{name: Field(name, "number") for name in ("a", "b", "c")},
}


def scored_rows(count: int, seed: int = 0) -> pl.DataFrame:
    """Ids with leading zeros, two text categories and three scores: 80 bytes a row as CSV."""
    random = np.random.default_rng(seed)
    ids = pl.int_range(seed * count, (seed + 1) * count, eager=True).cast(pl.String)
    partitions = pl.Series(["1_Training", "2_Testing"])
    return pl.DataFrame(
        {
            "id": ids.str.zfill(8),
            "churn": pl.Series(["No", "Yes"]).gather(random.integers(0, 2, count)),
            "partition": partitions.gather(random.integers(0, 2, count)),
            **{name: random.random(count) for name in ("a", "b", "c")},
        }
    )


@contextmanager
def loaded(source: Path, folder: Path) -> Iterator[Dataset]:
    with open_warehouse(
        folder / "warehouse",
        folder / "scratch",
        ReadingSettings(sources=[str(source)]),
        frames={},
        ignore=folder,
        memory=2 << 30,
        secrets=str,
    ) as warehouse:
        yield warehouse.load([str(source)], "sources")


def load(source: Path, folder: Path) -> list[bool]:
    with loaded(source, folder) as dataset:
        return [source.reused for source in dataset.sources]


def bench_loading_csv(bench: Bench) -> None:
    path = bench.folder / "scores.csv"
    rows = scored_rows(bench.rows(GIGABYTE_ROWS))
    rows.write_csv(path)
    folder = bench.folder / "run"

    def first_load() -> Timing:
        shutil.rmtree(folder, ignore_errors=True)
        return time_call(lambda: load(path, folder), repeats=1)

    def bare() -> None:
        with duckdb.connect() as database:
            database.execute("create table scores as from read_csv($path)", {"path": str(path)})

    ours = min((first_load() for _ in range(3)), key=lambda timing: timing.seconds)
    assert ours.answer == [False]
    title = f"Load a CSV of {path.stat().st_size / 1e9:.2f} GB (goal: 0.5x or more)"
    show(title, ours, {"DuckDB read_csv into a table": time_call(bare)})
    with loaded(path, folder) as dataset:
        assert dataset.read(FIELDS).drop("row_number").cast(rows.schema).equals(rows)


def bench_loading_rerun(bench: Bench) -> None:
    days = bench.folder / "days"
    days.mkdir()

    def add_day(day: int) -> None:
        scored_rows(bench.rows(GIGABYTE_ROWS // 100), day).write_csv(days / f"{day:03}.csv")

    for day in range(100):
        add_day(day)
    with TemporaryDirectory(dir=bench.folder) as folder:
        first = time_call(lambda: load(days, Path(folder)), repeats=1)
        add_day(100)
        rerun = time_call(lambda: load(days, Path(folder)), repeats=1)
    assert rerun.answer == [True] * 100 + [False]
    show("Load 100 files again, with 1 more (goal: 5x or more)", rerun, {"the first run": first})


def bench_loading_parquet(bench: Bench) -> None:
    path = bench.folder / "scores.parquet"
    count = bench.rows(20_000_000)
    scored_rows(count).write_parquet(path)

    def typed() -> int:
        with loaded(path, bench.folder / "run") as dataset:
            return sum(map(len, dataset.batches(FIELDS)))

    ours, bare = time_call(typed), time_call(lambda: len(pl.read_parquet(path)))
    assert ours.answer == bare.answer == count
    title = f"Fingerprint, check and type {count:,} rows of parquet"
    show(title, ours, {"polars read_parquet": bare})
