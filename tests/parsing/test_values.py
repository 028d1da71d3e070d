from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

from liftmark.transforms.parsing.narrow_floats import shortest_decimals
from tests.reading import column, read, refusal, warehouse, write


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["0,5", "1,25", "-3"], [0.5, 1.25, -3]),
        (["1,234", "0,5"], [1.234, 0.5]),
        (["1,234", "0.5"], [1234, 0.5]),
        (["1,234", "1,234,567"], [1234, 1234567]),
        (["1.234", "1.234,5"], [1234, 1234.5]),
        (["1.234", "2.5"], [1.234, 2.5]),
        (["1.234", "2.500"], [1.234, 2.5]),
        (["0,123", "1234,567"], [0.123, 1234.567]),
        (["1 234,5", "1\u202f234", "1'234.5", "12,34,567"], [1234.5, 1234, 1234.5, 1234567]),
        (["70%", "8,2 %", "0.7%", "14.3%"], [0.7, 0.082, 0.007, 0.143]),
        (["$1,200.50", "-€3", "5 €", "(7)", "8-", "−2"], [1200.5, -3, 5, -7, -8, -2]),
        (["０．２５", "１２％"], [0.25, 0.12]),
        (["1e-3", "1,5E+2", " 2 ", "+.5"], [0.001, 150, 2, 0.5]),
        (["NA", "NULL", "$null$", " ", "", "NaN", "#N/A", "1"], [None] * 7 + [1]),
    ],
)
def test_numbers_in_any_order_and_batch_size(cells, numbers):
    assert column(cells, "number") == numbers
    assert column(cells[::-1], "number", batch_rows=1) == numbers[::-1]


@pytest.mark.parametrize("cell", ["high", "1.2.3", "1,2,3", "0x10", "5 5", "--1", "inf", "1e999"])
def test_unreadable_number_names_file_line_and_column(cell):
    assert f"column.txt, line 3, column 'x': '{cell}' is " in refusal(column, ["1", cell], "number")


def test_ambiguous_number_names_the_option_that_settles_it():
    message = refusal(column, ["12", "1,234"], "number")
    assert "line 3" in message and "'1,234'" in message and "--decimal" in message
    assert column(["12", "1,234"], "number", decimal=",") == [12, 1.234]
    assert column(["12", "1,234"], "number", decimal=".") == [12, 1234]
    assert "--decimal" in refusal(column, ["12", "1.234"], "number", delimiter=";")
    assert "both ways" in refusal(column, ["0.5", "0,5", "1,234"], "number")
    assert "'0.5' is not a number" in refusal(column, ["0.5"], "number", decimal=",")


def test_other_columns_and_files_settle_a_number():
    write("a.csv", "spend;score;note\n1.234;0,5;1.5\n12;0,25;see above\n")
    assert read("a.csv", {"spend": "number"})["spend"] == [1234, 12]
    write("days/1.csv", "k;spend\na;1,234\n"), write("days/2.csv", "k;spend\na;1,5\n")
    assert read("days", {"spend": "number"})["spend"] == [1.234, 1.5]


def test_a_late_surprise():
    assert column(["1", "0"] * 25_000 + ["1.7"], "number")[-1] == 1.7


def test_nan_score_is_left_out_and_reported():
    write("a.csv", "y,s\n1,.8\n0,.3\n1,.2\n0,.1\n0,NaN\n")
    outcome = read("a.csv", {"s": "number"}, required=["s"])
    assert outcome["s"] == [0.8, 0.3, 0.2, 0.1]
    assert outcome.findings["blank_values"] == "Left out 1 row with a blank 's'."


def test_negative_weight_is_refused_with_column_and_line():
    write("a.csv", "y,s,w\n1,.9,2\n0,.8,1\n1,.7,-1\n0,.2,1\n")
    assert "line 4, column 'w': '-1' is a negative weight" in refusal(
        read, "a.csv", {"w": "weight"}
    )


@pytest.mark.parametrize("dtype", [pl.String, pl.Float32, pl.Float64, pl.Decimal(5, 3)])
def test_threshold_edge(dtype):
    assert read(pl.DataFrame({"s": ["0.7"]}).cast(dtype), {"s": "number"})["s"] == [0.7]


def test_narrow_weights_stay_exact():
    weights = pl.DataFrame({"w": [16777216, 1, 1]}).cast(pl.Float32)
    assert read(weights, {"w": "weight"})["w"] == [16777216, 1, 1]


def test_fast_float32_equals_the_shortest_decimal():
    random = np.random.default_rng(0)
    values = np.concatenate(
        [
            random.integers(0, 1 << 32, 300_000, dtype=np.uint32).view(np.float32),
            random.random(300_000, dtype=np.float32),
            random.random(50_000).round(3).astype(np.float32),
            np.float32(2) ** np.arange(-149, 128, dtype=np.float32),
            np.float32([0, np.inf, np.nan]),
        ]
    )
    narrow = pl.Series(values).append(pl.Series([None], dtype=pl.Float32))
    assert shortest_decimals(narrow).equals(narrow.cast(pl.String).cast(pl.Float64))


MOMENT = datetime(2024, 3, 14, 15, 9, 26, tzinfo=UTC)
DAY = datetime(2024, 3, 14, tzinfo=UTC)


@pytest.mark.parametrize(
    ("time", "spellings"),
    [
        (MOMENT, ["2024-03-14 15:09:26", "2024-03-14T15:09:26Z", "2024/03/14T15:09:26"]),
        (MOMENT, ["2024-03-14T16:39:26+01:30", "2024-03-14 10:09:26.000-05", "14MAR2024:15:09:26"]),
        (MOMENT, ["3/14/2024 3:09:26 PM", "14.03.2024 15:09:26", "Thu, 14 Mar 2024 15:09:26 GMT"]),
        (MOMENT, ["1710428966", "1710428966000", "1710428966000000", "20240314150926"]),
        (DAY, ["2024-03-14", "14/03/24", "14-Mar-24", "March 14, 2024", "14th March 2024"]),
        (DAY, ["2024年3月14日", "20240314", "45365", "3/14/2024 12:00 AM", "2024.3.14"]),
        (DAY.replace(day=1), ["2024-03", "202403", "Mar 2024", "3/2024", "2024年3月"]),
    ],
)
def test_spellings_of_times(time, spellings):
    for spelling in spellings:
        assert column([spelling, "NA"], "time") == [time, None], spelling


def test_the_whole_column_settles_the_order_of_day_and_month():
    days = column(["01/02/2024", "13/02/2024"], "time", batch_rows=1)
    assert [day.date() for day in days] == [date(2024, 2, 1), date(2024, 2, 13)]
    assert column(["01/02/2024", "02/13/2024"], "time")[0].date() == date(2024, 1, 2)
    assert column(["01.02.2024"], "time")[0].date() == date(2024, 2, 1)
    message = refusal(column, ["01/01/2024", "01/02/2024"], "time")
    assert "line 3" in message and "'01/02/2024'" in message and "--date-order" in message
    assert column(["01/02/2024"], "time", date_order="mdy")[0].date() == date(2024, 1, 2)


@pytest.mark.parametrize(
    "cell", ["2024-02-30", "31/31/2024", "soon", "1/12024", "2024-01-01 25:00", "inf"]
)
def test_unreadable_time(cell):
    assert f"'{cell}' is not a date" in refusal(column, ["2024-01-01", cell], "time")


def test_typed_times():
    frame = pl.DataFrame({"day": [DAY.date()], "naive": [MOMENT.replace(tzinfo=None)]})
    frame = frame.with_columns(
        zoned=pl.lit(MOMENT).dt.convert_time_zone("Asia/Tokyo").dt.cast_time_unit("ns"),
        epoch=1710428966,
    )
    rows = read(frame, dict.fromkeys(frame.columns, "time")).rows
    assert rows.row(0)[1:] == (DAY, MOMENT, MOMENT, MOMENT)


@pytest.mark.parametrize(
    "ids",
    [
        ["007", "008"],
        ["0042", "9", "42"],
        ["12345678901234567890", "12345678901234567891"],
        ["12E3", "12000"],
        ["1.0", "1"],
        ["1.0", "1.5"],
        ["NA", "US", "null"],
    ],
)
def test_ids_are_kept(ids):
    assert column(ids, "id") == ids
    assert column(ids, "id", batch_rows=1) == ids


def test_ids_that_a_spreadsheet_rounded_are_pointed_out():
    outcome = read(write("a.csv", "id,n\n1.23457E+19,1\n12E3,1\n"), {"id": "id"})
    assert outcome["id"] == ["1.23457E+19", "12E3"]
    assert "such as 1.23457E+19" in outcome.findings["rounded_ids"]


def test_ids_that_went_through_a_float_or_r():
    assert column(["17850.0", "", "3.0"], "id", batch_rows=1) == ["17850", None, "3"]
    assert column(["NA", "17850", "NULL"], "id", batch_rows=1) == [None, "17850", None]
    assert column([" a ", "$null$"], "id") == ["a", None]


@pytest.mark.parametrize(
    "ids", [[1, 10**16, None], [1.0, 1e16, float("nan")], [Decimal("1.00"), Decimal(10**16), None]]
)
def test_typed_ids_equal_their_csv_spelling(ids):
    assert read(pl.DataFrame({"id": ids}), {"id": "id"})["id"] == ["1", "10000000000000000", None]


@pytest.mark.parametrize(
    ("labels", "spelled"),
    [
        ([1, 0, None], ["1", "0", None]),
        ([1.0, 0.0, float("nan")], ["1", "0", None]),
        (["1.0", "0.0", " "], ["1", "0", None]),
        ([1.0, 1.5, None], ["1.0", "1.5", None]),
        ([True, False, None], ["true", "false", None]),
        (["NA", "None", "$null$"], ["NA", "None", None]),
        ([None, None], [None, None]),
        (["yes", " Yes", "Yes ", "NO", "no"], ["Yes", "Yes", "Yes", "NO", "NO"]),
        ([*"abcdefg", "A", "a", "", None], [*"abcdefg", "a", "a", None, None]),
        (pl.Series(["b", "a ", None], dtype=pl.Categorical), ["b", "a", None]),
        (pl.Series([*"fedcba"], dtype=pl.Enum([*"gfedcba"])), [*"fedcba"]),
    ],
)
def test_categories_have_one_spelling_in_any_order(labels, spelled):
    frame = pl.DataFrame({"y": labels})
    outcome = read(frame, {"y": "category"})
    assert outcome["y"] == spelled
    assert outcome.rows["y"].dtype == pl.Enum(sorted(set(spelled) - {None}))
    assert read(frame.reverse(), {"y": "category"}, batch_rows=1)["y"] == spelled[::-1]


def test_a_rare_late_category_is_found():
    labels = ["a", "b"] * 5000 + ["c"]
    assert read(pl.DataFrame({"y": labels}), {"y": "category"})["y"] == labels


@pytest.mark.parametrize("count", [101, 100_000])
def test_too_many_categories(count):
    with warehouse({"frame": pl.DataFrame({"id": range(count)})}) as opened:
        message = refusal(opened.load(["frame"], "sources").categories, "id", 100, "--partition")
    assert "'id' has more than 100 different values" in message and "--partition" in message


def test_frames_of_every_library():
    frame = pd.DataFrame(
        {0: [0.5, np.nan], "mixed": [1, "b"], "y": pd.Categorical(["a", None])},
        index=pd.Index(["007", "008"], name="id"),
    )
    kinds = {"id": "id", "0": "number", "mixed": "text", "y": "category"}
    rows = read(frame, kinds).rows
    assert rows.rows() == [(1, "007", 0.5, "1", "a"), (2, "008", None, "b", None)]
    for other in (rows.lazy(), rows.to_arrow()):
        assert read(other, kinds).rows.equals(rows)
    assert "holds List" in refusal(read, pl.DataFrame({"x": [[1]]}), {"x": "id"})
    assert "frame, row 2, column 's': 'inf' is infinite" in refusal(
        read, pl.DataFrame({"s": [1, np.inf]}, strict=False), {"s": "number"}
    )
