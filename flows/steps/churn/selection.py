"""Fitting the models, and choosing a model, thresholds and calibration on held-out scores."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from liftmark.config.train import TrainSettings
from liftmark.flows.runtime.run import Run, step
from liftmark.flows.steps.churn.review import campaign_of, choose_thresholds
from liftmark.flows.steps.churn.training_rows import TrainingSet
from liftmark.transforms.common.errors import InputError, suggestion
from liftmark.transforms.common.findings import Finding
from liftmark.transforms.common.kernels import Array
from liftmark.transforms.evaluation.auc import auc
from liftmark.transforms.evaluation.calibration import fit_calibration
from liftmark.transforms.evaluation.operating_points import GIVEN
from liftmark.transforms.evaluation.rows import Scored, store_scores
from liftmark.transforms.models.contract import Model, Rows, Tuning
from liftmark.transforms.models.drift import Profile
from liftmark.transforms.models.reasons import importance
from liftmark.transforms.models.registry import MODEL_NAMES, model_class
from liftmark.transforms.models.saved import Trained, log_odds
from liftmark.transforms.tables.models import IMPORTANCE

OUT_OF_FOLD = "out-of-fold scores"
FORWARD = "scores forward in time"


@dataclass(frozen=True)
class Fitted:
    model: Model
    tuning: Tuning
    out_of_fold: Array
    importance: pl.DataFrame


@dataclass(frozen=True)
class HeldOut:
    """Each model's scores of rows that did not fit it."""

    name: str
    is_positive: Array
    weights: Array
    scores: Mapping[str, Array]

    def stored(self, run: Run[TrainSettings], scores: Mapping[str, Array]) -> Scored:
        rows = pl.DataFrame({f"score_{n}": one for n, one in enumerate(scores.values())})
        name = pl.lit(self.name, pl.Enum([self.name]))
        rows = rows.with_row_index("row_number").with_columns(
            label=name, partition=name, is_positive=self.is_positive, weight=self.weights
        )
        return store_scores(run.shards, [rows], list(scores))


@dataclass(frozen=True)
class Selection:
    models: list[Trained]
    selected: str
    thresholds: pl.DataFrame
    """Of every model by every rule."""


def threshold_rule(settings: TrainSettings) -> str:
    rules = [*campaign_of(settings).rules, *([GIVEN] if settings.threshold else [])]
    if not settings.threshold_rule:
        # A number of contacts among the training rows says nothing of another list's.
        is_share = settings.budget and settings.budget < 1
        wanted = ("profit_in_budget", "profit", "budget") if is_share else ("profit",)
        return next(rule for rule in (GIVEN, *wanted, "youden") if rule in rules)
    if settings.threshold_rule not in rules:
        raise InputError(
            f"--threshold-rule: with these options there is no rule '{settings.threshold_rule}'. "
            f"{suggestion(settings.threshold_rule, rules)}"
        )
    return settings.threshold_rule


def _usable_models(run: Run[TrainSettings]) -> Iterator[str]:
    for name in run.settings.model or MODEL_NAMES:
        if not (lacking := model_class(name).lacks()):
            yield name
        elif run.settings.model:
            raise InputError(f"--model {name} needs {lacking}.")
        else:
            message = f"The {name} model is left out, as it needs {lacking}."
            run.findings.append(Finding("model_left_out", "warning", message))


def fit_models(run: Run[TrainSettings], training: TrainingSet) -> dict[str, Fitted]:
    def fit(name: str) -> Fitted:
        # Rows of its own, so that whatever a model keeps with them is freed for the next.
        kind, rows = model_class(name), replace(training.rows)
        tuning, scores = kind.tune(rows, training.folds, run.settings)
        model = kind.fit(rows, tuning, run.settings)
        return Fitted(model, tuning, np.concatenate(scores), importance(model, rows))

    names = list(_usable_models(run))
    return {name: run.do(f"Fit the {name} model", partial(fit, name)) for name in names}


def refit_models(
    run: Run[TrainSettings], training: TrainingSet, tested: Mapping[str, Fitted]
) -> dict[str, Fitted]:
    def refit(one: Fitted) -> Fitted:
        rows = replace(training.rows)
        model = type(one.model).fit(rows, one.tuning, run.settings)
        return replace(one, model=model, importance=importance(model, rows))

    return {n: run.do(f"Refit the {n} model", partial(refit, one)) for n, one in tested.items()}


def describe_models(run: Run[TrainSettings], rows: Rows, fitted: Mapping[str, Fitted]) -> None:
    for one in fitted.values():
        for table, content in one.model.tables(replace(rows)):
            run.write(table, content)
    shares = (one.importance.with_columns(model=pl.lit(name)) for name, one in fitted.items())
    run.write(IMPORTANCE, shares)


def out_of_fold(training: TrainingSet, fitted: Mapping[str, Fitted]) -> HeldOut:
    places = np.concatenate([np.flatnonzero(fold.held_out) for fold in training.folds])
    scores = {name: one.out_of_fold for name, one in fitted.items()}
    return HeldOut(
        FORWARD if training.is_forward else OUT_OF_FOLD,
        training.rows.is_positive[places],
        training.rows.weights[places],
        scores,
    )


def scored_by(rows: Rows, names: Sequence[str], fitted: Mapping[str, Fitted]) -> HeldOut:
    scores = {name: one.model.predict(rows.values) for name, one in fitted.items()}
    return HeldOut(", ".join(names), rows.is_positive, rows.weights, scores)


@step("Select a model")
def select(
    run: Run[TrainSettings],
    features: Sequence[str],
    fitted: Mapping[str, Fitted],
    held_out: HeldOut,
    earlier: Selection | None = None,
) -> Selection:
    """After a refit, the `earlier` choice of a model stands, with the AUCs that made it."""
    settings, rule = run.settings, threshold_rule(run.settings)
    scores = dict(held_out.scores)
    outcomes = held_out.is_positive, held_out.weights
    aucs = {name: auc(one, *outcomes) or 0.0 for name, one in scores.items()}
    if earlier:
        aucs = {one.name: one.selection_auc for one in earlier.models}
    selected = max(aucs, key=aucs.__getitem__)
    calibrations = {}
    if settings.calibrate:
        for name, raw in held_out.scores.items():
            odds = log_odds(raw)
            calibrations[name] = fit_calibration(settings.calibrate, odds, *outcomes)
            scores[name] = calibrations[name].apply(odds)
    thresholds = _thresholds(run, held_out.stored(run, scores), held_out.name)
    saved = dict(thresholds.filter(rule=rule).select("model", "threshold").rows())
    models = [
        Trained(
            name=name,
            tuning=one.tuning,
            selection_auc=aucs[name],
            threshold=saved[name],
            calibration=calibrations.get(name),
            score_profile=Profile.of(scores[name]),
            importance=pl.Series(features)
            .replace_strict(*one.importance["feature", "importance"])
            .to_list(),
            model=one.model,
        )
        for name, one in fitted.items()
    ]
    return Selection(models, selected, thresholds)


def _thresholds(run: Run[TrainSettings], scored: Scored, chosen_on: str) -> pl.DataFrame:
    thresholds = choose_thresholds(run, scored, chosen_on)
    given = [
        {"model": model, "rule": GIVEN, "threshold": threshold, "chosen_on": "--threshold"}
        for threshold in run.settings.threshold[:1]
        for model in scored.models
    ]
    return pl.concat([thresholds, pl.DataFrame(given, schema=thresholds.schema)])
