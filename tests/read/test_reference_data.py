"""The public tables load whole. Python's csv module gives the expected rows and ids."""

import csv

import pytest

from tests.reading import read

TABLES = [
    ("churn/Telco-Customer-Churn.csv", ",", None, 7043),
    ("churn/BankChurners.csv", ",", None, 10127),
    ("churn/bank-additional.csv", ";", None, 4119),
    ("churn/bankloan_zh.csv", ",", None, 850),
    ("scores/aSAH.csv", ",", None, 113),
    ("scores/two_class_example.csv", ",", None, 500),
    ("interactions/movielens/ratings.csv", ",", None, 100_004),
    ("interactions/movielens/movies.csv", ",", None, 9125),
    ("interactions/sar/demoUsage.csv", ",", "user,item,time", 11_838),
    ("interactions/sar/demoCatalog.csv", ",", "item,name,group", 101),
    ("interactions/epinions/train.tsv", "\t", "user,item", None),
    ("interactions/epinions/test.tsv", "\t", "user,item", None),
    ("interactions/movietweetings/ratings.dat", "::", "user,item,rating,time", 10_000),
    ("interactions/movietweetings/movies.dat", "::", "item,title,genres", 3096),
]


def cells(path, delimiter=","):
    lines = path.read_text("utf-8-sig").splitlines()
    if delimiter == "::":
        return [line.split("::") for line in lines]
    return list(csv.reader(lines, delimiter=delimiter))


@pytest.mark.parametrize(("name", "delimiter", "columns", "count"), TABLES)
def test_every_cell_is_unchanged(reference_data, name, delimiter, columns, count):
    rows = cells(reference_data / name, delimiter)
    names = columns.split(",") if columns else rows.pop(0)
    kinds = {column: "id" if place < 2 else "text" for place, column in enumerate(names)}
    outcome = read(reference_data / name, kinds, columns=columns)
    assert len(outcome.rows) == (count or len(rows))
    for place, column in enumerate(names):
        assert outcome[column] == [row[place].strip() or None for row in rows]


def test_retail_folder(reference_data):
    folder = reference_data / "interactions/retail"
    rows = [row for path in sorted(folder.glob("*.csv")) for row in cells(path)[1:] if row[6]]
    kinds = {"CustomerID": "id", "StockCode": "id", "InvoiceDate": "time"}
    outcome = read(folder, kinds, required=["CustomerID"])
    assert outcome["CustomerID"] == [row[6].removesuffix(".0") for row in rows]
    assert outcome["StockCode"] == [row[1] for row in rows]
    assert [f"{time:%F %T}" for time in outcome["InvoiceDate"]] == [row[4] for row in rows]


def test_spss_file_equals_its_csv_export(reference_data):
    kinds = {"年龄": "id", "教育": "category", "收入": "number", "违约": "category"}
    sav, text = (read(reference_data / f"churn/bankloan_zh.{end}", kinds) for end in ("sav", "csv"))
    assert sav.rows.equals(text.rows)
    assert sav.rows["违约"].null_count() == 150
