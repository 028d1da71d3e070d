"""Lists by money, control groups, and judging the lists as they were issued."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from polars import col

import liftmark
from liftmark import InputError
from tests.models.support import customers, messages, score, train
from tests.monitoring.support import evaluate
from tests.snapshots.logs import events, snapshots, terms

NEXT = customers(2000, seed=7)
PRICES = {"value": "charges", "contact_cost": 6, "success_rate": 0.3}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    return train(customers(2000), model="logistic", out=tmp_path_factory.mktemp("models"), **PRICES)


def test_a_list_by_money(trained):
    rows = NEXT.drop("churn").with_columns(
        charges=pl.when(col.customer_id == "C00001").then(-5).otherwise("charges")
    )
    result = score(rows, trained)
    listed = result.predictions
    profit = listed["score"] * 0.3 * listed["value"] - 6
    assert listed["expected_profit"].equals(profit) and profit.drop_nulls().is_sorted(
        descending=True
    )
    assert listed["above_threshold"].equals((profit > 0).fill_null(False))
    assert dict(listed["id", "value"].rows()) == dict(rows["customer_id", "charges"].rows())
    assert f"blank for 154 customers and negative for {(rows['charges'] < 0).sum()}," in messages(
        result, "unvalued_customers"
    )
    assert f"should earn {profit.filter(profit > 0).sum():,.0f}" in result.verdict
    assert score(rows, trained, budget=50).predictions["above_threshold"].arg_true().to_list() == [
        *range(50)
    ]


def test_what_each_order_would_have_earned(trained):
    rows = trained.rankings.filter(partition="2_Testing").join(
        customers(2000), left_on="id", right_on="customer_id"
    )
    rows = rows.drop_nulls("charges").with_columns(
        expected=col.score * 0.3 * col.charges - 6, earned=col.is_positive * 0.3 * col.charges - 6
    )
    calls = (rows["expected"] > 0).sum()
    expected = [
        (calls, pytest.approx(rows.top_k(calls, by=order)["earned"].sum()))
        for order in ("expected", "score")
    ]
    assert trained.earnings.filter(partition="2_Testing")["contacts", "profit"].rows() == expected


def test_the_control_group_is_the_same_on_a_rerun_and_fresh_for_each_list(trained):
    def groups(rows=NEXT, **settings):
        result = score(
            rows.drop("churn"), trained, **{"control": "25%", "as_of": "2024-01-01"} | settings
        )
        listed = result.predictions
        assert listed["above_threshold"].equals(listed["group"].eq_missing("contact"))
        held = set(listed.filter(group="control")["id"])
        assert not any(f">{one}<" in (result.folder / "report.html").read_text() for one in held)
        assert "points or more" in messages(result, "control_group")
        return held, listed["above_threshold"].sum()

    held, contacts = groups()
    assert len(held) / (len(held) + contacts) == pytest.approx(0.25, abs=0.05)
    assert groups(NEXT.reverse())[0] == held
    for other in (groups(as_of="2024-02-01"), groups(seed=1)):
        assert len(other[0] & held) < 0.4 * len(held)
    assert groups(budget=100)[1] == 100


def test_lists_are_judged_as_they_were_issued(trained):
    issued, settings = {}, {"models": trained, "name": "calls", "out": "calls", "keep_runs": 1}
    for day, more in [
        ("01", {"seed": 5}),
        ("01", {}),
        ("02", {}),
        ("02", {"trial": True, "seed": 9}),
        ("03", {}),
    ]:
        result = liftmark.score(
            NEXT.drop("churn"), control=0.3, as_of=f"2024-{day}-10", **settings, **more
        )
        if not more:
            issued[date(2024, int(day), 10)] = result.predictions
    lists = pl.concat(rows.with_columns(as_of=day) for day, rows in list(issued.items())[:2])
    has_left = np.random.default_rng(0).random(lists.height) < lists["score"].to_numpy() * np.where(
        lists["above_threshold"], 0.5, 1
    )
    outcomes = lists.select("as_of", customer_id="id", churn=has_left)
    result = evaluate("calls", outcomes=outcomes)
    counts = (
        lists.with_columns(churn=has_left)
        .drop_nulls("group")
        .group_by("group")
        .agg(pl.len(), col.churn.sum())
    )
    assert (
        result.campaign_effect["group", "row_count", "positives"].rows()
        == counts.sort("group", descending=True).rows()
    )
    assert result.evaluation_by_period["status"].to_list() == ["green", "green", "pending"]
    assert "The campaign saved" in result.verdict and "value saved" in result.verdict
    with pytest.raises(InputError, match="No id in --outcomes"):
        evaluate("calls", outcomes=outcomes.with_columns(customer_id="x" + col.customer_id))


@pytest.mark.parametrize("subscribed", [False, True])
def test_a_snapshots_folder_labels_a_list_at_its_own_date(subscribed):
    log, settings = (
        events(customers=400),
        {"subscriptions": terms(customers=400)} if subscribed else {},
    )
    day = date(2024, 5, 13)
    weekly = snapshots(log, every="week", **settings).snapshots.filter(col.as_of.dt.date() == day)
    then = snapshots(log, as_of=day, out="table", **settings)
    models = liftmark.train(then, model="tree", split="share")
    liftmark.score(then, models=models, control=0.5, name="calls", out="calls")
    waiting = liftmark.evaluate("calls", outcomes="table", min_auc=0.9)
    assert waiting.evaluation_by_period["status"].to_list() == ["pending"]
    snapshots(log, as_of=day + timedelta(30), out="table", **settings)
    judged = liftmark.evaluate("calls", outcomes="table")
    assert judged.rankings.height > 20
    assert (
        dict(judged.rankings["id", "is_positive"].rows()).items()
        <= dict(weekly["id", "churn"].rows()).items()
    )
