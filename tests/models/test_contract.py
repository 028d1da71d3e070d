"""What every kind of model must do. A new `model_<name>.py` is tested here by being there."""

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

from liftmark.transforms.models import model_boosted
from liftmark.transforms.models.features import OTHER
from liftmark.transforms.models.folds import assign_folds, customer_folds
from liftmark.transforms.models.reasons import importance
from liftmark.transforms.models.registry import MODEL_NAMES, model_class
from tests.models.support import customer_rows, customers, options, rows_of

ROWS, NEW = customer_rows(900), customer_rows(1500, seed=1)


def tuned(kind, rows):
    folds = assign_folds(np.arange(len(rows), dtype=np.uint64), rows.is_positive, 0)
    masks = customer_folds(folds, rows.is_positive)
    return *kind.tune(rows, masks, options()), [fold.held_out for fold in masks]


@pytest.fixture(scope="module", params=MODEL_NAMES)
def fitted(request):
    kind = model_class(request.param)
    tuning, held_out, masks = tuned(kind, ROWS)
    return kind.fit(ROWS, tuning, options()), tuning, held_out, masks


def test_the_three_models_are_found_without_importing_a_library():
    code = "import sys, liftmark.config.score; print({'numpy', 'polars'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
    assert {"tree", "logistic", "boosted"} <= set(MODEL_NAMES)


def test_it_gives_probabilities_that_rank_new_customers(fitted):
    scores = fitted[0].predict(NEW.values)
    assert 0 <= scores.min() < scores.max() <= 1
    assert scores.mean() == pytest.approx(NEW.is_positive.mean(), abs=0.04)
    assert roc_auc_score(NEW.is_positive, scores) > 0.72


def test_held_out_scores_are_not_those_of_rows_that_it_fitted(fitted):
    noise = replace(ROWS, is_positive=np.random.default_rng(0).permutation(ROWS.is_positive))
    _, held_out, masks = tuned(type(fitted[0]), noise)
    aucs = [roc_auc_score(noise.is_positive[m], s) for m, s in zip(masks, held_out, strict=True)]
    assert np.mean(aucs) < 0.55
    real = [
        roc_auc_score(ROWS.is_positive[m], s) for m, s in zip(fitted[3], fitted[2], strict=True)
    ]
    assert np.mean(real) > 0.7


def test_a_score_is_the_same_to_the_bit_in_any_batch_and_after_saving(fitted):
    model = fitted[0]
    loaded = type(model).model_validate(json.loads(model.model_dump_json()))
    pieces = [loaded.predict(part.copy()) for part in np.split(NEW.values, [1, 4, 700], axis=1)]
    assert np.concatenate(pieces).tobytes() == model.predict(NEW.values).tobytes()
    assert loaded.suits(ROWS.features)
    assert not loaded.suits(ROWS.features[:1])


def test_threads_and_the_scale_of_weights_change_nothing(fitted):
    model, tuning, *_ = fitted
    changed = replace(ROWS, threads=3, weights=ROWS.weights * 4)
    assert tuned(type(model), changed)[0] == tuning
    assert type(model).fit(changed, tuning, options()).model_dump() == model.model_dump()


def test_weights_count(fitted):
    model, tuning, *_ = fitted
    heavier = replace(ROWS, weights=np.where(ROWS.is_positive, 5.0, 1.0))
    raised = type(model).fit(heavier, tuning, options()).predict(NEW.values)
    assert raised.mean() > model.predict(NEW.values).mean() + 0.15


def test_contributions_add_up_to_the_score(fitted):
    scores, moves = fitted[0].predict(NEW.values), fitted[0].explain(NEW.values).sum(axis=0)
    spreads = [np.ptp(scale - moves) for scale in (scores, np.log(scores / (1 - scores)))]
    assert min(spreads) < 1e-9


def test_importance_puts_noise_last(fitted):
    table = importance(fitted[0], ROWS)
    assert table["importance"].sum() == pytest.approx(1)
    assert set(table["feature"][:2]) == {"plan", "tenure"}
    assert table["feature"][-1] == "region"


def test_unseen_blank_and_extreme_values_are_scored(fitted):
    values = np.array([[OTHER, 0, 2], [OTHER, 0, 2], [np.nan, 1e300, -1e300], [np.nan, 0, 1e300]])
    assert ((fitted[0].predict(values) > 0) & (fitted[0].predict(values) < 1)).all()


def test_four_rows_are_enough(fitted):
    rows = rows_of(pl.DataFrame({"plan": list("AABB"), "x": [1, None, None, None]}), [1, 1, 0, 0])
    kind = type(fitted[0])
    scores = kind.fit(rows, tuned(kind, rows)[0], options()).predict(rows.values)
    assert scores[:2].min() >= scores[2:].max()


def test_saved_boosted_trees_score_as_lightgbm_does():
    import lightgbm

    random = np.random.default_rng(0)
    frame = pl.DataFrame(
        {
            "town": random.choice([f"t{n}" for n in range(12)], 4000),
            "x": pl.Series(random.normal(size=4000)).scatter(np.arange(0, 4000, 5), None),
            "y": pl.Series(np.zeros(4000)).scatter(np.arange(0, 4000, 3), None),
        }
    )
    log_odds = (frame["town"] > "t4") + frame["x"].fill_null(2) + frame["y"].fill_null(-1)
    rows = rows_of(frame, random.logistic(size=4000) < log_odds.to_numpy())
    data = lightgbm.Dataset(rows.values.T, rows.is_positive, categorical_feature=[0])
    booster = lightgbm.train({"objective": "binary", "verbosity": -1, "num_threads": 1}, data, 20)
    ours = model_boosted.Boosted.of(booster, 20, rows).predict(rows.values)
    assert ours == pytest.approx(booster.predict(rows.values.T, num_threads=1), abs=1e-12)


def test_boosting_on_several_threads_gives_the_same_trees(monkeypatch):
    monkeypatch.setattr(model_boosted, "LARGE_ROWS", 1)
    rows, tuning = customer_rows(5000), {"leaves": 8, "rounds": 5}
    fits = [model_boosted.Boosted.fit(replace(rows, threads=n), tuning, options()) for n in (1, 2)]
    assert fits[0] == fits[1]


def test_published_coefficients_give_the_scores_in_the_features_own_units():
    model = model_class("logistic").fit(ROWS, {"penalty": 1}, options())
    ((_, table),) = model.tables(ROWS)
    terms = {row["term"]: row for row in table.to_dicts()}

    def effect(name, value):
        if isinstance(value, str):
            return terms[f"{name} = {value}"]["coefficient"]
        if value is None:
            return terms[f"{name} is blank"]["coefficient"]
        term = terms[name]
        return term["coefficient"] * np.clip(value, term["lowest"], term["highest"])

    rows = customers(900).drop("customer_id", "churn").to_dicts()
    log_odds = [sum(effect(*cell) for cell in row.items()) for row in rows]
    by_hand = 1 / (1 + np.exp(-np.array(log_odds) - terms["(intercept)"]["coefficient"]))
    assert by_hand == pytest.approx(model.predict(ROWS.values))
    assert terms["tenure"]["coefficient"] == pytest.approx(-0.04, abs=0.01)
