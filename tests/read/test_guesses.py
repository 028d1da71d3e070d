"""A row that could well be data is neither refused nor lost."""

import gzip

import pytest

import liftmark
from tests.reading import read, refusal, write

PAIRS = {"user": "id", "item": "id"}
NUMBERED = "".join(f"{n},{n % 7}\n" for n in range(30))


@pytest.mark.parametrize(
    ("content", "count"),
    [
        ('user,item\nu1,mug\nu1,tea\nu2,mug\nu3,"Red mug\nlarge, boxed"\nu3,tea\n', 5),
        ('user,item\nu1,mug\nu1,tea\nu3,"Red mug\nlarge,boxed"\n', 3),
        ('user,item\n1,mug\n1,tea\n3,"Mugs\n2, boxed"\n', 3),
        ('user,item\nu1,mug\nu1,tea\nu3,"Mug\nred, tall\nlarge, boxed\nnew, rare"\n', 3),
        ("user,item,quantity,\nu1,mug,1,\nu1,tea,2,\nu2,mug,,gift\nu2,tea,1,\n", 4),
        ("user,item,quantity,\nu2,mug,,gift\nu1,mug,1,\nu1,tea,2,\n", 3),
        ("user,item,,,\nu1,1,,,\nu1,2,,,\nu2,1,call,back,soon\nu2,x,,,late\n", 4),
        ("Orders,,\nuser,item,\nu1,1,\nu1,2,\nu2,x,gift\nu2,1,\n", 4),
        ("user,item\nLee,1\nLee,2\nWong,1\nWong,2\nSum,1\n", 5),
        ("user,item,price\nLee,101,2.5\nLee,102,3\nWong,101,2.5\nTotal,103,4.5\n", 4),
        (f"user,item\nguest,sample\n{NUMBERED}", 31),
    ],
    ids=range(11),
)
def test_read_whole(content, count):
    assert len(read(write("a.csv", content), PAIRS).rows) == count


@pytest.mark.parametrize("rows", [4, 1000])
@pytest.mark.parametrize("figure", ["sum", "mean", "blank"])
def test_a_real_totals_row_is_caught(rows, figure):
    values = [1 + n % 2 for n in range(rows)]
    total = {"sum": sum(values), "mean": "1,5", "blank": ""}[figure]
    write("a.csv", "user;n\n" + "".join(f"u{n};{n}\n" for n in values) + f"Sum;{total}\n")
    assert f"line {rows + 2}: the row is a totals row" in refusal(read, "a.csv", {"user": "id"})


@pytest.mark.parametrize(
    ("content", "settings", "check", "row"),
    [
        (
            "guest,sample\n1,10\n1,11\n2,10\n2,11\n",
            {"columns": "user,item"},
            "row_as_header",
            "guest,sample",
        ),
        (f"user,item\nWho,What\n{NUMBERED}", {}, "words_as_data", "Who,What"),
        ("user,item\nLee,1\nLee,2\nSum,1\n", {}, "total_as_data", "Sum,1"),
        ("user,item\nLee,Tee\nLee,Müsli\n", {"encoding": "cp1252"}, "encoding", "looks like UTF-8"),
    ],
    ids=range(4),
)
def test_a_doubt_is_shown_in_every_run(content, settings, check, row):
    write("a.csv", content)
    for _ in ("loaded", "reused"):
        assert row in read("a.csv", PAIRS, **settings).findings[check]


def test_a_row_taken_as_a_header_is_in_the_checks():
    write("a.csv", "guest,sample\n1,10\n1,11\n2,10\n2,11\n")
    checks = liftmark.similar("a.csv", columns="user,item", user="user", item="item")["checks"]
    assert "'guest,sample' was taken as a header" in " ".join(checks["message"])


@pytest.mark.parametrize("columns", ["", "user,item"])
def test_a_basket_on_each_line(columns):
    write("a.csv", "milk,bread\ntea\nmilk,eggs,tea\nbread,jam\ntea,jam,milk,eggs\n" * 3)
    message = refusal(read, "a.csv", PAIRS, columns=columns)
    assert "each line is a basket" in message and "--max-bad-rows" not in message


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_many_small_files_are_read_like_few(pack):
    for n in range(20):
        content = f'Title\n\nuser;item;n\n00{n};"a;\nb";\n\nx;y;z;w\nu;tea;bad\n'
        write(f"in/{n:02}.csv", pack(content.encode()))
    kinds = {**PAIRS, "n": "number"}
    many, few = (read(source, kinds, max_bad_rows=40) for source in ("in", "in/0*.csv"))
    assert many.rows.head(10).equals(few.rows) and many["user"][-1] == "0019"
    assert many.rejects.head(20).equals(few.rejects)
