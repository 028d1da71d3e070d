"""What must not change a figure. These run over every declared metric and every table."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from liftmark.transforms.evaluation import counts
from liftmark.transforms.evaluation import rows as blocks
from liftmark.transforms.evaluation.metrics import METRICS
from liftmark.transforms.tables.evaluation import CALIBRATION, TABLES
from tests.evaluation.support import random_rows, review

ALL = {
    "score": ["a", "b", "c"],
    "segment": "region",
    "threshold": 0.45,
    "customer_value": 10,
    "contact_cost": 3,
    "budget": 0.3,
}


def assert_same(left, right, *, without=(), tables=TABLES):
    for table in tables:
        one, other = (r[table.name].drop("run_id", *without, strict=False) for r in (left, right))
        key = [name for name in (*table.key, "id") if name in one]
        assert one.height
        assert_frame_equal(one.sort(key), other.sort(key), rel_tol=1e-10, abs_tol=1e-11)


def test_every_metric_is_defined_on_these_rows():
    evaluation = review(random_rows(0), **ALL).evaluation
    assert evaluation.select(*METRICS).null_count().sum_horizontal().item() == 0


@pytest.mark.parametrize("weight", [None, "w"])
def test_row_order(weight):
    rows = random_rows(3)
    shuffled = rows.sample(fraction=1, shuffle=True, seed=1)
    assert_same(
        *(review(r, weight=weight, **ALL) for r in (rows, shuffled)), without=["row_number"]
    )


@pytest.mark.parametrize("frequencies", [False, True])
def test_whole_weights_are_repeated_rows(frequencies):
    rows = random_rows(4)
    repeated = rows[np.repeat(np.arange(rows.height), rows["repeats"])]
    variances = [name for name, metric in METRICS.items() if not metric.is_estimate]
    variances += ["z", "p_value", "difference_low", "difference_high", "ratio_low", "ratio_high"]
    assert_same(
        review(rows, weight="repeats", frequency_weights=frequencies, **ALL),
        review(repeated, **ALL),
        without=["row_count", *([] if frequencies else variances)],
        tables=[table for table in TABLES if table.name != "rankings"],
    )


def test_rescaling_sampling_weights():
    rows = random_rows(5)
    amounts = ["positives", "negatives", "tp", "fp", "tn", "fn", "profit", "weight"]
    scaled = rows.with_columns(pl.col.w * 1234.5)
    assert_same(*(review(r, weight="w", **ALL) for r in (rows, scaled)), without=amounts)


def test_increasing_change_of_the_score():
    rows = random_rows(6)
    stretched = rows.with_columns(pl.col("a", "b", "c").exp() * 100 - 150)
    of_scores = [name for name, metric in METRICS.items() if not metric.by_rank]
    of_scores += [
        "score",
        "threshold",
        "min_score",
        "max_score",
        "lower_edge",
        "mean_score",
        "note",
    ]
    settings = ALL | {"threshold": None}
    results = review(rows, **settings), review(stretched, **settings)
    of_probabilities = ("calibration", "calibration_summary")
    by_rank = [table for table in TABLES if table.name not in of_probabilities]
    assert_same(*results, without=of_scores, tables=by_rank)
    assert_same(*results, without=[*of_scores, "p_value"], tables=[CALIBRATION])


@pytest.mark.parametrize("weight", [None, "w"])
def test_any_number_of_shards(weight, monkeypatch):
    row = pl.int_range(pl.len())
    rows = random_rows(7, rows=1500, decimals=9).with_columns(
        b=pl.when(row % 2 == 0).then(0.25).otherwise("b"),  # Half of all rows share a score.
        c=pl.when(row > 200, row % 13 > 0).then(pl.col.c.round(2) - 0.4),
        id=row % 1400,
        region=pl.when(row % 9 > 0).then("region"),
    )
    whole = review(rows, weight=weight, **ALL)
    monkeypatch.setattr(blocks, "MOST_BLOCK_ROWS", 128)
    monkeypatch.setattr(counts, "PIECE_ROWS", 50)
    sharded = review(rows, weight=weight, **ALL)
    assert_same(whole, sharded)
    assert_frame_equal(whole.confusion.select("threshold"), sharded.confusion.select("threshold"))
    assert whole.checks["message"].to_list() == sharded.checks["message"].to_list()


def test_a_long_curve_is_thinned_alike_in_any_number_of_shards(monkeypatch):
    rows = random_rows(8, rows=30_000, decimals=12).select("y", s="a")
    every = review(rows, all_thresholds=True).confusion.drop("run_id")
    thinned = review(rows).confusion.drop("run_id")
    assert every.height == rows["s"].n_unique() + 1
    assert 9_000 < thinned.height <= 10_000
    assert_frame_equal(
        thinned, every.join(thinned, "threshold", "semi", nulls_equal=True, maintain_order="left")
    )
    assert thinned[[0, 1, -1]].equals(every[[0, 1, -1]])
    assert (thinned["tpr"] + thinned["fpr"]).diff().max() < 5e-4
    monkeypatch.setattr(blocks, "MOST_BLOCK_ROWS", 4096)
    assert_frame_equal(review(rows).confusion.drop("run_id"), thinned)
