import gzip
import zipfile
from datetime import UTC, datetime

import pandas as pd
import polars as pl
import pyreadstat
import xlsxwriter

from liftmark.flows.io.read import workbooks
from tests.reading import read, refusal, warehouse, write


def workbook(name, **sheets):
    with xlsxwriter.Workbook(name, {"default_date_format": "dd/mm/yyyy"}) as book:
        for title, rows in sheets.items():
            sheet = book.add_worksheet(title)
            for number, row in enumerate(rows):
                sheet.write_row(number, 1, row)
    return name


def test_workbook_cells_keep_every_digit():
    rows = [
        ["Scores"],
        [],
        ["id", "score", "left", "day"],
        ["007", 0.1234567890123456, True, datetime(2024, 1, 2)],
        [],
        [8, 1e-12, False, "2024-01-03"],
        ["12345678901234567890", 1.234, False, None],
    ]
    workbook("a.xlsx", Notes=[["Read me"], ["first"]], Data=rows, Empty=[])
    outcome = read("a.xlsx", {"id": "id", "score": "number", "left": "category", "day": "time"})
    assert outcome["id"] == ["007", "8", "12345678901234567890"]
    assert outcome["score"] == [0.1234567890123456, 1e-12, 1.234]
    assert outcome["left"] == ["true", "false", "false"]
    assert outcome["day"] == [datetime(2024, 1, day, tzinfo=UTC) for day in (2, 3)] + [None]


def test_late_text_in_a_workbook_is_named_with_its_row():
    workbook("a.xlsx", Data=[[], ["k", "s"], *[["a\nb", 1]] * 1500, ["a", "high"]])
    assert "line 1503, column 's': 'high'" in refusal(read, "a.xlsx", {"s": "number"})


def test_choosing_a_sheet():
    workbook("a.xlsx", May=[["k", "s"], ["a", 1]], June=[["k", "s"], ["a", 2]])
    assert "'May', 'June'. Choose one with --sheet" in refusal(read, "a.xlsx", {"s": "number"})
    assert read("a.xlsx", {"s": "number"}, sheet="june")["s"] == [2]
    assert read("a.xlsx", {"s": "number"}, sheet="May")["s"] == [1]
    assert "Did you mean 'June'" in refusal(read, "a.xlsx", {}, sheet="Jun")
    assert "is empty" in refusal(read, workbook("b.xlsx", Empty=[]), {})


def test_workbook_limits(monkeypatch):
    with xlsxwriter.Workbook("far.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "s"), sheet.write("XFD1048576", "stray")
    assert "reaches to cell XFD1048576" in refusal(read, "far.xlsx", {})
    monkeypatch.setattr(workbooks, "MOST_UNPACKED_BYTES", 1 << 20)
    with zipfile.ZipFile("big.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet1.xml", " " * (2 << 20))
    assert "unpacks to more than" in refusal(read, "big.xlsx", {})


def test_json_lines():
    lines = [
        '{"id": 12345678901234567890123, "y": true, "s": 0.1234567890123456789}',
        "",
        "{broken",
        "[1]",
        *['{"id": "007", "y": false, "s": null}'] * 30_000,
        '{"s": "high", "id": "8"}',
        '{"id": "9", "a.*\\"$": "late", "s": 1e-7}',
    ]
    write("a.jsonl.gz", gzip.compress("\r\n".join(lines).encode("utf-8-sig")))
    kinds = {"id": "id", "y": "category", "s": "number", 'a.*"$': "text"}
    assert "line 3: the row is not a JSON object" in refusal(read, "a.jsonl.gz", kinds)
    outcome = read("a.jsonl.gz", kinds, max_bad_rows=3)
    assert outcome.rows.drop("row_number")[[0, 1, -1]].rows() == [
        ("12345678901234567890123", "true", 0.1234567890123456789, None),
        ("007", "false", None, None),
        ("9", None, 1e-7, "late"),
    ]
    assert outcome.rejects["line"].to_list() == [3, 4, 30_005]


def test_json_lines_with_a_byte_order_mark():
    assert read(write("a.jsonl", '\ufeff{"s": 1}\n{"s": 2}'), {"s": "number"})["s"] == [1, 2]


def test_spss_labels_and_missing_values():
    frame = pd.DataFrame(
        {"id": [1.0, 2.0, 3.0], "left": [1.0, 0.0, 9.0], "age": [30.5, 99.0, 41.0]}
    )
    labels = {"left": {0: "Stayed", 1: "Left"}, "age": {99: "Unknown"}}
    pyreadstat.write_sav(frame, "a.sav", variable_value_labels=labels, missing_ranges={"left": [9]})
    for _ in ("loaded", "reused"):
        outcome = read("a.sav", {"id": "id", "left": "category", "age": "number"})
        assert outcome.rows.rows() == [
            (1, "1", "Left", 30.5),
            (2, "2", "Stayed", 99),
            (3, "3", None, 41),
        ]
    assert read("a.sav", {"left": "text"})["left"] == ["Left", "Stayed", None]
    with warehouse() as opened:
        dataset = opened.load(["a.sav"], "sources")
        codes = ["1", "1.0", "Left", "7"]
        assert [dataset.value_label("left", code) for code in codes] == ["Left"] * 3 + ["7"]
        assert [dataset.native_kind(name) for name in ("left", "age")] == ["category", "number"]


def test_ids_match_across_formats():
    write("a.csv", "User,item\n1,a\n2,b\n")
    pl.DataFrame({"item": ["c"], "user": [1]}).write_parquet("b.parquet")
    outcome = read(["a.csv", "b.parquet"], {"user": "id", "item": "id"})
    assert outcome.rows.rows() == [(1, "1", "a"), (2, "2", "b"), (3, "1", "c")]


def test_names_values_and_paths_stay_text():
    names = ["*", "^s.*$", "a'; drop table loaded_files; --", 'say "$path"', "[b]", "select"]
    frame = pl.DataFrame([pl.Series(name, [f"{name} 1", f"{name} 2"]) for name in names])
    stem = 'it\'s [new] $1 *?/{a,b} "x" [1]*'
    write(f"{stem}.csv", frame.write_csv()), write(f"{stem}.jsonl", frame.write_ndjson())
    with open(f"{stem}.parquet", "wb") as file:  # noqa: PTH123
        frame.write_parquet(file)
    write(stem.replace("[1]*", "1.csv"), "a decoy that the name matches as a glob")
    for source in (f"{stem}.csv", f"{stem}.jsonl", f"{stem}.parquet", frame, frame.to_pandas()):
        with warehouse({"frame": source}) as opened:
            dataset = opened.load([source if isinstance(source, str) else "frame"], "sources")
            assert dataset.columns == names
            for name in names:
                assert dataset.categories(name, 9, "--label") == [f"{name} 1", f"{name} 2"]
