"""Folders as Spark, Hive and Delta write them, on a disk and in a bucket alike."""

from pathlib import Path

import polars as pl
import pytest

from tests.reading import read, refusal, write

S = {"s": "number"}


@pytest.fixture(params=["disk", "s3"])
def place(request):
    """Gives the address of the folder `lake`, once its files are written."""

    def address():
        if request.param == "disk":
            return "lake"
        server = request.getfixturevalue("s3_server")
        root = f"{server.bucket}/{request.node.originalname}"
        for path in Path("lake").rglob("*"):
            if path.is_file():
                server.files.pipe_file(f"{root}/{path.relative_to('lake')}", path.read_bytes())
        return f"s3://{root}"

    return address


def parquet(name, *values):
    pl.DataFrame({"s": values}).write_parquet(write(name, b""))


def test_a_delta_table_gives_only_its_current_rows(place):
    deltalake = pytest.importorskip("deltalake", reason="the delta extra is not installed")
    for values in ([1, 2], [3, 4]):
        rows = pl.DataFrame({"s": values, "part": ["a b", "c"]})
        deltalake.write_deltalake("lake/t", rows, mode="overwrite", partition_by="part")
    deltalake.DeltaTable("lake/t").create_checkpoint()
    lake = place()
    for source in (lake, f"{lake}/t", f"{lake}/t/*/*.parquet", f"{lake}/t/**/*.parquet"):
        outcome = read(source, {"s": "number", "part": "text"})
        assert sorted(outcome.rows["s", "part"].rows()) == [(3, "a b"), (4, "c")]
        assert not outcome.findings
    assert read(f"{lake}/t/part=c", S)["s"] == [4]


def test_an_iceberg_table_is_refused_by_name(place):
    parquet("lake/t/data/00000-0.parquet", 1)
    write("lake/t/metadata/00001-a.metadata.json", "{}")
    lake = place()
    for source in (f"{lake}/t", f"{lake}/t/data", f"{lake}/t/data/*.parquet"):
        assert "Iceberg" in refusal(read, source, S)


def test_a_glob_that_matches_folders_reads_every_part(place):
    parquet("lake/a.parquet", 1)
    parquet("lake/b.parquet/part-00000-1f.snappy.parquet", 2)
    write("lake/b.parquet/_SUCCESS", "")
    parquet("lake/c.parquet/day=1/000000_0", 3)
    parquet("lake/c.parquet/day=1/000001_0_copy_1", 4)
    lake = place()
    assert read(f"{lake}/*.parquet", S)["s"] == read(lake, S)["s"] == [1, 2, 3, 4]


def test_a_folder_marker_without_a_slash(s3_server):
    folder = f"s3://{s3_server.bucket}/marked"
    for name, content in {"": b"", "/day=1": b"", "/day=1/a.csv": b"s\n1\n"}.items():
        s3_server.files.pipe_file(folder + name, content)
    for source in (folder, f"{folder}/day=*"):
        outcome = read(source, S)
        assert (outcome["s"], outcome.findings) == ([1], {})
