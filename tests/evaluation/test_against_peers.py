"""Every table against scikit-learn, SciPy or brute force."""

from itertools import combinations

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics

import liftmark
from liftmark.transforms.evaluation.auc import auc
from liftmark.transforms.evaluation.radix import sort_stretches
from liftmark.transforms.evaluation.sorting import ScoredRows, sort_rows
from tests.evaluation.support import (
    AWKWARD_SCORES,
    placements,
    random_rows,
    review,
    variance_of_mean,
)

MODELS = ["a", "b", "c"]
CAMPAIGN = {"customer_value": 50, "contact_cost": 4, "success_rate": "20%", "budget": "25%"}
Z_95 = stats.norm.ppf(0.975)


@pytest.fixture(params=[None, "w"], ids=["unweighted", "weighted"])
def case(request):
    rows = random_rows(seed=1).with_columns(
        b=pl.when(pl.int_range(pl.len()) % 7 > 0).then("b"),
        c=pl.when(pl.int_range(pl.len()) % 11 > 0).then("c"),
    )
    result = review(
        rows,
        score=MODELS,
        weight=request.param,
        segment="region",
        threshold=[0.45, 0.5, 7],
        **CAMPAIGN,
    )
    return (rows if request.param else rows.with_columns(w=1.0)), result


def arrays(rows, row, **also):
    mine = rows.filter(partition=row["partition"], **also).drop_nulls(row["model"])
    return mine["y"].to_numpy(), mine[row["model"]].to_numpy(), mine["w"].to_numpy()


def expected_metrics(y, s, w):
    area = metrics.roc_auc_score(y, s, sample_weight=w)
    of_positives, of_negatives = placements(y, s, w)
    margin = Z_95 * np.sqrt(
        variance_of_mean(of_positives, w[y]) + variance_of_mean(of_negatives, w[~y])
    )
    fpr, tpr, _ = metrics.roc_curve(y, s, sample_weight=w, drop_intermediate=False)
    return {
        "row_count": len(y),
        "positives": w[y].sum(),
        "auc": area,
        "gini": 2 * area - 1,
        "auc_low": max(area - margin, 0),
        "auc_high": min(area + margin, 1),
        "ks": np.abs(tpr - fpr).max(),
        "average_precision": metrics.average_precision_score(y, s, sample_weight=w),
        "brier": metrics.brier_score_loss(y, s, sample_weight=w),
        "log_loss": metrics.log_loss(y, s, sample_weight=w),
    }


def assert_holds(row, expected):
    assert {name: row[name] for name in expected} == pytest.approx(expected, abs=1e-11), row


def test_evaluation_whole_and_by_segment(case):
    rows, result = case
    assert (result.evaluation.height, result.evaluation_by_segment.height) == (9, 27)
    for row in result.evaluation.to_dicts():
        assert_holds(row, expected_metrics(*arrays(rows, row)))
    for row in result.evaluation_by_segment.to_dicts():
        assert_holds(row, expected_metrics(*arrays(rows, row, region=row["segment"])))


def matrix(y, s, w, threshold):
    called = s >= (np.inf if threshold is None else threshold)
    cells = {"tp": y & called, "fp": ~y & called, "tn": ~y & ~called, "fn": y & ~called}
    return {name: w[cell].sum() for name, cell in cells.items()}


def test_confusion(case):
    rows, result = case
    for (model, partition), curve in result.confusion.group_by("model", "partition"):
        y, s, w = arrays(rows, {"model": model, "partition": partition})
        assert curve["threshold"].to_list() == [None, *sorted({*s, 0.45, 0.5, 7}, reverse=True)]
        assert curve.select("tpr", "fpr", "tn", "fn", "mcc").row(-1) == (1, 1, 0, 0, None)
        for row in curve.to_dicts():
            assert_holds(row, matrix(y, s, w, row["threshold"]))
        middle = curve.filter(threshold=0.5).row(0, named=True)
        scorers = {
            "precision": metrics.precision_score,
            "accuracy": metrics.accuracy_score,
            "f1": metrics.f1_score,
            "mcc": metrics.matthews_corrcoef,
        }
        assert_holds(middle, {n: f(y, s >= 0.5, sample_weight=w) for n, f in scorers.items()})


def test_rankings(case):
    rows, result = case
    for (model, partition), ranked in result.rankings.group_by("model", "partition"):
        mine = rows.with_row_index("number", 1).filter(partition=partition).drop_nulls(model)
        assert ranked.select("row_number", "id", "is_positive", "score").rows() == (
            mine.select("number", "id", "y", model).rows()
        )
        rank = stats.rankdata(-mine[model], "min")
        assert ranked["rank"].to_list() == rank.tolist()
        assert ranked["midrank"].to_list() == stats.rankdata(mine[model]).tolist()
        assert ranked["decile"].to_list() == ((rank - 1) * 10 // len(rank) + 1).tolist()
        assert ranked["percentile"].to_list() == ((rank - 1) * 100 // len(rank) + 1).tolist()


def test_gains_follow_the_straight_lines_between_scores(case):
    rows, result = case
    for (model, partition), gains in result.gains.group_by("model", "partition"):
        y, s, w = arrays(rows, {"model": model, "partition": partition})
        above = [s >= threshold for threshold in [np.inf, *np.unique(s)[::-1]]]
        cuts, reached = np.arange(1, 101) / 100 * w.sum(), [w[top].sum() for top in above]
        found = np.interp(cuts, reached, [w[top & y].sum() for top in above])
        assert gains["percent"].to_list() == list(range(1, 101))
        np.testing.assert_allclose(gains["positives"], found, atol=1e-10)
        np.testing.assert_allclose(
            gains["lift"], found / cuts / np.average(y, weights=w), atol=1e-10
        )
        np.testing.assert_allclose(
            gains["row_count"], np.interp(cuts, reached, np.sum(above, axis=1))
        )


def test_calibration(case):
    rows, result = case
    for row in result.calibration.to_dicts():
        y, s, w = arrays(rows, row)
        inside = (s >= row["min_score"]) & (s <= row["max_score"])
        means = {"mean_score": s, "positive_rate": y}
        assert_holds(row, {n: np.average(v[inside], weights=w[inside]) for n, v in means.items()})
    assert result.calibration["row_count"].sum() == result.evaluation["row_count"].sum()


def test_comparisons_use_the_rows_that_both_scored(case):
    rows, result = case
    assert result.comparisons.filter(partition="test").select("model_a", "model_b").rows() == list(
        combinations(MODELS, 2)
    )
    for row in result.comparisons.to_dicts():
        both = rows.filter(partition=row["partition"]).drop_nulls([row["model_a"], row["model_b"]])
        y, w = both["y"].to_numpy(), both["w"].to_numpy()
        a, b = (placements(y, both[row[side]].to_numpy(), w) for side in ("model_a", "model_b"))
        difference = np.average(a[0] - b[0], weights=w[y])
        z = difference / np.sqrt(
            variance_of_mean(a[0] - b[0], w[y]) + variance_of_mean(a[1] - b[1], w[~y])
        )
        expected = {"auc_difference": difference, "z": z, "p_value": 2 * stats.norm.sf(abs(z))}
        assert_holds(row, expected | {"row_count": len(y)})


def test_operating_points_are_chosen_on_validation(case):
    rows, result = case
    objectives = {
        "youden": lambda tp, fp, tn, fn: tp / (tp + fn) - fp / (fp + tn),
        "f1": lambda tp, fp, tn, fn: 2 * tp / (2 * tp + fp + fn),
        "profit": lambda tp, fp, tn, fn: tp * 10 - (tp + fp) * 4,
        "budget": lambda tp, fp, tn, fn: (tp + fp) * (tp + fp <= (tp + fp + tn + fn) / 4),
    }
    objectives["profit_in_budget"] = lambda **cells: (
        objectives["profit"](**cells) * bool(objectives["budget"](**cells))
    )
    assert result.operating_points.height == 3 * 5 * 3
    for row in result.operating_points.to_dicts():
        y, s, w = arrays(rows, row | {"partition": "valid"})
        candidates = [None, *np.unique(s)[::-1]]
        values = [round(objectives[row["rule"]](**matrix(y, s, w, t)), 10) for t in candidates]
        assert row["threshold"] == candidates[np.argmax(values)]
        assert (row["chosen_on"], row["in_sample"]) == ("valid", row["partition"] == "valid")
        cells = matrix(*arrays(rows, row), row["threshold"])
        assert_holds(row, cells | {"profit": objectives["profit"](**cells)})


def test_stability(case):
    rows, result = case
    assert result.stability["reference_partition"].to_list() == ["train"] * 6
    for row in result.stability.to_dicts():
        bins = result.calibration.filter(model=row["model"], partition="train").sort("min_score")
        edges = [-np.inf, *(bins["min_score"][1:] + bins["max_score"][:-1]) / 2, np.inf]
        shares = []
        for partition in ("train", row["partition"]):
            _, s, w = arrays(rows, row | {"partition": partition})
            shares.append(np.maximum(np.histogram(s, edges, weights=w)[0] / w.sum(), 1e-4))
        assert_holds(row, {"psi": ((shares[1] - shares[0]) * np.log(shares[1] / shares[0])).sum()})


LABELLED = st.lists(st.tuples(st.booleans(), AWKWARD_SCORES), min_size=2, max_size=60)


@given(LABELLED.filter(lambda rows: len({y for y, _ in rows}) == 2))
def test_auc_with_heavy_ties_and_awkward_floats(rows):
    y, s = map(np.array, zip(*rows, strict=True))
    expected = placements(y, s, np.ones(len(y)))[0].mean()
    assert expected == pytest.approx(metrics.roc_auc_score(y, stats.rankdata(s)))
    table = liftmark.auc_table(pl.DataFrame({"y": y, "s": s}), label="y", scores="s")
    assert [auc(s, y), table["auc"].item()] == pytest.approx([expected] * 2, abs=1e-14)


@pytest.mark.parametrize("decimals", [0, 2, 4, 12])
def test_auc_table_of_many_rows_with_few_or_many_scores(decimals):
    rows = random_rows(9, rows=60_000, decimals=12).with_columns(
        a=(pl.col.a * 4 - 2).round(decimals), b=pl.when(pl.col.w > 1).then(pl.col.b.round(decimals))
    )
    for row in liftmark.auc_table(rows, label="y", scores=["a", "b"]).to_dicts():
        y, s, _ = arrays(rows, row)
        assert_holds(row, {"auc": metrics.roc_auc_score(y, s), "row_count": len(y)})


@given(LABELLED, st.sampled_from([1, 3, 100_000]), st.sampled_from([1, 40]))
def test_sorting_with_order_is_a_sort(rows, group_count, copies):
    y, s = (np.tile(column, copies) for column in zip(*rows, strict=True))
    s[::5] = np.nan
    groups = (np.arange(len(y)) * 7919 % group_count).astype(np.uint32)
    order = sort_rows(ScoredRows(s, y, groups, group_count), with_order=True).order
    assert sorted(order) == np.flatnonzero(~np.isnan(s)).tolist()
    keys = list(zip(groups[order], -s[order], y[order], strict=True))
    assert keys == sorted(keys)


@pytest.mark.parametrize("method", ["platt", "isotonic"])
def test_calibrating_scorecard_points(method):
    from sklearn.calibration import _SigmoidCalibration
    from sklearn.isotonic import IsotonicRegression

    rows = random_rows(seed=2, decimals=2).with_columns(s=pl.col.a * 400 + 300)
    result = review(rows, calibrate=method)
    assert result.evaluation["brier"].is_null().to_list() == [True] * 3 + [False] * 3
    peer = _SigmoidCalibration() if method == "platt" else IsotonicRegression(out_of_bounds="clip")
    valid = rows.filter(partition="valid")
    peer.fit(valid["s"].to_numpy(), valid["y"].to_numpy().astype(int))
    ours = result.rankings.filter(model=f"s ({method})")["score"]
    np.testing.assert_allclose(ours, peer.predict(rows["s"].to_numpy()), atol=1e-4)


@pytest.mark.parametrize("size", [0, 1, 25, 3_000, 200_000])
def test_the_radix_sort_equals_numpys(size):
    random = np.random.default_rng(size)
    whole = random.integers(0, 2**64, size, np.uint64)
    shapes = {
        "uniform": whole,
        "every width": whole >> random.integers(0, 64, size, np.uint64),
        "two neighbours, at the very top": np.uint64(2**64 - 1) - (whole & np.uint64(1)),
        "tight clusters": whole & np.uint64(0xF000_0000_0F00_0003),
        "falling": np.sort(whole)[::-1],
    }
    for name, keys in shapes.items():
        ours, third = keys.copy(), size // 3
        sort_stretches(ours, np.array([0, third, third, size]))
        assert np.array_equal(ours, np.append(np.sort(keys[:third]), np.sort(keys[third:]))), name


@pytest.mark.parametrize("dtype", [pl.Float64, pl.Float32])
def test_auc_of_large_frames_with_lopsided_scores(dtype):
    random, size = np.random.default_rng(0), 120_000
    y = random.random(size) < 0.3
    margin = random.normal(size=size) + y
    scores = {
        "margin": margin,
        "saturated": 1 / (1 + np.exp(-30 * margin)),
        "mostly_zero": np.where(random.random(size) < 0.7, 0, margin),
        "outliers": np.where(random.random(size) < 0.001, 1e30, 1 + margin / 1e6),
        "in_order": np.arange(size) - 1000.0,
    }
    frame = pl.DataFrame(scores).cast(dtype).with_columns(y=y, part=np.arange(size) % 2)
    table = liftmark.auc_table(frame, label="y", scores=list(scores), partition="part")
    parts = frame.partition_by("part")
    expected = [metrics.roc_auc_score(part["y"], part[name]) for name in scores for part in parts]
    assert table["auc"].to_list() == pytest.approx(expected, abs=1e-12)
