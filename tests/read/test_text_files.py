import bz2
import csv
import gzip
import io
import lzma

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from liftmark.flows.io.read import text as unpacking
from liftmark.transforms.parsing.layout import MOST_COLUMNS
from liftmark.transforms.parsing.records import LONGEST_LINE
from tests.reading import read, refusal, warehouse, write

KINDS = {"id": "id", "churn": "category", "score": "number"}
CLEAN = "id,churn,score\n007,Yes,0.5\n008,No,0.25\n"
ROWS = [(1, "007", "Yes", 0.5), (2, "008", "No", 0.25)]


@pytest.mark.parametrize(
    "content",
    [
        *(CLEAN.replace(",", delimiter) for delimiter in (",", ";", "\t", "|", "::", " ", ", ")),
        *(CLEAN.replace("\n", ending) for ending in ("\r\n", "\r", "\n\n", ",\n", "\r\r\n")),
        "  id  churn  score\n 007    Yes    0.5 \n 008     No   0.25\n",
        "id,churn,score\r\n007,Yes,0.5\n008,No,0.25\r\n\x1a",
        "id,churn,score,\n007,Yes,0.5\n008,No,0.25",
        "id,churn,score\n007,Yes,0.5,\n008,No,0.25,\n",
        ",id,,churn,score\n,007,,Yes,0.5\n,,,,\n , , , , \n,008,,No,0.25\n  \n",
        " ID , Churn,SCORE\n007,Yes,0.5\n008,No,0.25\n",
        '"id" ,  "churn", "score"\n"007" ,  "Yes", 0.5\n"008",  "No" ,"0.25" \n',
        'id,churn,score,"a\nnote"\r\n007,Yes,0.5,"x\ny"\r\n008,No,0.25,13" disk\r\n',
        "sep=;\nid;churn;score\n007;Yes;0,5\n008;No;0,25\n",
        "Churn scores\n\n" + CLEAN,
        "Churn scores,,\nExported:,2024-01-02,\n,,\n" + CLEAN,
        'Scores, as of "June"\n# one, two, three\n' + CLEAN,
        "Scores for June; all regions\n" + CLEAN,
        "\ufeff" + CLEAN,
        "\ufeff\n" + CLEAN,
        gzip.compress(CLEAN.encode()),
        bz2.compress(CLEAN.encode("utf-16")),
        ("\ufeff" + CLEAN).encode("utf-16-be"),
        lzma.compress(CLEAN.encode()),
        CLEAN.encode("utf-32"),
    ],
)
def test_an_ordinary_file_equals_a_clean_one(content):
    assert read(write("a.csv", content), KINDS).rows.rows() == ROWS


@pytest.mark.parametrize(
    ("encoding", "name", "values"),
    [
        ("gbk", "流失", ["是", "否"]),
        ("big5", "流失", ["是", "否"]),
        ("utf-16", "流失", ["是", "否"]),
        ("cp1252", "Région", ["Zürich", "Besançon €"]),
    ],
)
def test_encodings(encoding, name, values):
    write("a.csv", f"id,{name}\n1,{values[0]}\n2,{values[1]}\n", encoding)
    assert read("a.csv", {name: "text"}, encoding=encoding)[name] == values


def test_utf16_with_no_byte_order_mark():
    write("a.csv", CLEAN, "utf-16-le")
    assert "--encoding utf-16-le" in refusal(read, "a.csv", KINDS)
    assert read("a.csv", KINDS, encoding="utf-16-le").rows.rows() == ROWS


@pytest.mark.parametrize("ending", ["\n", "\r"])
@pytest.mark.parametrize(("encoding", "item"), [("cp1250", "Łódź"), ("cp1254", "Şeker")])
def test_an_older_encoding_is_never_guessed(encoding, item, ending):
    write("a.csv", ending.join(["user,item", "u1,mug", f"u1,{item}"]), encoding)
    message = refusal(read, "a.csv", {"item": "id"})
    assert all(part in message for part in ("line 3:", "--encoding", "cp1252", "gbk"))
    assert read("a.csv", {"item": "id"}, encoding=encoding)["item"] == ["mug", item]


def test_a_byte_order_mark_outranks_the_option():
    for encoding in ("cp1252", "utf-8-sig", "utf-16", "utf-32"):
        write(f"in/{encoding}.csv", "id,city\n1,Zürich\n", encoding)
    assert read("in", {"city": "text"}, encoding="cp1252")["city"] == ["Zürich"] * 4


def test_a_file_that_unpacks_without_end(monkeypatch):
    monkeypatch.setattr(unpacking, "FREE_BYTES", 1 << 20)
    write("a.csv.gz", gzip.compress(b"id,n\n" + b"a,1\n" * 1_000_000))
    assert "200 times its size, which is the limit" in refusal(read, "a.csv.gz", {})
    rows = "".join(f"a,{n}\n" for n in range(200_000))
    write("a.csv.gz", gzip.compress(f"id,n\n{rows}".encode(), 1))
    assert len(read("a.csv.gz", {"n": "number"}).rows) == 200_000


def test_the_first_accent_may_come_late():
    write("a.csv", "id,city\n" + "1,Bern\n" * 200_000 + "2,Zürich\n", "cp1252")
    assert read("a.csv", {"city": "text"}, encoding="cp1252")["city"][-1] == "Zürich"
    message = refusal(read, "a.csv", {"city": "text"}, encoding="utf-8")
    assert "line 200002" in message and "--encoding" in message


def test_encoding_and_delimiter_can_be_given():
    write("a.csv", "id~city\n1~Łódź\n", "cp1250")
    assert read("a.csv", {"city": "text"}, encoding="cp1250", delimiter="~")["city"] == ["Łódź"]
    assert "no known encoding" in refusal(read, "a.csv", {}, encoding="base64")


@given(
    st.lists(st.tuples(*[st.text("ab ,;\"\n\r\t\\'é", max_size=5)] * 2), min_size=1, max_size=6),
    st.sampled_from([",", ";", "\t"]),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["", "  "]),
)
def test_any_cell_that_a_csv_writer_wrote_comes_back(rows, delimiter, ending, last_line):
    """A last line of spaces sends the file the careful way, which has to agree with the fast."""
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, lineterminator=ending, quoting=csv.QUOTE_ALL)
    writer.writerows([("n", "a", "b"), *((n, *row) for n, row in enumerate(rows))])
    outcome = read(write("a.csv", text.getvalue() + last_line), {"a": "text", "b": "text"})
    assert outcome.rows.drop("row_number").rows() == [
        tuple(cell.strip() or None for cell in row) for row in rows
    ]


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("009,No,0.1,extra", "has 4 fields where the header has 3"),
        ("009,No", "has 2 fields where the header has 3"),
        ("id,churn,score", "repeats the header"),
        ("\ufeffID,Churn,Score", "repeats the header"),
        ('"009,No,0.1', "has a quote that is not closed"),
    ],
)
def test_a_bad_line_stops_the_job_or_is_rejected_alone(line, reason):
    write("a.csv", CLEAN.replace("008", f"{line}\n008"))
    assert f"a.csv, line 3: the row {reason}" in refusal(read, "a.csv", KINDS)
    outcome = read("a.csv", KINDS, max_bad_rows=1)
    assert outcome.rows.rows() == ROWS
    assert outcome.rejects.select("line", "column").rows() == [(3, None)]
    assert outcome.sources.select("rows_read", "rows_rejected").row(0) == (3, 1)
    assert reason in refusal(read, "a.csv", KINDS), "the warehouse must not hide it"


@pytest.mark.parametrize("line", ["Total,,0.75", ",Grand Total:,0.75", "合计,2,0.75", "Total,0.75"])
def test_totals_row(line):
    write("a.csv", f"{CLEAN}{line}\n,,\n")
    assert "line 4: the row is a totals row" in refusal(read, "a.csv", KINDS)
    assert read("a.csv", KINDS, max_bad_rows=1).rows.rows() == ROWS


def test_data_that_resembles_a_total_or_the_header_is_data():
    write("a.csv", "plan,n\nTotal,1\nplan,2\nTotal,3\n")
    assert read("a.csv", {"plan": "text"})["plan"] == ["Total", "plan", "Total"]


def test_lines_are_those_of_the_file():
    write("a.csv", 'Title\n\nnote,s\n"two\nlines",1\n\n,\nx,1,1\nx,bad\nx,2\nx,worse\n')
    outcome = read("a.csv", {"s": "number"}, max_bad_rows=3, batch_rows=2)
    assert outcome.rejects.select("line", "value").rows() == [
        (8, "x,1,1"),
        (9, "bad"),
        (11, "worse"),
    ]
    assert outcome["s"] == [1, 2]
    message = refusal(read, "a.csv", {"s": "number"}, max_bad_rows=2)
    assert "line 11" in message and "more than the 2 bad rows" in message


def test_a_bad_line_far_into_a_large_file():
    write("a.csv", "k,s\n" + f"{'a' * 200},1\n" * 150_000 + "a,1,1\n")
    assert "line 150002: the row has 3 fields" in refusal(read, "a.csv", {"s": "number"})


def test_line_of_a_late_bad_value():
    write("a.csv", "Title\nk,s\n" + "a,1\n" * 150_000 + "a,bad\n")
    assert "line 150003," in refusal(read, "a.csv", {"s": "number"})


def test_no_header():
    write("a.csv", "007,Yes,0.5\n008,No,0.25\n")
    message = refusal(read, "a.csv", KINDS)
    assert "no header" in message and "--columns" in message
    assert read("a.csv", KINDS, columns="id,churn,score").rows.rows() == ROWS
    assert read("a.csv", {"id": "id"}, columns="id")["id"] == ["007", "008"]
    assert "gives 4 names" in refusal(read, "a.csv", KINDS, columns="a,b,c,d")


def test_a_sparse_first_row_is_no_title():
    write("a.csv", "u1,,\nu2,b,1\nu3,c,2\n")
    assert read("a.csv", {"user": "id"}, columns="user,item,n")["user"] == ["u1", "u2", "u3"]


@pytest.mark.parametrize("header", ["id,churn,score", "Customer,Left,Propensity"])
def test_a_header_is_not_data_when_columns_are_given(header):
    write("a.csv", CLEAN.replace("id,churn,score", header))
    assert read("a.csv", KINDS, columns="id,churn,score").rows.rows() == ROWS


def test_a_header_in_another_order_is_followed():
    write("a.csv", "item,user,stars\n1,2,3\n")
    assert read("a.csv", {"user": "id"}, columns="user,item,rating")["user"] == ["2"]


def test_columns_by_role():
    write("train.tsv", "1\t2\n"), write("names.csv", "item,name\n2,Tea\n")
    write("list.txt", "green tea\nblack tea\n")
    with warehouse(columns="user,item") as opened:
        assert opened.load(["train.tsv"], "test").columns == ["user", "item"]
        assert opened.load(["names.csv"], "catalogue").columns == ["item", "name"]
        assert opened.load(["list.txt"], "deny", ["item"]).row_count == 2
        assert opened.sources()["role"].to_list() == ["test", "catalogue", "deny"]


def test_a_header_that_is_one_name_short_shifts_nothing():
    write("a.csv", "churn,score\n1,Yes,0.5\n2,No,0.25\n")
    assert "has 3 fields where the header has 2" in refusal(read, "a.csv", {"churn": "text"})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "a.csv is empty"),
        ("\n ,\n", "a.csv is empty"),
        ("id,churn,score\n", "no rows of data in a.csv"),
        ("id,chrun,score\n1,a,1\n", "no column 'churn' for --test. Did you mean 'chrun'?"),
        ("id,churn,score,score\n1,a,1,2\n", "2 columns named 'score'"),
        (bytes(range(256)) * 9, "a.csv"),
        (gzip.compress(CLEAN.encode() * 99)[:-20], "cannot be read as a compressed file"),
        (b"PAR1 and no more", "cannot be read as parquet"),
        (b"PK\x03\x04 and no more", "cannot be read as a workbook"),
        (b"$FL2@(#) and no more", "cannot be read as an SPSS file"),
        (CLEAN.replace("No", "No\0"), "line 3 holds a NUL character"),
        ('[{"id": 1}]', "JSON Lines"),
    ],
    ids=range(12),
)
def test_one_clear_message(content, message):
    assert message in refusal(read, write("a.csv", content), KINDS)


def test_limits():
    write("wide.csv", ",".join(f"c{n}" for n in range(MOST_COLUMNS + 1)) + "\n")
    assert "more than 10,000 columns" in refusal(read, "wide.csv", {})
    for length in (LONGEST_LINE * 3, LONGEST_LINE * 8):
        write("long.csv", CLEAN + "1,a,1\n" * 1000 + "x" * length + ",a,1\n")
        assert "past the limit" in refusal(read, "long.csv", KINDS)


@pytest.mark.parametrize("writer", ["write_csv", "write_ndjson"])
def test_rows_keep_their_order_when_threads_share_a_file(writer):
    frame = pl.select(n=pl.int_range(400_000), padding=pl.lit("x" * 100))
    getattr(frame, writer)("large.txt")
    assert read("large.txt", {"n": "number"}).rows["n"].equals(frame["n"].cast(pl.Float64))
