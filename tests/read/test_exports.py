"""What real exports hold beside their rows, and what they do to values."""

import bz2
import zipfile
from datetime import date, datetime

import pandas as pd
import polars as pl
import pytest

from liftmark.transforms.parsing.records import LONGEST_LINE
from tests.reading import column, read, refusal, write

KINDS = {"id": "id", "y": "category", "score": "number"}
HEADER, BODY = "id,y,score\n", "a,1,0.9\nb,0,0.8\n"
ROWS = [(1, "a", "1", 0.9), (2, "b", "0", 0.8)]


def test_two_stray_quotes_swallow_no_rows():
    notes = ["x"] * 100
    notes[10], notes[90] = '"Best', 'TV 42"'
    write("a.tsv", "n\tnote\n" + "".join(f"{n}\t{note}\n" for n, note in enumerate(notes)))
    assert read("a.tsv", {"note": "text"})["note"] == notes
    write("a.csv", 'id,y,note\n1,1,"5 inch\n2,0,x\n3,1,screen 7"\n4,0,z\n')
    assert "line 2: the row has a quote" in refusal(read, "a.csv", {"id": "id"})
    assert read("a.csv", {"id": "id"}, max_bad_rows=1)["id"] == ["2", "3", "4"]


def test_an_address_on_two_lines_is_one_cell():
    address = "12 Main St, Apt 4\nSpringfield, IL"
    write("a.csv", f'id,address,score\n1,"{address}",0.9\n2,x,0.1\n')
    assert read("a.csv", {"address": "text"})["address"] == [address, "x"]


@pytest.mark.parametrize("delimiter", ",|")
@pytest.mark.parametrize(
    ("encoding", "values"),
    [
        *((encoding, pair) for encoding in ("gbk", "big5") for pair in ("男女", "是否")),
        ("cp1252", ["España", "France"]),
        ("cp1251", ["Москва", "Казань"]),
    ],
)
def test_a_few_words_in_an_older_encoding(encoding, values, delimiter):
    cells = [values[n % 2] for n in range(1000)]
    lines = ["id,x,s", *(f"{n},{cell},0.{n}" for n, cell in enumerate(cells))]
    write("a.csv", "\n".join(lines).replace(",", delimiter), encoding)
    assert read("a.csv", {"x": "text"}, encoding=encoding)["x"] == cells


def test_one_bad_byte_in_utf8_stops_at_its_line():
    write("a.csv", ("id,x\n" + "1,España\n" * 5).encode() + b"2,caf\xe9\n")
    assert "line 7: the text is not valid utf-8" in refusal(read, "a.csv", {"x": "text"})


@pytest.mark.parametrize(
    ("content", "lines"),
    [
        (BODY + "Total,1,1.7\nExported by Bob,,\n", [4, 5]),
        (BODY + "Total,1,1.7\nAverage,0.5,0.85\n", [4, 5]),
        (BODY + "Total (2 rows),1,1.7\n", [4]),
        ("a,1,0.9\nSubtotal,1,0.9\nb,0,0.8\n", [3]),
    ],
)
def test_totals_anywhere(content, lines):
    write("a.csv", HEADER + content)
    assert f"line {lines[0]}: the row is a totals row" in refusal(read, "a.csv", KINDS)
    outcome = read("a.csv", KINDS, max_bad_rows=2)
    assert (outcome.rows.rows(), outcome.rejects["line"].to_list()) == (ROWS, lines)


def test_a_customer_called_total_is_data():
    write("a.csv", HEADER + "Total,1,0.5\nColgate Total,1,0.5\n" + BODY)
    assert len(read("a.csv", KINDS).rows) == 4


def test_a_row_of_units():
    write("a.csv", HEADER + "text,flag,%\n" + BODY * 10)
    assert "line 2: the row has words above" in refusal(read, "a.csv", {"id": "id"})


@pytest.mark.parametrize(
    "content",
    [
        "Report,Churn\nOwner,Bob\n\n" + HEADER + BODY,
        "Report,Churn,\nOwner,Bob,\n,,\n" + HEADER + BODY,
        " id | y | score \n----+---+-------\n a | 1 |   0.9\n b | 0 |   0.8\n(2 rows)\n\n",
        HEADER + "--,-,-----\n" + BODY + "\n(2 rows affected)\n",
        bz2.compress((HEADER + BODY).encode(), 1),
    ],
)
def test_what_surrounds_a_table(content):
    assert read(write("a.csv", content), KINDS).rows.rows() == ROWS


def test_titles_as_wide_as_the_table():
    write("a.csv", "Report,Churn\nOwner,Bob\n\ny,score\n1,0.9\n0,0.8\n")
    assert read("a.csv", {"score": "number"})["score"] == [0.9, 0.8]


def test_a_name_that_starts_like_a_comment():
    write("a.csv", "# of calls,y\n3,1\n4,0\n")
    assert read("a.csv", {"# of calls": "number"})["# of calls"] == [3, 4]


def test_messages_name_the_cause():
    write("r.txt", '"y" "score"\n' + "".join(f'"{n}" 1 0.9\n' for n in range(1, 9)))
    assert "row.names = FALSE" in refusal(read, "r.txt", {"y": "text"})
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.writestr("a.csv", HEADER + BODY)
    assert "is a zip archive" in refusal(read, "a.zip", KINDS)
    pl.DataFrame({"y": [1]}).write_ipc("a.feather")
    assert "Feather" in refusal(read, "a.feather", KINDS)
    write("long.csv", HEADER + BODY * 1000 + "x" * (LONGEST_LINE + 9) + ",1,1\n")
    assert "past the limit" in refusal(read, "long.csv", KINDS)


def test_empty_files_and_notes_in_a_folder():
    write("in/a.csv", HEADER + BODY), write("in/b.csv", ""), write("in/README.txt", "Ask Bob.\n")
    outcome = read("in", KINDS)
    assert outcome.rows.rows() == ROWS
    assert "b.csv" in outcome.findings["empty_files"]
    assert "README.txt" in outcome.findings["files_passed_over"]


@pytest.mark.parametrize("name", ["a?b", "a\\b"])
def test_the_warehouse_may_have_any_path(name, tmp_path, monkeypatch):
    (tmp_path / name).mkdir(exist_ok=True, parents=True)
    monkeypatch.chdir(tmp_path / name)
    write("a.csv", HEADER + BODY)
    assert [read("a.csv", KINDS).sources["reused"][0] for _ in range(2)] == [False, True]


def test_a_day_has_one_spelling_in_every_format():
    days = pl.DataFrame({"day": [date(2024, 1, 1)], "n": 1})
    days.write_csv(write("in/a.csv", ""))
    days.write_excel("in/b.xlsx")
    days.cast({"day": pl.Datetime}).write_parquet("in/c.parquet")
    assert read("in", {"day": "category"})["day"] == ["2024-01-01"] * 3


def test_accents_have_one_spelling():
    assert len(set(column(["Z\u00fcrich", "Zu\u0308rich"], "category"))) == 1


def test_spreadsheet_errors_and_database_nulls_are_blank():
    assert column(["#NULL!", "#DIV/0!", "1"], "number") == [None, None, 1]
    assert column(["NULL", "\\N", "NA", "u1"], "id") == [None, None, "NA", "u1"]
    assert column(["10.00", "3.0"], "id") == ["10", "3"]


def test_a_placeholder_does_not_turn_days_into_seconds():
    days = column(["45001", "0", "45002"], "time", max_bad_rows=1)
    assert [day.date() for day in days] == [date(2023, 3, 16), date(2023, 3, 17)]
    assert column(["0", "5"], "time")[0].replace(tzinfo=None) == datetime.fromisoformat(
        "1970-01-01"
    )


@pytest.mark.parametrize(
    ("cells", "kind", "checks"),
    [
        (["17850", "17850.0"], "id", ["split_ids"]),
        (["100000", "7", "1e+05"], "id", ["split_ids"]),
        (["1.0", "2"], "id", []),
        (["1.255", "800", "2.725"], "number", ["decimal_mark"]),
        (["1.250", "2.700"], "number", []),
        (["1.250", "800", "0.5"], "number", []),
        (["90%", "0", "NA"], "number", []),
    ],
)
def test_doubtful_columns_get_a_warning(cells, kind, checks):
    write("a.tsv", "k\tx\n" + "".join(f"a\t{cell}\n" for cell in cells))
    assert list(read("a.tsv", {"x": kind}, batch_rows=1).findings) == checks


@pytest.mark.parametrize(
    ("cells", "cause"),
    [(["1.250", "800", "2.700"], "--decimal"), (["90%", "80", "70%"], "80 could be 80 or 80%")],
)
def test_a_column_that_would_likely_be_misread_stops_the_job(cells, cause):
    assert cause in refusal(column, cells, "number")


def test_the_types_of_pandas():
    frame = pd.DataFrame({"band": pd.cut([1, 3], [0, 2, 4])})
    assert read(frame, {"band": "category"})["band"] == ["(0, 2]", "(2, 4]"]
    pd.DataFrame({"month": pd.period_range("2024-01", periods=2, freq="M")}).to_parquet("a.parquet")
    assert "pandas.period" in refusal(read, "a.parquet", {"month": "category"})
