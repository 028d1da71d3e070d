from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars import col
from polars.testing import assert_frame_equal
from sklearn.metrics import roc_auc_score
from statsmodels.stats.proportion import confint_proportions_2indep, proportions_ztest

import liftmark
from liftmark import InputError
from liftmark.flows.io.warehouse.database import Database
from liftmark.transforms.evaluation import rows as stored_rows
from liftmark.transforms.evaluation.campaign import effects, group_means, pulls
from tests.models.support import messages
from tests.monitoring.support import evaluate


def campaign(seed=0, size=3000, lists=1, effect=0.05, same_groups=False):
    """Each customer has a risk of their own, which the score knows only in part."""
    random = np.random.default_rng(seed)
    risk = np.tile(0.1 + 0.8 * random.beta(0.4, 0.8, size), lists)
    draws = np.tile(random.random(size), lists) if same_groups else random.random(size * lists)
    is_called = draws > 0.3
    return pl.DataFrame(
        {
            "id": np.tile(np.arange(size), lists),
            "day": [date(2024, 1 + n, 1) for n in range(lists) for _ in range(size)],
            "score": (risk + random.normal(0, 0.2, len(risk))).round(1),
            "group": np.where(is_called, "called", "Control"),
            "churn": (random.random(len(risk)) < risk - effect * is_called).astype(int),
            "w": random.integers(0, 4, len(risk)),
        }
    )


def test_hillstrom(reference_data):
    settings = {"label": "visit", "score": ["womens", "recency"], "untreated": "No E-Mail"}
    result = evaluate(
        reference_data / "campaigns" / "hillstrom.csv", treatment="segment", **settings
    )
    assert result.campaign_effect[
        "row_count", "positives", "effect", "effect_low", "effect_high"
    ].rows() == [
        (21_306, 2262, None, None, None),
        pytest.approx((21_307, 3894, 0.076590, 0.069953, 0.083227), abs=1e-6),
        pytest.approx((21_387, 3238, 0.045233, 0.038894, 0.051574), abs=1e-6),
    ]
    areas = result.uplift_evaluation.filter(group="Womens E-Mail")["qini"].to_list()
    assert areas == pytest.approx([164.606735, 12.789421], abs=1e-6)
    curve = result.uplift.filter(group="Womens E-Mail", model="womens")
    assert curve["row_count", "extra_positives"].row(-1) == pytest.approx(
        (42_693, 967.400451), abs=1e-6
    )
    # The first tie ends at 23,433 rows, and the curve is straight up to there.
    assert curve["extra_positives"][0] / curve["row_count"][0] * 23_433 == pytest.approx(
        860.192664, abs=1e-6
    )


@pytest.mark.parametrize("weighted", [False, True])
def test_effect_and_qini_equal_plain_sums(weighted, monkeypatch):
    monkeypatch.setattr(stored_rows, "MOST_BLOCK_ROWS", 512)
    rows = campaign()
    result = evaluate(
        rows, treatment="group", **{"weight": "w", "frequency_weights": True} if weighted else {}
    )
    rows = rows.filter(col.w > 0) if weighted else rows.with_columns(w=1)

    def counts(top):
        sides = (top.filter(group=name) for name in ("called", "Control"))
        return [
            int(n) for side in sides for n in ((side["w"] * side["churn"]).sum(), side["w"].sum())
        ]

    a, n, b, m = counts(rows)
    low, high = confint_proportions_2indep(a, n, b, m, method="newcomb")
    found = result.campaign_effect["effect", "effect_low", "effect_high", "p_value"].row(1)
    assert found == pytest.approx((a / n - b / m, low, high, proportions_ztest([a, b], [n, m])[1]))
    x, y = [0], [0]
    for score in rows["score"].unique().sort(descending=True):
        a, n, b, m = counts(rows.filter(col.score >= score))
        x.append(n + m), y.append(a - (b * n / m if m else 0))
    assert result.uplift_evaluation["qini"].item() == pytest.approx(
        np.trapezoid(y, x) / x[-1] - y[-1] / 2
    )
    assert result.uplift["row_count", "extra_positives"].row(-1) == pytest.approx((x[-1], y[-1]))
    quick = liftmark.uplift_table(rows, label="churn", treatment="group", weight="w")
    assert_frame_equal(quick.drop("qini"), result.uplift.drop("run_id"))


@pytest.mark.parametrize(
    ("effect", "lists", "same_groups"),
    [(0.05, 1, False), (0, 1, False), (0.05, 6, False), (0, 6, True)],
)
def test_intervals_cover_the_true_effect(effect, lists, same_groups):
    """As the job works them out, without a run around each."""
    database, covered = Database(Path(), 0), []
    for seed in range(600):
        rows = campaign(seed, 400, lists, effect, same_groups)
        rows = rows.select("id", treatment="group", weight=1.0, outcome="churn")
        means = group_means([rows], ["outcome"], frequencies=False)
        database.add("pulls", pulls(rows.cast({"id": str}), means))
        variance = database.read("clustered_leads", untreated="Control")["variance"].item()
        *_, found = effects(means, "Control", lambda *_, known=variance: known)
        covered.append((found["effect_low"], found["effect_high"]))
    assert 0.93 <= np.mean([low <= -effect <= high for low, high in covered]) <= 0.97


def test_the_verdict_says_saved_harm_or_cannot_tell():
    said = {
        effect: evaluate(
            campaign(effect=effect), treatment="group", customer_value=100, contact_cost=1
        ).verdict
        for effect in (0.1, 0, -0.1)
    }
    assert "The campaign saved about" in said[0.1] and "value saved" in said[0.1]
    assert "cannot tell" in said[0] and "did harm" in said[-0.1]


def test_a_campaign_that_works_leaves_the_auc_where_it_was():
    rows = campaign(size=40_000, effect=0)
    before = roc_auc_score(*rows["churn", "score"])
    rows = rows.with_columns(pl.when(col.score > 0.5).then("group"))
    is_saved = (col.group == "called").fill_null(False) & (col.w > 1)
    rows = rows.with_columns(churn=col.churn * ~is_saved)
    assert roc_auc_score(*rows["churn", "score"]) < before - 0.05
    assert evaluate(rows, treatment="group").evaluation["auc"].item() == pytest.approx(
        before, abs=0.005
    )


def test_groups_that_were_picked_by_score_prove_nothing():
    rows = campaign(effect=0).with_columns(group=col.score + col.w / 4 < 0.8)
    result = evaluate(rows, treatment="group")
    assert messages(result, "groups_not_random") and "saved" not in result.verdict


def test_a_larger_control_group_in_a_bad_month_is_no_effect():
    rows = campaign(size=20_000, lists=2, effect=0)
    is_bad = col.day.dt.month() == 2
    rows = rows.with_columns(
        churn=col.churn | (is_bad & (col.id % 2 == 0)).cast(int),
        group=pl.when(is_bad & (col.w > 0)).then(pl.lit("Control")).otherwise("group"),
    )
    found = evaluate(rows, treatment="group", time="day").campaign_effect.row(1, named=True)
    assert found["effect_low"] < 0 < found["effect_high"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"group": col.group.replace("Control", "mailed")}, "--untreated"),
        ({"group": pl.lit("control")}, "no other"),
        ({"churn": pl.when(col.group == "Control").then("churn")}, "'called' is empty"),
    ],
)
def test_groups_that_cannot_be_compared(change, cause):
    with pytest.raises(InputError, match=cause):
        evaluate(campaign().with_columns(**change), treatment="group")
