"""Snapshots against plain loops, and against logs whose future was changed."""

from datetime import UTC, date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from polars import col
from polars.testing import assert_frame_equal

from liftmark.transforms.snapshots import building
from tests.snapshots.logs import events, snapshots, terms

AS_OF, FIRST, HORIZON = datetime(2024, 8, 20), datetime(2024, 2, 1), timedelta(30)
DATES = {"as_of": AS_OF, "first": FIRST}


def dates(every):
    days = (FIRST + timedelta(n) for n in range((AS_OF - HORIZON - FIRST).days + 1))
    return [*(d for d in days if (d.day == 1 if every == "month" else d.weekday() == 0)), AS_OF]


def labels(result):
    rows = result.snapshots.select("id", col.as_of.dt.replace_time_zone(None), "churn").rows()
    assert rows == sorted(rows, key=lambda row: row[:2])
    return {(who, day): churn for who, day, churn in rows}


@pytest.mark.parametrize("seed", range(6))
def test_going_quiet_equals_a_loop(seed, monkeypatch):
    monkeypatch.setattr(building, "MOST_SHARD_BYTES", 50_000)
    log, every, expected = events(seed), ("month", "week")[seed % 2], {}
    for (who,), rows in log.filter(col.total >= 0).group_by("id"):
        for day in dates(every):
            if any(day - HORIZON <= at < day for at in rows["at"]):
                stays = any(day <= at < day + HORIZON for at in rows["at"])
                expected[who, day] = None if day == AS_OF else int(not stays)
    assert labels(snapshots(log, amount="total", every=every, **DATES)) == expected


@pytest.mark.parametrize("seed", range(6))
def test_ending_a_subscription_equals_a_loop(seed):
    table, every, expected = terms(seed), ("month", "week")[seed % 2], {}

    def is_subscribed(rows, moment):
        return any(start <= moment.date() <= (end or date.max) for _, start, end in rows.rows())

    for (who,), rows in table.group_by("id"):
        for day in dates(every):
            if is_subscribed(rows, day - timedelta(seconds=1)):
                expected[who, day] = (
                    None if day == AS_OF else int(not is_subscribed(rows, day + HORIZON))
                )
    assert labels(snapshots(events(seed), subscriptions=table, every=every, **DATES)) == expected


def test_features_equal_their_definitions():
    log = events(1)
    rows = snapshots(log, amount="total", event="kind", **DATES).snapshots
    for row in rows.to_dicts():
        now = row["as_of"].date()
        past = log.filter(col.at < now, id=row["id"]).with_columns(
            ago=(now - col.at.dt.date()).dt.total_days()
        )
        ages = np.unique(past.filter(col.total >= 0)["ago"])
        month, gap = past.filter(col.ago <= 30), np.diff(ages).mean() if len(ages) > 1 else None
        expected = {
            "days_since_last_activity": ages.min(),
            "days_since_first_activity": ages.max(),
            "active_days_last_10d": (ages <= 10).sum(),
            "active_days_last_120d": (ages <= 120).sum(),
            "active_days_total": len(ages),
            "active_days_fading_30d": (0.5 ** (ages / 30)).sum(),
            "usual_gap_days": gap,
            "usual_gaps_overdue": gap and ages.min() / gap,
            "activity_trend": (ages <= 30).sum() / 30 / (len(ages) / max(30, ages.max())),
            "events_last_30d": month.height,
            "total_last_30d": month["total"].sum(),
            "total_per_active_day": past["total"].sum() / len(ages),
            "refunds_total": (past["total"] < 0).sum(),
            "in_store_events_last_30d": (month["kind"] == "In store").sum(),
        }
        assert {name: row[name] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(8))
def test_no_feature_sees_its_date_or_later(seed):
    day = datetime(2024, 4 + seed % 4, 1)

    def features(future):
        def spliced(make, time):
            later = make(future).filter(col(time) >= day) if future else make(seed).clear()
            return pl.concat([make(seed).filter(col(time) < day), later])

        sources = {"log": {"tickets": spliced(lambda n: events(n + 50, rate=0.03), "at")}}
        if seed % 2:
            # An end that has not passed is the future too.
            moved = pl.when(col.ends >= day).then(col.ends + timedelta(future)).otherwise("ends")
            sources["subscriptions"] = spliced(terms, "starts").with_columns(moved)
        log = spliced(events, "at")
        # With no future at all, the date is that of the current customers.
        as_of = AS_OF if future else day
        result = snapshots(
            log, amount="total", event="kind", first="2024-01-01", as_of=as_of, **sources
        )
        return result.snapshots.filter(as_of=day.replace(tzinfo=UTC)).drop("churn", "run_id")

    first = features(100)
    assert first.height > 5 and "tickets_total_last_30d" in first
    assert_frame_equal(first, features(101), check_exact=True)
    assert_frame_equal(first, features(0), check_exact=True)


def test_renewals_plan_changes_and_a_return():
    table = pl.DataFrame(
        [
            ("0001", "2024-01-10", "2024-02-09"),
            ("0001", "2024-02-10", "2024-03-09"),
            ("0001", "2024-02-20", "2024-03-19 12:00"),
            ("0001", "2024-05-15", None),
        ],
        ["id", "starts", "ends"],
        orient="row",
    )
    result = snapshots(events(), subscriptions=table, **DATES)
    columns = (
        "churn",
        "days_subscribed",
        "days_since_term_start",
        "terms_total",
        "earlier_cancellations",
    )
    assert result.snapshots.select(columns).rows()[:3] == [
        (0, 22, 22, 1, 0),
        (1, 51, 10, 3, 0),
        (0, 17, 17, 4, 1),
    ]
    assert result.spells["ends_at"].to_list() == [datetime(2024, 3, 19, 12, tzinfo=UTC), None]
    assert result.churn_by_date["came_back"].sum() == 1


def test_the_report_tables_add_up():
    log = events(2, customers=300)
    result = snapshots(log, **DATES)
    counts = result.snapshots.group_by(col.as_of.dt.date()).agg(pl.len(), col.churn.mean())
    assert (
        result.churn_by_date["date", "customers", "churn_rate"].rows()
        == counts.sort("as_of").rows()
    )
    january = log.group_by("id").agg(col.at.min()).filter(col.at < FIRST)["id"]
    in_june = result.snapshots.filter(col.as_of.dt.month() == 6, col.id.is_in(january.implode()))
    found = result.cohorts.filter(cohort=date(2024, 1, 1), date=date(2024, 6, 1))
    assert found["cohort_size", "customers"].row(0) == (len(january), in_june.height)
    assert set(result.dictionary.filter(table="snapshots")["column"]) == set(
        result.snapshots.columns
    )
