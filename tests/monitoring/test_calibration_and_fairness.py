import numpy as np
import pytest
import statsmodels.api as sm
from fairlearn.metrics import MetricFrame, false_positive_rate, selection_rate, true_positive_rate
from polars import col
from scipy.special import logit
from scipy.stats import binomtest
from statsmodels.stats.proportion import proportion_confint

from liftmark.transforms.evaluation.proportions import binomial_test
from tests.models.support import messages
from tests.monitoring.support import evaluate, scored_months

ROWS = scored_months(4).with_columns(third=col.steady / 3)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("model", ["steady", "third"])
def test_calibration_equals_statsmodels_and_scipy(model, weighted):
    result = evaluate(
        ROWS, score=model, **{"weight": "w", "frequency_weights": True} if weighted else {}
    )
    y, s = ROWS["churn"].to_numpy(), ROWS[model].to_numpy()
    w = ROWS["w"].to_numpy() if weighted else np.ones(len(y))
    family = {"family": sm.families.Binomial(), "freq_weights": w}
    intercept, slope = sm.GLM(y, sm.add_constant(logit(s)), **family).fit().params
    low, high = np.array(proportion_confint(w @ y, w.sum(), method="wilson")) / np.average(
        s, weights=w
    )
    expected = {
        "observed_over_expected": (w @ y) / (w @ s),
        "ratio_low": low,
        "ratio_high": high,
        "slope": slope,
        "intercept": intercept,
        "intercept_in_the_large": sm.GLM(y, np.ones(len(y)), offset=logit(s), **family)
        .fit()
        .params[0],
    }
    assert result.calibration_summary.select(list(expected)).row(0, named=True) == pytest.approx(
        expected, abs=1e-7
    )
    for row in result.calibration.to_dicts():
        size = round(row["positives"] / row["positive_rate"])
        assert row["p_value"] == pytest.approx(
            binomtest(round(row["positives"]), size, row["mean_score"]).pvalue
        )
    assert bool(messages(result, "miscalibrated")) == (model == "third")


def test_the_binomial_test_at_any_size():
    random = np.random.default_rng(0)
    for size in (1, 2, 7, 100, 10_000, 3_000_000):
        for chance in (0, 1e-5, 0.03, 0.5, 0.999, 1):
            for found in (0, size, random.binomial(size, chance), random.integers(size + 1)):
                expected = binomtest(int(found), size, chance).pvalue
                assert binomial_test(found / size, size, chance) == pytest.approx(
                    expected, rel=1e-6, abs=1e-200
                )


def test_other_scales_have_no_calibration():
    result = evaluate(ROWS, reverse="points")
    assert result.calibration_summary.is_empty() and not result.calibration["p_value"].count()


@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.parametrize("threshold", [[], [0.3]])
def test_the_rates_of_groups_equal_fairlearn(weight, threshold):
    result = evaluate(ROWS, score="fading", segment="region", weight=weight, threshold=threshold)
    chosen = threshold or result.operating_points.filter(rule="youden")["threshold"]
    metrics = {
        "flagged_share": selection_rate,
        "tpr": true_positive_rate,
        "fpr": false_positive_rate,
    }
    expected = MetricFrame(
        metrics=metrics,
        y_true=ROWS["churn"].to_numpy(),
        y_pred=(ROWS["fading"] >= chosen[0]).cast(int).to_numpy(),
        sensitive_features=ROWS["region"].to_list(),
        sample_params={name: {"sample_weight": ROWS["w"].to_numpy()} for name in metrics if weight},
    ).by_group
    for row in result.evaluation_by_segment.to_dicts():
        assert {name: row[name] for name in metrics} == pytest.approx(
            expected.loc[row["segment"]].to_dict()
        )
        rows = ROWS.filter(region=row["segment"])
        means = np.average(rows["fading", "churn"], axis=0, weights=rows["w"] if weight else None)
        assert [row["mean_score"], row["observed_rate"]] == pytest.approx(means)
    assert not messages(result, "flagged_unevenly")


def test_only_flags_that_outcomes_do_not_explain_are_a_warning():
    biased = ROWS.with_columns(score=col.steady + 0.2 * (col.region == "East"))
    assert "region = East" in messages(evaluate(biased, segment="region"), "flagged_unevenly")
    risky = ROWS.with_columns(band=col.steady + np.random.default_rng(0).normal(0, 0.3, 6000) > 0.5)
    assert not messages(evaluate(risky, score="steady", segment="band"), "flagged_unevenly")
