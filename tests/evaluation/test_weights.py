"""Weights of nothing, and of any size."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from liftmark import InputError
from tests.evaluation.support import only_row, random_rows, review

WEIGHTED = pl.selectors.by_name(
    "positives", "negatives", "tp", "fp", "tn", "fn", "profit", "weight", require_all=False
)
TABLES = (
    *("evaluation", "evaluation_by_segment", "confusion", "gains", "calibration"),
    *("comparisons", "operating_points", "stability", "score_distribution", "rankings"),
)


def test_a_row_of_no_weight_adds_no_threshold_and_bounds_no_bin():
    result = review(
        {"y": [0, 1, 0, 1, 0], "s": [7.0, 0.9, 0.8, 0.7, 0.2], "w": [0, 1, 0, 2, 1]}, weight="w"
    )
    assert result.confusion["threshold"].to_list() == [None, 0.9, 0.7, 0.2]
    assert {*result.calibration["min_score"], *result.calibration["max_score"]} == {0.9, 0.7, 0.2}
    assert only_row(result)["brier"] == pytest.approx((0.01 + 2 * 0.09 + 0.04) / 4)


def test_a_partition_of_no_weight_has_no_curve():
    rows = {"y": [0, 1] * 2, "s": [1, 2, 3, 4], "w": [1, 1, 0, 0], "partition": list("aabb")}
    result = review(rows, weight="w")
    assert result.evaluation["auc"].to_list() == [1, None]
    assert result.confusion.filter(partition="b")["threshold"].to_list() == [None]
    assert only_row(review(rows | {"w": [0] * 4}, weight="w"))["auc"] is None


@pytest.mark.parametrize("scale", [1e200, 1e-200])
def test_the_scale_of_weights_changes_only_the_counts(scale):
    settings = {"score": ["a", "b"], "weight": "w", "segment": "region", "calibrate": "platt"}
    settings |= {"customer_value": 10, "contact_cost": 2, "budget": "30%"}
    plain, scaled = (
        review(random_rows(4).with_columns(pl.col.w * by), **settings) for by in (1, scale)
    )
    for table in TABLES:
        back = scaled[table].with_columns(WEIGHTED / scale)
        assert_frame_equal(back.drop("run_id"), plain[table].drop("run_id"), abs_tol=1e-9)


def test_huge_frequencies_leave_no_doubt_and_a_budget_counts_them():
    rows = {"y": [1, 0, 1, 0], "s": [4, 3, 2, 1], "w": [1e200] * 4}
    result = review(rows, weight="w", frequency_weights=True, budget=2.5e200)
    assert result.evaluation.select("auc_low", "auc_high").row(0) == (0.75, 0.75)
    assert result.operating_points.filter(rule="budget")["threshold"].item() == 3


def test_weights_far_apart():
    rows = {"y": [1, 0, 1, 0] * 2, "s": [4, 3, 2, 1] * 2, "partition": list("aaaabbbb")}
    result = review(rows | {"w": [1e200] * 4 + [1.0] * 4}, weight="w")
    heavy, light = result.evaluation.select("auc", "auc_low").rows()
    assert heavy == pytest.approx(light)
    with pytest.raises(InputError, match="times apart"):
        review(rows | {"w": [1e200] * 4 + [1e-200] * 4}, weight="w")
