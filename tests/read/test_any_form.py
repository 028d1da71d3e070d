"""One table, written in random combinations of ordinary forms, gives the same reports."""

import csv
import gzip
import io
import json
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from random import Random

import polars as pl
import pytest
import xlsxwriter
from polars.testing import assert_frame_equal

import liftmark
from tests.reading import read, write

NAMES = ["id", "churn", "partition", "region", "score", "spend", "seen at"]
KINDS = dict(zip(NAMES, ["id", *["category"] * 3, "number", "weight", "time"], strict=True))
REPORTS = ["evaluation", "evaluation_by_segment", "confusion", "rankings", "gains"]
REGIONS = {"utf-8": "Zürich 华东", "cp1252": "Zürich Süd", "gbk": "华东地区", "big5": "華東地區"}
DATES = ["%F %T", "%FT%TZ", "%d/%m/%Y %T", "%m/%d/%Y %I:%M:%S %p", "%d.%m.%Y %T", "%d %b %Y %T"]


def table(region):
    random = Random(0)
    return [
        [
            random.choice([f"{n:04}", f"{n}E3", str(10**19 + n)]),
            random.choice(["Yes", "No"]),
            random.choice(["Training", "Testing"]),
            random.choice(["NA", 'EU, "west"', region]),
            None if n % 17 == 3 else Decimal(random.randrange(1000)) / 1000,
            Decimal(random.randrange(1, 10**6)) / 100,
            datetime(2024, 1, 1, tzinfo=UTC) + timedelta(seconds=random.randrange(10**7)),
        ]
        for n in range(90)
    ]


def spelled(rows, random):
    """The table's cells as text, with one choice of spelling for each column."""
    marks = str.maketrans(*random.choice([(",.", ",."), (",.", ".,"), (",.", " ,")]))
    score = random.choice(["{}", "{:.1%}", "{:.2E}"])
    spend = random.choice(["{:.2f}", "{:,.2f}"])
    missing = random.choice(["", " ", "NA", "NULL", "$null$"])
    date = random.choice([*DATES, 1, 1000])

    def word(text):
        return random.choice([text] * 8 + [text.upper(), f" {text.lower()} "])

    return [
        [
            *(row[0], word(row[1]), word(row[2]), row[3]),
            missing if row[4] is None else score.format(row[4]).translate(marks),
            spend.format(row[5]).translate(marks),
            row[6].strftime(date) if date in DATES else str(int(row[6].timestamp()) * date),
        ]
        for row in rows
    ]


def write_part(stem, rows, encoding, random):
    order = random.sample(range(len(NAMES)), len(NAMES))
    names = [random.choice([name, name.upper(), f" {name} "]) for name in NAMES]
    header, *body = ([row[place] for place in order] for row in [names, *spelled(rows, random)])
    form = random.choice(["text"] * 5 + ["xlsx", "jsonl", "parquet"])
    if form == "jsonl":
        lines = (json.dumps(dict(zip(header, row, strict=True))) for row in body)
        return write(f"{stem}.jsonl", "\n".join(lines))
    if form == "parquet":
        return pl.DataFrame(body, header, orient="row").write_parquet(f"{stem}.parquet", mkdir=True)
    delimiter = random.choice([",", ";", "\t", "|", "::", " "])
    grid = [header, *body]
    if delimiter != " " and random.random() < 0.4:
        place = random.randint(0, len(NAMES))
        grid = [[*row[:place], "", *row[place:]] for row in grid]
    if random.random() < 0.4:
        grid.insert(random.randint(1, len(grid)), random.choice([[], [""] * len(grid[0])]))
    padding = [""] * (len(grid[0]) - 1) * (delimiter != " ") * random.randint(0, 1)
    grid = random.choice([[], [["Churn scores", *padding], []]]) + grid
    if form == "xlsx":
        with xlsxwriter.Workbook(write(f"{stem}.xlsx", "")) as book:
            sheet = book.add_worksheet()
            for number, row in enumerate(grid):
                sheet.write_row(number, 0, row)
        return None
    text = io.StringIO()
    csv.writer(
        text,
        delimiter=delimiter.replace("::", "\x1f"),
        lineterminator=random.choice(["\n", "\r\n"]),
        quoting=csv.QUOTE_ALL if delimiter == " " else random.choice([0, csv.QUOTE_ALL]),
    ).writerows(grid)
    encoding = random.choice([encoding, encoding, encoding, "utf-8-sig", "utf-16"])
    content = text.getvalue().replace("\x1f", "::").encode(encoding)
    if random.random() < 0.3:
        return write(f"{stem}.csv.gz", gzip.compress(content))
    return write(f"{stem}.csv", content)


def write_in_any_form(seed):
    """Write the table into data/, as one file or several. Give its clean frame and --encoding."""
    random = Random(seed)
    encoding, region = random.choice(list(REGIONS.items()))
    rows = table(region)
    size = random.choice([30, 45, 90])
    for start in range(0, len(rows), size):
        write_part(f"data/{start:02}", rows[start : start + size], encoding, random)
    floats = [[float(cell) if isinstance(cell, Decimal) else cell for cell in row] for row in rows]
    return pl.DataFrame(floats, NAMES, orient="row"), None if encoding == "utf-8" else encoding


@pytest.mark.parametrize("seed", range(60))
def test_the_same_rows(seed):
    clean, encoding = write_in_any_form(seed)
    rows = read("data", KINDS, encoding=encoding).rows
    assert rows["row_number"].to_list() == list(range(1, 91))
    assert rows.drop("row_number").rows() == clean.rows()


@pytest.mark.parametrize("seed", range(100, 108))
def test_the_same_reports(seed):
    options = {"label": "churn", "score": "score", "id": "id", "weight": "spend"}
    clean, encoding = write_in_any_form(seed)
    expected, found = (
        liftmark.evaluate(source, **options, segment="region", encoding=encoding, out=out)
        for source, out in ((clean, "clean"), ("data", "any"))
    )
    for name in REPORTS:
        assert_frame_equal(found[name].drop("run_id"), expected[name].drop("run_id"))
