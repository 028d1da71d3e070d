"""Logs that are not whole, tables that leak, and bad input."""

from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from polars import col

from liftmark import InputError
from tests.models.support import messages
from tests.snapshots.logs import events, snapshots, terms

LOG = events(customers=1500, rate=0.15)


def test_a_whole_log_raises_no_warning():
    assert not snapshots(LOG).checks.filter(severity="warning").height


def test_a_gap_does_not_become_churn():
    result = snapshots(LOG.filter(col.at.dt.month() != 5))
    assert "from 2024-05-01 to 2024-05-31" in messages(result, "gap_in_log")
    assert date(2024, 5, 1) not in result.churn_by_date["date"]


def test_nor_does_an_as_of_date_after_the_end_of_the_log():
    result = snapshots(LOG, as_of="2024-09-20")
    assert result.churn_by_date["date"][-2] == date(2024, 7, 1)
    assert "to 2024-09-19" in messages(result, "gap_in_log")


@pytest.mark.parametrize("year", [1970, 2204])
def test_a_stray_date_moves_no_date(year):
    result = snapshots(pl.concat([LOG, LOG.head(1).with_columns(at=datetime(year, 1, 1))]))
    assert result.churn_by_date.drop("run_id").equals(snapshots(LOG).churn_by_date.drop("run_id"))
    assert str(year) in messages(result, "stray_dates")


def test_a_last_day_that_is_cut_short():
    result = snapshots(LOG.filter(col.at < datetime(2024, 8, 20, 10)))
    assert "--as-of 2024-08-20" in messages(result, "last_day_cut_short")


def test_repeated_rows_are_counted():
    assert "2,000 rows" in messages(snapshots(pl.concat([LOG, LOG.head(2000)])), "repeated_rows")


def test_what_a_table_of_customers_gives_away():
    today = LOG.group_by("id").agg(last_order=col.at.max(), joined=col.at.min(), orders=pl.len())
    has_gone = col.last_order < datetime(2024, 7, 25)
    today = today.sort("id").with_columns(
        status=pl.when(has_gone).then(pl.lit("closed")).otherwise(pl.lit("open")),
        region=np.random.default_rng(0).choice(["North", "South"], today.height),
        upgraded=pl.when(pl.int_range(pl.len()) % 3 == 0).then(date(2024, 5, 1)),
    )
    today.write_csv("crm.csv")
    result = snapshots(LOG, customers="crm.csv")
    assert result.snapshots.columns[-4:] == ["joined", "region", "upgraded", "run_id"]
    assert all(f"'{one}'" in messages(result, "leak") for one in ("status", "last_order", "orders"))
    assert result.snapshots.drop_nulls("upgraded")["as_of"].min().date() == date(2024, 6, 1)
    assert (
        dict(result.snapshots["id", "region"].rows()).items()
        <= dict(today["id", "region"].rows()).items()
    )
    assert "status" in snapshots(LOG, customers="crm.csv", keep="status").snapshots


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"horizon": "300d"}, "longer than the log"),
        ({"horizon": "130d"}, "No date is finished"),
        ({"horizon": "3m"}, "days or weeks"),
        ({"customers": pl.DataFrame({"id": ["7", "8"], "x": [1, 2]})}, "No id in --customers.*'7'"),
        ({"customers": pl.DataFrame({"id": ["0007"] * 2, "x": [1, 2]})}, "'0007' has two"),
        ({"log": {"calls": LOG.with_columns(id="x" + col.id)}}, "No id in --log calls"),
        (
            {"subscriptions": terms().with_columns(ends=col.starts - timedelta(1))},
            "row 1, column 'ends'.*before its start",
        ),
    ],
)
def test_bad_input(settings, cause):
    with pytest.raises(InputError, match=cause):
        snapshots(LOG, **settings)
