import json
from datetime import date

import numpy as np
import polars as pl
import pytest
from polars import col
from sklearn.metrics import roc_auc_score, roc_curve

from liftmark import GateError, InputError
from liftmark.flows.runtime.report import summary
from tests.models.support import messages
from tests.monitoring.support import evaluate, scored_months

ROWS = scored_months()


def statuses(result, model):
    return result.evaluation_by_period.filter(model=model)["status"].to_list()


@pytest.mark.parametrize("weight", [None, "w"])
def test_each_period_equals_scikit_learn(weight):
    table = evaluate(
        ROWS, score=["steady", "fading"], time="day", weight=weight
    ).evaluation_by_period
    assert table.height == 12
    for row in table.to_dicts():
        rows = ROWS.filter(col.day.dt.month_start() == row["period"])
        y, s = rows["churn"].to_numpy(), rows[row["model"]].to_numpy()
        w = rows["w"].to_numpy() if weight else np.ones(len(y))
        fpr, tpr, _ = roc_curve(y, s, sample_weight=w)
        both = np.repeat([1, 0], len(y)), np.tile(s, 2)
        expected = {
            "row_count": len(y),
            "positives": w @ y,
            "auc": roc_auc_score(y, s, sample_weight=w),
            "ks": np.abs(tpr - fpr).max(),
            "mean_score": np.average(s, weights=w),
            "observed_rate": np.average(y, weights=w),
            "expected_auc": roc_auc_score(*both, sample_weight=np.append(w * s, w * (1 - s))),
        }
        assert {name: row[name] for name in expected} == pytest.approx(expected, rel=1e-9)


def test_the_psi_is_that_of_the_same_months_as_partitions():
    table = evaluate(ROWS, score="fading", time="day").evaluation_by_period
    apart = evaluate(ROWS, score="fading", partition="day").stability
    assert table["psi"].to_list() == pytest.approx([0, *apart["psi"]])


def test_a_fading_model_turns_red_and_leads_the_verdict():
    result = evaluate(ROWS, score=["steady", "fading"], time="day")
    assert (statuses(result, "fading")[-1], set(statuses(result, "steady"))) == ("red", {"green"})
    assert "June 2024, the latest finished period, fading is red" in summary(result).verdict[0]
    assert "steady ranks best, clearly ahead of fading" in result.verdict


@pytest.mark.parametrize("size", [60, 2000])
def test_chance_alone_is_rarely_amber_and_hardly_ever_red(size):
    found = []
    for seed in range(10):
        rows = scored_months(40, size, seed).drop("id")
        found += statuses(evaluate(rows, score="steady", time="day", tables="gains"), "steady")
    assert found.count("red") < 0.01 * len(found) and found.count("amber") < 0.05 * len(found)


def test_gates_judge_the_latest_finished_period():
    settings = {"score": "fading", "time": "day"}
    for gate in ({"min_auc": 0.66}, {"max_auc_drop": 0.08}):
        with pytest.raises(GateError, match="fading in June 2024"):
            evaluate(ROWS, **settings, **gate)
        assert evaluate(ROWS, as_of="2024-03-20", **settings, **gate).passed


@pytest.mark.parametrize(
    "settings",
    [
        {"gate_model": "fading (platt)", "calibrate": "platt", "min_auc": 0.99},
        {"gate_model": "fadin", "horizon": "900d", "as_of": "2024-07-01", "max_psi": 1e-9},
    ],
)
def test_a_gate_on_a_model_with_no_periods_is_refused_not_skipped(settings):
    split = pl.when(col.day < date(2024, 3, 1)).then(pl.lit("train")).otherwise(pl.lit("test"))
    with pytest.raises(InputError, match="--gate-model: there is no model"):
        evaluate(ROWS.with_columns(partition=split), score="fading", time="day", **settings)


def test_the_baseline_can_be_dates_or_the_training_partition():
    early = ROWS.filter(col.day < date(2024, 3, 1))
    split = pl.when(col.day < date(2024, 3, 1)).then(pl.lit("train")).otherwise(pl.lit("live"))
    for rows, settings in (
        (ROWS, {"baseline_until": "2024-03-01"}),
        (ROWS.with_columns(partition=split), {}),
    ):
        table = evaluate(rows, score="fading", time="day", **settings).evaluation_by_period
        assert table["baseline_auc"][0] == pytest.approx(roc_auc_score(*early["churn", "fading"]))
    with pytest.raises(InputError, match="no finished period"):
        evaluate(ROWS, score="fading", time="day", baseline_until="2023-01-01")


def test_a_period_in_which_only_leavers_are_known_has_no_auc():
    rows = ROWS.with_columns(pl.when((col.day.dt.month() < 6) | (col.churn == 1)).then("churn"))
    result = evaluate(rows, score="steady", time="day")
    last = result.evaluation_by_period.row(-1, named=True)
    assert (last["status"], last["auc"], last["observed_rate"], last["row_count"]) == (
        "pending",
        None,
        None,
        1500,
    )
    assert last["psi"] < 0.1 < 0.7 < last["expected_auc"]
    assert result.evaluation["row_count"].item() == 7500


def test_a_horizon_keeps_a_period_pending():
    result = evaluate(ROWS, score="steady", time="day", horizon="45d", as_of="2024-06-20")
    assert statuses(result, "steady")[3:] == ["green", "pending", "pending"]


def test_nothing_but_pending_periods_passes():
    result = evaluate(ROWS.with_columns(churn=None), score="steady", time="day", min_auc=0.9)
    assert set(statuses(result, "steady")) == {"pending"} and "awaited" in result.verdict


@pytest.mark.parametrize("dated_by", ["time", "partition"])
def test_back_filled_months_are_points_of_the_trend(dated_by):
    for month in (6, 2, 3, 4, 3):
        result = evaluate(
            ROWS, score="fading", out="o", as_of=date(2024, month, 28), **{dated_by: "day"}
        )
    assert pl.read_parquet("o/history/evaluation.parquet")["as_of"].n_unique() == 4
    assert "Over the last 4 runs" in (result.folder / "report.html").read_text("utf-8")


def test_reversed_scores_are_shown_as_written():
    settings = {"time": "day", "threshold": 620, "segment": "region", "out": "o"}
    evaluate(ROWS, reverse="points", **settings)
    result = evaluate(ROWS, reverse="points", **settings)
    assert result.evaluation["auc"].item() == pytest.approx(
        roc_auc_score(ROWS["churn"], -ROWS["points"])
    )
    assert result.rankings["score"].equals(ROWS["points"])
    assert result.rankings.filter(rank=1)["score"][0] == ROWS["points"].min()
    assert (
        result.confusion.filter(threshold=620)["tp"].item()
        == ROWS.filter(col.points <= 620)["churn"].sum()
    )
    assert set(result.operating_points["threshold"]) <= set(ROWS["points"])
    assert (result.calibration["min_score"] < result.calibration["max_score"]).all()
    assert result.evaluation_by_period["mean_score"].min() > 600
    assert result.stability["psi"].item() == pytest.approx(0)
    north = result.evaluation_by_segment.filter(segment="North").row(0, named=True)
    assert (north["threshold"], north["flagged_share"]) == (
        620,
        pytest.approx((ROWS.filter(region="North")["points"] <= 620).mean()),
    )
    assert json.loads(result.run["decisions"].item())["reverse"] == ["points"]


def test_a_score_that_points_the_wrong_way_is_not_ranked():
    result = evaluate(ROWS, score=["points", "fading"])
    assert "--reverse points" in messages(result, "auc_below_chance")
    assert "best" not in result.verdict and "ahead" not in result.verdict
