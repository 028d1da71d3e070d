"""From a split to the models that are tested, and to those that are saved."""

from typing import NamedTuple

from liftmark.config.train import TrainSettings
from liftmark.flows.io.publish.saved_models import save_models
from liftmark.flows.runtime.run import Run
from liftmark.flows.steps.churn.calling import pricing_of
from liftmark.flows.steps.churn.partitions import CustomerSplit
from liftmark.flows.steps.churn.selection import (
    Selection,
    describe_models,
    fit_models,
    out_of_fold,
    refit_models,
    scored_by,
    select,
    threshold_rule,
)
from liftmark.flows.steps.churn.training_rows import (
    TrainingSet,
    held_out_rows,
    infer_readings,
    prepare_refit,
    prepare_training,
    validation_rows,
)
from liftmark.transforms.common.findings import Finding
from liftmark.transforms.models.drift import Profile
from liftmark.transforms.models.saved import SavedModels
from liftmark.transforms.report.wording import threshold_text
from liftmark.transforms.tables.models import MODELS


class Learned(NamedTuple):
    tested: SavedModels
    selection: Selection
    """That of the tested models."""
    saved: SavedModels


def learn(run: Run[TrainSettings], split: CustomerSplit, columns: list[str]) -> Learned:
    training = prepare_training(run, split, infer_readings(run, split, columns))
    features, fitted = training.rows.features, fit_models(run, training)
    if validation := validation_rows(run, split, features):
        held_out = scored_by(validation, split.roles.named("validation"), fitted)
    else:
        held_out = out_of_fold(training, fitted)
    names = [one.name for one in features]
    selection = select(run, names, fitted, held_out)
    tested = saved = _as_saved(run, split, training, selection, held_out.name)

    refits = run.settings.refit and split.is_by_time and split.test_from
    if refits and (testing := held_out_rows(run, split, "testing", features)):
        forward = scored_by(testing, split.roles.named("testing"), fitted)
        training = prepare_refit(run, split, features)
        fitted = refit_models(run, training, fitted)
        renewed = select(run, names, fitted, forward, selection)
        saved = _as_saved(run, split, training, renewed, held_out.name)
        run.decisions["refitted"] = True
        message = (
            f"The saved models were then refitted on every finished date, {saved.fitted_rows:,} "
            "rows, with thresholds from the testing scores. The review is of the models before "
            "that, which never saw the testing dates. --no-refit saves those."
        )
        run.findings.append(Finding("refitted", "info", message))

    describe_models(run, training.rows, fitted)
    save_models(saved, training.customers, run.folder)
    run.write(MODELS, saved.table())
    message = (
        f"Selected {saved.selected}, with an AUC of {saved.chosen.selection_auc:.3f} on "
        f"{saved.chosen_on}. Its saved threshold is {threshold_text(saved.chosen.threshold)} "
        f"({saved.threshold_rule})."
    )
    run.findings.append(Finding("selected_model", "info", message))
    return Learned(tested, selection, saved)


def _as_saved(
    run: Run[TrainSettings],
    split: CustomerSplit,
    training: TrainingSet,
    selection: Selection,
    chosen_on: str,
) -> SavedModels:
    rows, fields, labels = training.rows, split.customers.fields, split.customers.labels
    assert labels and labels.positive
    sources = split.customers.datasets[0]
    return SavedModels(
        label=fields["label"].column,
        positive=labels.positive,
        negatives=labels.negatives,
        id=fields["id"].column if "id" in fields else None,
        time=fields["time"].column if "time" in fields else None,
        time_convention=sources.convention(fields["time"].column) if "time" in fields else None,
        selected=selection.selected,
        chosen_on=chosen_on,
        threshold_rule=threshold_rule(run.settings),
        fitted_rows=len(rows),
        fitted_until=training.last_time,
        pricing=pricing_of(run.settings),
        features=list(rows.features),
        profiles=[
            Profile.of(v, f.code_count) for f, v in zip(rows.features, rows.values, strict=True)
        ],
        models=selection.models,
    )
