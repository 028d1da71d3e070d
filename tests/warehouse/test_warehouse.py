import os
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

from liftmark import InputError
from liftmark.flows.io.warehouse import catalog
from liftmark.transforms.parsing.column import ColumnParser
from liftmark.transforms.parsing.fields import Field
from tests.reading import WAREHOUSE, read, refusal, warehouse, write

S = {"s": "number"}


def day(number, folder="days"):
    return write(f"{folder}/{number}.csv", f"k,s\na,{number}\n")


def test_a_rerun_loads_what_is_new_and_forgets_what_is_gone():
    day(1), day(2)
    assert read("days", S).sources["reused"].to_list() == [False, False]
    day(3), Path("days/1.csv").unlink()
    outcome = read("days", S)
    assert outcome["s"] == [2, 3]
    assert outcome.sources["reused"].to_list() == [True, False]
    assert len(list(WAREHOUSE.glob("*.parquet"))) == 2
    assert not outcome.findings


def test_a_file_rewritten_with_the_same_size_and_time_is_noticed():
    before = Path(day(1)).stat()
    read("days", S)
    write("days/1.csv", "k,s\na,9\n")
    os.utime("days/1.csv", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert read("days", S)["s"] == [9]


def test_a_change_of_options_takes_effect():
    write("a.csv", "s;t,s\n1;2,3\n")
    assert read("a.csv", S, delimiter=";")["s"] == [1]
    assert read("a.csv", S, delimiter="comma")["s"] == [3]
    write("b.csv", "1,2\n")
    assert read("b.csv", S, columns="s,t")["s"] == [1]
    assert read("b.csv", S, columns="t,s")["s"] == [2]


def test_a_failed_run_forgets_nothing():
    day(1), day(2)
    read("days", S)
    refusal(read, "days/1.csv", {"typo": "id"})
    assert read("days", S).sources["reused"].all()


def flip_a_digit(path):
    path.write_bytes(path.read_bytes().replace(b"777", b"778"))


@pytest.mark.parametrize(
    ("pattern", "damage"),
    [
        ("*.json", lambda path: path.write_bytes(b"junk" * 5000)),
        ("*.json", lambda path: path.write_bytes(path.read_bytes()[:130])),
        ("*.json", lambda path: path.write_bytes(b"")),
        ("*.json", Path.unlink),
        ("*.parquet", Path.unlink),
        ("*.parquet", flip_a_digit),
    ],
)
def test_a_damaged_warehouse_is_rebuilt(pattern, damage):
    read(day(777), S)
    damage(*WAREHOUSE.glob(pattern))
    outcome = read("days", S)
    assert outcome["s"] == [777]
    assert "was damaged" in outcome.findings["warehouse_rebuilt"]
    again = read("days", S)
    assert again.sources["reused"].all() and not again.findings


def test_a_warehouse_of_another_version_is_rebuilt(monkeypatch):
    read(day(1), S)
    monkeypatch.setattr(catalog, "FORMAT", catalog.FORMAT + 1)
    outcome = read("days", S)
    assert "another version" in outcome.findings["warehouse_rebuilt"]
    assert outcome.sources["reused"].to_list() == [False]


def test_what_a_folder_or_glob_never_yields():
    day(1), day(2, "days/deeper")
    for name in (".hidden.csv", "~$book.xlsx", ".git/1.csv", "_SUCCESS", "job/latest.txt"):
        write(f"days/{name}", "not data")
    run = "runs/20240102T030405.000006Z-0a1b"
    day(8, f"days/job/{run}"), write("days/job/.liftmark/lock", ""), day(9, f"out/{run}")
    write("days/notes.md", "not data")
    outcome = read(".", S)
    assert outcome["s"] == [1, 2]
    assert "notes.md" in outcome.findings["files_passed_over"]
    assert read("**/*.csv", S)["s"] == [1, 2]
    assert read(["days/*.csv", "days/1.csv"], S)["s"] == [1]
    assert read("days/job/runs/*/*.csv", S)["s"] == [8]
    assert "own output" in refusal(read, f"out/{run}/9.csv", S)


def test_a_glob_below_a_folder_with_brackets():
    day(1, "data [old]"), day(2, "data o")
    assert read("data [old]/*.csv", S)["s"] == [1]


def test_partition_folders_are_columns():
    frame = pl.DataFrame({"part": ["a b", "c"], "s": [1, 2]})
    for (part,), rows in frame.partition_by("part", as_dict=True, include_key=False).items():
        rows.write_parquet(f"table/part={part.replace(' ', '%20')}/0.parquet", mkdir=True)
    assert read("table", {"part": "category", **S}).rows.drop("row_number").rows() == frame.rows()


def test_missing_things_are_named():
    day(1), write("days/2.csv", "k,t\na,2\n"), Path("empty").mkdir()
    assert "days/2.csv has no column 's'" in refusal(read, "days", S)
    assert refusal(read, "days/1.cvs", S) == (
        "There is no file or folder days/1.cvs. Did you mean '1.csv'?"
    )
    for source in ("empty", "days/*.parquet", "nowhere/*.csv"):
        assert f"no data files in {source}" in refusal(read, source, S)
    for source in ("days/1.csv/x", "x" * 5000):
        assert "no file or folder" in refusal(read, source, S)


def test_a_day_with_no_rows_is_fine_and_a_copy_is_pointed_out():
    day(1), write("days/2.csv", "k,s\n"), write("days/1 (copy).csv", "k,s\na,1\n")
    outcome = read("days", {"k": "category", **S})
    assert outcome.sources["rows_read"].to_list() == [1, 1, 0]
    assert "1 (copy).csv" in outcome.findings["identical_files"]


def test_rows_count_once_however_often_they_are_read():
    (
        write("days/1.csv", "k,s\n" + "a,1\n" * 9 + ",2\n,bad\n"),
        write("days/2.csv", "k,s\na,\nb,3\nc,4\n"),
    )
    with warehouse(max_bad_rows=1) as opened:
        dataset = opened.load(["days"], "sources")
        fields = {"k": Field("k", "id"), "s": Field("s", "number")}
        for rows in (1, 4, 100):
            assert sum(map(len, dataset.batches(fields, rows, required=fields))) == 11
        dataset.leave_out([11, 12, 14])
        counts = opened.sources().select("rows_used", "rows_left_out", "rows_rejected")
    assert counts.rows() == [(9, 1, 1), (1, 2, 0)]


def test_a_csv_needs_no_heavy_library():
    script = f"""
import sys
from pathlib import Path
from liftmark.config.reading import ReadingSettings
from liftmark.transforms.parsing.fields import Field
from liftmark.flows.io.warehouse.warehouse import open_warehouse
with open_warehouse(
    Path("w"), Path("s"), ReadingSettings(sources="a"), frames={{}},
    ignore=Path("o"), memory=0, secrets=str
) as warehouse:
    warehouse.load([{day(1)!r}], "sources").read({{"k": Field("k", "category")}})
print(*{{"pandas", "pyarrow", "fastexcel", "pyreadstat", "fsspec", "numba"}} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""


def test_a_parquet_file_that_is_replaced_during_a_run():
    pl.DataFrame({"s": [1.0, 2.0]}).write_parquet("a.parquet")
    with pytest.raises(InputError, match="changed while it was read"), warehouse() as opened:
        dataset = opened.load(["a.parquet"], "sources")
        pl.DataFrame({"t": ["a"] * 999, "s": range(999)}).write_parquet("a.parquet")
        dataset.read({"s": Field("s", "number")})
        opened.sources()


def test_batches_of_long_text_are_sized_in_bytes():
    pl.DataFrame({"note": [f"{n}{'x' * 10_000}" for n in range(5000)]}).write_parquet("a.parquet")
    with warehouse() as opened:
        batches = opened.load(["a.parquet"], "sources").batches({"note": Field("note", "text")})
        sizes = [batch["note"].str.len_bytes().sum() for batch in batches]
    assert sum(sizes) > 50e6 and max(sizes) < 20e6


def test_a_column_is_parsed_once(monkeypatch):
    parsed, parse = [], ColumnParser.read
    monkeypatch.setattr(ColumnParser, "read", lambda *a: parsed.append(len(a[2])) or parse(*a))
    with warehouse() as opened:
        dataset = opened.load([write("a.csv", "s\n" + "1.5\n" * 100)], "sources")
        for rows in (100, 7, 30):
            batches = dataset.batches({"s": Field("s", "number")}, rows)
            assert sum(batch["s"].sum() for batch in batches) == 150
    assert sum(parsed) == 100


def test_a_column_of_words_is_not_blamed_on_its_rows():
    message = refusal(read, write("a.csv", "k,s\n" + "a,high\nb,low\n" * 5), S)
    assert "right one" in message and "--max-bad-rows" not in message
