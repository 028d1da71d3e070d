from datetime import UTC, datetime

import pytest

from liftmark import InputError
from liftmark.transforms.parsing.ordering import name_order


@pytest.mark.parametrize(
    "names",
    [
        "2|9|10",
        "-2|-1|0.25|0.5",
        "wave 2|wave 9|wave 10",
        "9月|10月",
        "January|Feb|SEPT|oct",
        "Nov|Dec|Jan",
        "1-Sep|15-Sep|1-Oct",
        "9/1/2024|10/1/2024|1/1/2025",
        "test_may|test_june",
        "FY23 Q4|FY24 Q1",
    ],
)
def test_periods_with_no_certain_date(names):
    order = name_order(sorted(names.split("|"), reverse=True)).settled()
    assert order.periods == tuple(names.split("|"))
    assert not order.starts


@pytest.mark.parametrize(
    "names",
    [
        "Oct-2024|Jan-2025",
        "Oct-24|Jan-25",
        "10/24|01/25",
        "10/2024|1/2025",
        "01OCT2024|01JAN2025",
        "OCT2024|JAN2025",
        "2024M10|2025M1",
        "202410|202501",
        "20241001|20250101",
        "Q4 2024|Q1 2025",
        "4Q24|1Q25",
        "2024-Q4|2025-H1",
        "2024年10月|2025年1月",
        "10/1/2024|1/13/2025",
        "Tuesday, 1 October 2024|Friday, 3 January 2025",
        "train 2024Q4|oot 2025Q1",
    ],
)
def test_dates(names):
    first, second = names.split("|")
    order = name_order([second, "unknown", first])
    assert order.names == ("unknown", first, second)
    assert order.starts[first] == datetime(2024, 10, 1, tzinfo=UTC)


def test_weeks_are_those_of_iso():
    starts = name_order(["2025-W1", "W52 2024"]).starts
    assert [str(day.date()) for day in starts.values()] == ["2024-12-30", "2024-12-23"]


@pytest.mark.parametrize(
    "names",
    ["1_Training|2_Testing", "marketing|north", "north 2024|south 2023", "Okt 2024|Sep 2024"],
)
def test_names_that_are_no_series(names):
    order = name_order(names.split("|")[::-1])
    assert (order.names, order.periods) == (tuple(names.split("|")), ())


def test_the_order_of_day_and_month_is_asked_where_it_matters():
    names = ["1/2/2024", "2/1/2024"]
    with pytest.raises(InputError, match="--date-order"):
        name_order(names).settled()
    assert name_order(names, "dmy").periods == ("2/1/2024", "1/2/2024")
    assert name_order([*names, "3/31/2024"]).periods == (*names, "3/31/2024")
    with pytest.raises(InputError, match="--date-order"):
        name_order(["1/1/2024", "2/1/2024"]).settled(needs_dates=True)
