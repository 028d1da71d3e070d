"""Features that do not mean what they seem to, each against its plain spelling."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from polars import col

from liftmark import InputError
from tests.models.support import customers, messages, score, train, used

SIZE = 1500
RANDOM = np.random.default_rng(3)
DAYS = RANDOM.integers(1, 400, SIZE)
BASE = pl.DataFrame(
    {
        "customer_id": [f"C{n}" for n in range(SIZE)],
        "days": DAYS,
        "churn": (RANDOM.logistic(size=SIZE) < (DAYS - 260) / 60).astype(int),
        "is_odd": RANDOM.random(SIZE) < 0.1,
    }
)
TODAY = date(2024, 6, 30)
DAY = pl.lit(TODAY) - pl.duration(days="days")


def table(**columns):
    return BASE.select("customer_id", "churn", **columns)


def fitted(rows, **settings):
    rows.write_csv("rows.csv")
    return train("rows.csv", **{"model": "logistic"} | settings)


def auc(result):
    return result.evaluation.filter(role="testing")["auc"].item()


def unless_odd(value, otherwise):
    return pl.when("is_odd").then(pl.lit(otherwise)).otherwise(value.cast(pl.String))


@pytest.mark.parametrize(
    "span",
    [
        pl.duration(days="days"),
        pl.format("{} days 00:00:00", "days"),
        pl.format("{}:{}:00", col.days // 60, (col.days % 60).cast(pl.String).str.zfill(2)),
    ],
)
def test_a_duration_is_a_number(span):
    result = train(table(span=span), model="logistic")
    assert auc(result) == pytest.approx(auc(fitted(table(span="days"))), abs=1e-9)


@pytest.mark.parametrize(
    ("value", "stand_in", "named"),
    [
        (DAY, "9999-12-31", "9999-12-31"),
        (DAY, "1900-01-01", "1900-01-01"),
        (DAY, "0000-00-00", "0000-00-00"),
        (col.days, "-9999", "-9999"),
        (col.days, "99999", "99999"),
        (col.days, "inf", "infinite"),
    ],
)
def test_a_placeholder_is_blank_and_is_named(value, stand_in, named):
    result = fitted(table(x=unless_odd(value, stand_in)))
    assert auc(result) == pytest.approx(auc(fitted(table(x=unless_odd(value, None)))), abs=1e-9)
    assert any(named in message for message in result.checks["message"])


def test_a_cap_keeps_its_signal():
    result = fitted(table(x=(col.days * 3).clip(upper_bound=999)))
    assert not result.checks.filter(severity="warning").height


def test_two_digit_years_of_birth_lie_in_the_past():
    born = pl.lit(date(2004, 1, 1)) - pl.duration(days=col.days * 55)
    short, full = (table(birth_date=born.dt.strftime(f"%d/%m/%{y}")) for y in "yY")
    assert auc(fitted(short)) == auc(fitted(full)) > 0.8


@pytest.mark.parametrize("spelling", ["year", "julian"])
def test_years_and_julian_days_are_dates(spelling):
    year = 2019 + pl.int_range(pl.len()) % 5
    first = pl.date(year, 1, 1)
    time = year if spelling == "year" else first.cast(int) + 2440587.5
    login = first - pl.duration(days="days")
    plain = fitted(table(when=first, login=login), time="when")
    assert auc(fitted(table(when=time, login=login), time="when")) == auc(plain) > 0.8


def test_a_counter_is_never_subtracted_from_a_date():
    result = fitted(table(week=1 + pl.int_range(pl.len()) % 52, login=DAY), time="week")
    assert result.features.filter("used")["kind"].to_list() == ["time"]


def test_dates_that_have_moved_on_give_the_same_list_or_a_stop():
    models = fitted(table(login=DAY))
    now = table(login=DAY).drop("churn")
    later = now.with_columns(col.login + timedelta(91))
    with pytest.raises(InputError, match="--as-of"):
        score(later, models)
    models = fitted(table(login=DAY), as_of=TODAY)
    lists = score(now, models, as_of=TODAY), score(later, models, as_of=TODAY + timedelta(91))
    assert lists[0].predictions["id", "score"].equals(lists[1].predictions["id", "score"])


def test_a_leak_with_a_gap():
    is_given_away = (col.churn == 1) & (pl.int_range(pl.len()) % 9 < 5)
    vendor = pl.Series(RANDOM.random(SIZE)) + 2 * is_given_away.cast(int)
    result = fitted(table(days="days", vendor=vendor))
    assert used(result) == ["days"]


def test_a_month_whose_outcomes_have_not_arrived():
    month = pl.date(2025, 1 + pl.int_range(pl.len()) % 7, 1)
    rows = table(days="days", month=month)
    rows = rows.with_columns(col.churn * (col.month.dt.month() < 7))
    result = fitted(rows, time="month")
    july = rows.filter(col.month.dt.month() == 7)["customer_id"]
    assert set(july).isdisjoint(result.rankings["id"])
    assert "2025-07-01" in messages(result, "unfinished_period")


def test_a_fall_in_a_common_value_is_drift():
    def renewing(share):
        return table(days="days", renews=pl.Series(np.arange(SIZE) % 100 < share).cast(int))

    result = score(renewing(40).drop("churn"), fitted(renewing(93)))
    exact = (0.4 - 0.93) * np.log(0.4 / 0.93) + (0.6 - 0.07) * np.log(0.6 / 0.07)
    assert result.feature_drift.row(0, named=True)["psi"] == pytest.approx(exact, abs=0.15)


def test_customers_of_training_are_recognised_without_rankings():
    models = train(customers(), skip_tables="rankings")
    assert "trained on" in messages(score(customers().head(300), models), "seen_in_training")


def test_long_notes_are_left_out_unread():
    result = train(table(days="days", note=pl.format("{} {}", "days", pl.lit("word " * 200))))
    assert dict(result.features["feature", "note"].rows()) == {
        "days": None,
        "note": "it is free text",
    }
