"""The score job: saved models and new rows, to a call list and, with labels, a review."""

from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path

import polars as pl

from liftmark.config.review import LabelSettings
from liftmark.config.score import ScoreSettings
from liftmark.flows.io.publish.saved_models import (
    count_trained_ids,
    find_models,
    load_models,
    was_trained_on,
)
from liftmark.flows.io.warehouse.dataset import Dataset
from liftmark.flows.runtime.run import Run, step
from liftmark.flows.steps.churn import review
from liftmark.flows.steps.churn.applying import Scoring
from liftmark.flows.steps.churn.customers import Customers, detect_id, first_rows, id_candidates
from liftmark.flows.steps.churn.dates import dated_models, with_time
from liftmark.flows.steps.churn.filtering import Filtered
from liftmark.flows.steps.churn.labelled import label_fields, label_values, review_fields
from liftmark.transforms.common.errors import InputError, counted, listing, suggestion
from liftmark.transforms.common.findings import Finding
from liftmark.transforms.common.time import spelled_time
from liftmark.transforms.evaluation.gates import GATES, Gate
from liftmark.transforms.evaluation.labels import Labels, settle_labels
from liftmark.transforms.evaluation.operating_points import GIVEN
from liftmark.transforms.models.conditions import Condition
from liftmark.transforms.models.saved import SavedModels
from liftmark.transforms.parsing.fields import Field
from liftmark.transforms.tables.models import (
    CALL_LIST_SUMMARY,
    EARNINGS,
    FEATURE_DRIFT,
    MODELS,
    PREDICTIONS,
)

TABLES = (PREDICTIONS, CALL_LIST_SUMMARY, EARNINGS, FEATURE_DRIFT, MODELS, *review.TABLES)
IDS_TO_LOOK_UP = 100_000


def steps(run: Run[ScoreSettings]) -> None:
    conditions = [Condition.parse(text) for text in run.settings.where]
    saved = read_models(run)
    dataset = run.load(run.settings.sources)
    _check_features(dataset, saved)
    customers = with_time(run, _customers(run, dataset, saved))
    if any(feature.is_date for feature in saved.features):
        saved = dated_models(run, customers, saved)
    rows = Filtered(run, customers, conditions, saved.features)
    labelled, current = count_rows(run, rows, saved)
    scoring = Scoring(
        run,
        saved,
        customers,
        lists_labelled=not current,
        refuses_unknown=not run.settings.allow_unknown,
    )
    scored = scoring.apply(rows.batches(scoring.fields), has_labels=bool(labelled))
    if scored:
        review.review(run, scored, [saved.selected], _saved_thresholds(run.settings, saved))
    else:
        run.findings.extend(_without_labels(run.settings, scoring))


@step("Load the models")
def read_models(run: Run[ScoreSettings]) -> SavedModels:
    """The saved models, with the model and threshold that the settings prefer."""
    settings = run.settings
    path = find_models(Path(settings.models).expanduser())
    saved = load_models(path)
    if settings.model:
        if settings.model not in saved.names:
            raise InputError(f"--model: the saved models are {listing(saved.names)}.")
        saved = saved.model_copy(update={"selected": settings.model})
    if settings.threshold:
        given = [
            one.model_copy(update={"threshold": settings.threshold[0]}) for one in saved.models
        ]
        saved = saved.model_copy(update={"models": given, "threshold_rule": GIVEN})
    run.decisions["models"] = str(path)
    run.baseline_key = sha256(path.read_bytes()).hexdigest()
    run.write(MODELS, saved.table())
    return saved


@step("Count the rows")
def count_rows(run: Run[ScoreSettings], rows: Filtered, saved: SavedModels) -> tuple[int, int]:
    """How many are labelled, and how many are current customers."""
    if not rows.customers.labels and not rows.conditions:
        return 0, rows.customers.row_count
    labelled = current = positives = seen = 0
    until = saved.fitted_until if rows.customers.is_dated else None
    ids = pl.Series(dtype=pl.String)
    for read in rows.batches({}):
        batch = read.filter(~pl.col.is_unwanted)
        labelled += batch["is_positive"].count()
        current += batch["is_positive"].null_count()
        positives += int(batch["is_positive"].sum())
        if until:
            seen += batch.filter(pl.col.time <= until)["is_positive"].count()
        if "id" in batch and len(ids) < IDS_TO_LOOK_UP:
            ids.append(batch.drop_nulls(["id", "is_positive"])["id"])
    unmatched = rows.findings()
    if rows.conditions and not labelled + current:
        why = "".join(f" {finding.message}" for finding in unmatched)
        raise InputError(f"No row meets --where {listing(run.settings.where)}.{why}")
    run.findings.extend(unmatched)
    if rows.left_out:
        message = (
            f"Left out {counted(rows.left_out, 'row')} by --where {listing(run.settings.where)}."
        )
        run.findings.append(Finding("rows_left_out", "info", message))
    if not current:
        message = (
            "Every row has a label, so the list is a look back, not a call list: it holds "
            "customers who have left. Current customers have a blank label."
        )
        run.findings.append(Finding("look_back", "warning", message))
    elif labelled:
        message = (
            f"Not listed: {counted(labelled, 'row')} with a label. The list takes only the "
            f"{current:,} whose '{rows.customers.fields['label'].column}' is blank."
        )
        # With no positive at all, the label may be a mere placeholder.
        run.findings.append(Finding("labelled_rows", "info" if positives else "warning", message))
    if until and seen:
        message = (
            f"The models were fitted on dates up to {spelled_time(until)}, as {seen:,} of the "
            f"{labelled:,} labelled rows are, so the review flatters them."
        )
        run.findings.append(Finding("seen_in_training", "warning", message))
    elif labelled and not until:
        run.findings.extend(_seen_in_training(run, rows.customers.datasets[0], ids.unique()))
    return labelled, current


def _seen_in_training(
    run: Run[ScoreSettings], dataset: Dataset, ids: pl.Series
) -> Iterator[Finding]:
    path = Path(run.decisions["models"])
    if was_trained_on(path, [one.fingerprint for one in dataset.sources if one.fingerprint]):
        seen = "this very file"
    elif ids.is_empty() or (count := count_trained_ids(path, ids)) == 0:
        return
    elif count is None:
        message = (
            "Nothing beside the models lists their training customers, so the review may hold "
            "some of them, who would flatter it."
        )
        yield Finding("training_customers", "warning", message)
        return
    else:
        seen = f"{count / len(ids):.0%} of these labelled customers"
    message = f"The models were trained on {seen}, so the review flatters them."
    yield Finding("seen_in_training", "warning", message)


def _check_features(dataset: Dataset, saved: SavedModels) -> None:
    if missing := [feature.name for feature in saved.features if not dataset.has(feature.name)]:
        if len(missing) == len(saved.features):
            dataset.find(missing[0], "the models")  # It knows a file with no header.
        spare = set(dataset.columns) - {feature.name for feature in saved.features}
        hints = (suggestion(name, spare) for name in missing)
        hint = next((f" {one}" for one in hints if one.startswith("Did")), "")
        raise InputError(f"The models need {listing(missing)}, which the sources lack.{hint}")


def _customers(run: Run[ScoreSettings], dataset: Dataset, saved: SavedModels) -> Customers:
    settings, fields = run.settings, {}

    def if_there(column: str | None) -> str | None:
        return column if column and dataset.has(column) else None

    if column := settings.id or if_there(saved.id):
        fields["id"] = Field(dataset.find(column, "--id"), "id")
    if column := settings.time or if_there(saved.time):
        fields["time"] = Field(
            dataset.find(column, "--time"), "time", convention=saved.time_convention
        )
    if "id" not in fields:
        fields |= _detected_id(run, dataset, saved)
    run.decisions |= {n: fields[n].column if n in fields else None for n in ("id", "time")}
    label = settings.label or if_there(saved.label)
    if not label or not (labels := _labels(settings, dataset, saved, label)):
        return Customers(run, [dataset], fields, None)
    fields |= label_fields(dataset, LabelSettings(label=label, partition=settings.partition))
    run.decisions |= {"label": label, "positive": labels.positive, "negative": labels.negatives}
    return Customers(run, [dataset], fields | review_fields(dataset, settings), labels)


def _detected_id(run: Run[ScoreSettings], dataset: Dataset, saved: SavedModels) -> dict[str, Field]:
    features = {dataset.find(feature.name, "the models") for feature in saved.features}
    columns = id_candidates(dataset, (name for name in dataset.columns if name not in features))
    first = first_rows(dataset.batches(columns), columns)
    found = detect_id(run, first, "the list has only row numbers")
    return {"id": Field(found, "id")} if found else {}


def _labels(
    settings: ScoreSettings, dataset: Dataset, saved: SavedModels, label: str
) -> Labels | None:
    """The classes of training, unless the file or the settings say otherwise."""
    column = dataset.find(label, "--label")
    trained = Labels(saved.positive, saved.negatives)
    named = [*trained.values, *settings.negative, *filter(None, [settings.positive])]
    if not (found := label_values(dataset, column, "--label", named)):
        return None
    classes = [trained.class_of(value) for value in found]
    if None not in classes and not settings.positive and not settings.negative:
        return trained
    positive = settings.positive or (saved.positive if True in classes else None)
    negative = [dataset.value_label(column, value) for value in settings.negative]
    return settle_labels(
        found, positive and dataset.value_label(column, positive), negative, column
    )


def _saved_thresholds(settings: ScoreSettings, saved: SavedModels) -> pl.DataFrame | None:
    """None if the settings ask what a campaign's best threshold on these rows would have been."""
    if settings.customer_value or settings.budget:
        return None
    chosen_on = "--threshold" if settings.threshold else "the training run"
    rows = [(one.name, saved.threshold_rule, one.threshold, chosen_on) for one in saved.models]
    schema = {
        "model": pl.String,
        "rule": pl.String,
        "threshold": pl.Float64,
        "chosen_on": pl.String,
    }
    return pl.DataFrame(rows, schema=schema, orient="row")


def _without_labels(settings: ScoreSettings, scoring: Scoring) -> Iterator[Finding]:
    """With no labels, only the gate on the shift of the scores can be computed."""
    for name in GATES:
        if (limit := getattr(settings, name)) is None:
            continue
        if name == "max_psi":
            psi = scoring.saved.chosen.score_profile.psi(scoring.score_counts)
            yield Gate(name, limit).judge(
                f"the PSI of {scoring.saved.selected} against training", psi
            )
        else:
            yield Gate(name, limit).cannot("no row has a label")
    if settings.customer_value:
        message = (
            "With no labels, the options of profit choose no threshold. "
            "Give them to train, or pass --threshold."
        )
        yield Finding("call_list", "warning", message)
