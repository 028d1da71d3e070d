"""From columns to the rows that models learn from. Nothing here looks at a testing row."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import datetime

import numpy as np
import polars as pl

from liftmark.config.train import TrainSettings
from liftmark.flows.runtime.run import Run, step
from liftmark.flows.steps.churn.customers import feature_columns, feature_fields
from liftmark.flows.steps.churn.partitions import CustomerSplit
from liftmark.transforms.common.errors import MOST_LISTED, InputError
from liftmark.transforms.common.findings import Finding
from liftmark.transforms.common.kernels import Array
from liftmark.transforms.common.text import folded
from liftmark.transforms.common.time import DAY_MICROSECONDS
from liftmark.transforms.models.contract import Rows
from liftmark.transforms.models.drift import placeholder_findings
from liftmark.transforms.models.features import Feature, Reading, encode_all, learn_feature
from liftmark.transforms.models.folds import Fold, assign_folds, customer_folds, forward_folds
from liftmark.transforms.models.sampling import sample_customers
from liftmark.transforms.models.screening import Verdict, column_findings, screen
from liftmark.transforms.parsing.fields import Field
from liftmark.transforms.parsing.id_columns import are_named_codes, names_a_code
from liftmark.transforms.parsing.kinds import infer_field
from liftmark.transforms.parsing.source import SHORT_TEXT
from liftmark.transforms.tables.models import FEATURES

ROWS_TO_INFER_FROM = 50_000
_INFERRED = ("kind", "blank_words", "convention", "first_year")
# What fitting holds at its peak: the cells, their encoding, a fold's copy and a library's own.
BYTES_PER_CELL = 56
BYTES_PER_ROW = 200
COPIES_OF_TEXT = 5
LONGEST_CATEGORY = 500


@dataclass(frozen=True)
class TrainingSet:
    rows: Rows
    folds: Sequence[Fold]
    customers: Array
    is_forward: bool = False
    """Whether the folds run forward in time."""
    last_time: datetime | None = None


@step("Infer the feature types")
def infer_readings(
    run: Run[TrainSettings], split: CustomerSplit, columns: Sequence[str]
) -> list[Reading]:
    dataset, settings = split.customers.datasets[0], run.settings
    categories = {dataset.find(name, "--category") for name in settings.category}
    numbers = {dataset.find(name, "--number") for name in settings.number}
    kinds: dict[str, str | None] = {name: dataset.native_kind(name) for name in columns}
    kinds |= dict.fromkeys(numbers, "number") | dict.fromkeys(categories, "category")
    known: dict[str, Reading] = {}
    for name, kind in kinds.items():
        if kind in ("number", "time", "category"):
            known[name] = Reading(name=name, kind=kind)
    known |= {name: Reading(name=name, kind="category") for name in _free_text(split, columns)}
    unsure = {
        f"text_{n}": Field(name, "text")
        for n, name in enumerate(columns)
        if name not in known
        or (kinds[name] == "number" and name not in numbers and names_a_code(name))
    }
    if unsure:
        rows, _ = _sample(split, "training", unsure, ROWS_TO_INFER_FROM)
        for cells, name in ((rows[ours], one.column) for ours, one in unsure.items()):
            if are_named_codes(name, cells):
                known[name] = Reading(name=name, kind="category")
            elif name not in known:
                found = asdict(infer_field(name, cells))
                known[name] = Reading(name=name, **{key: found[key] for key in _INFERRED})
    # A date means little by itself once rows come from different times, and nothing next month.
    as_of = None if settings.time else settings.as_of
    relative = {"kind": "days_since", "as_of": as_of} if split.customers.is_dated or as_of else {}
    readings = (
        one.model_copy(update={"convention": dataset.convention(one.name)})
        if one.kind in ("number", "time")
        else one
        for one in map(known.__getitem__, columns)
    )
    return [one.model_copy(update=relative) if one.kind == "time" else one for one in readings]


@step("Prepare the features")
def prepare_training(
    run: Run[TrainSettings], split: CustomerSplit, readings: Sequence[Reading]
) -> TrainingSet:
    free_text = _free_text(split, [one.name for one in readings])
    unread = [Feature(**dict(one)) for one in readings if one.name in free_text]
    readings = [one for one in readings if one.name not in free_text]
    fields = feature_fields(readings)
    frame, total = _sample(split, "training", fields, _rows_that_fit(run, split, readings))
    if frame.height < total:
        run.decisions["fitted_rows"] = frame.height
        message = (
            f"The models are fitted on a sample of {frame.height:,} of the {total:,} training "
            f"rows, drawn by customer with seed {run.settings.seed}, as no more fit in memory. "
            "Every row is still scored and evaluated. A larger --memory fits on more."
        )
        run.findings.append(Finding("sampled", "warning", message))
    customers = frame["customer"].to_numpy()
    folds = assign_folds(customers, frame["is_positive"].to_numpy(), run.settings.seed)
    columns = feature_columns(readings, frame)
    features = list(map(learn_feature, readings, columns))
    weighed = frame if "weight" in frame else frame.with_columns(weight=1.0)
    frequencies = run.settings.frequency_weights
    verdicts = screen(features, columns, weighed, folds, run.shards, frequencies)
    # Models break ties and draw features by place, so the file's order of columns must not show.
    verdicts += [Verdict("it is free text")] * len(unread)
    usable = _report_columns(run, split, [*features, *unread], verdicts)
    used = sorted(usable, key=lambda n: folded(features[n].name))
    for n in used:
        found = features[n].placeholder_counts(columns[n])
        run.findings.extend(placeholder_findings(features[n], found, "training row"))
    rows = _encoded(run, frame, [features[n] for n in used], [columns[n] for n in used])
    order = rows.order_by_content(customers)
    rows = rows.take(order)
    forward = []
    if split.is_by_time:
        horizon = (run.settings.horizon or 0) * DAY_MICROSECONDS
        times = frame["time"].to_physical().to_numpy()[order]
        forward = forward_folds(times, rows.is_positive, horizon)
    inner = forward or customer_folds(folds[order], rows.is_positive)
    return TrainingSet(rows, inner, customers, bool(forward), _last_time(split, frame))


@step("Prepare every finished date")
def prepare_refit(
    run: Run[TrainSettings], split: CustomerSplit, tested: Sequence[Feature]
) -> TrainingSet:
    """All labelled rows, with the features of the tested models as these rows show them."""
    readings = [
        Reading(**{name: getattr(one, name) for name in Reading.model_fields}) for one in tested
    ]
    frame, _ = _sample(split, None, feature_fields(readings), _rows_that_fit(run, split, readings))
    columns, customers = feature_columns(readings, frame), frame["customer"].to_numpy()
    rows = _encoded(run, frame, list(map(learn_feature, readings, columns)), columns)
    rows = rows.take(rows.order_by_content(customers))
    return TrainingSet(rows, [], customers, last_time=_last_time(split, frame))


def _last_time(split: CustomerSplit, frame: pl.DataFrame) -> datetime | None:
    return frame.select(pl.max("time")).item() if split.customers.is_dated else None


def held_out_rows(
    run: Run[TrainSettings], split: CustomerSplit, role: str, features: Sequence[Feature]
) -> Rows | None:
    """None unless the role has rows of both classes."""
    frame, _ = _sample(split, role, feature_fields(features), _rows_that_fit(run, split, features))
    if not frame.height or frame["is_positive"].n_unique() < 2:
        return None
    rows = _encoded(run, frame, features, feature_columns(features, frame))
    return rows.take(rows.order_by_content(frame["customer"].to_numpy()))


def validation_rows(
    run: Run[TrainSettings], split: CustomerSplit, features: Sequence[Feature]
) -> Rows | None:
    if not (run.settings.validation_share if split.is_made else split.roles.named("validation")):
        return None
    if not (rows := held_out_rows(run, split, "validation", features)):
        message = "The validation rows lack a class, so out-of-fold scores make the choices."
        run.findings.append(Finding("validation", "warning", message))
    return rows


def _free_text(split: CustomerSplit, columns: Sequence[str]) -> set[str]:
    """Columns such as a call's notes, which would crowd the rows out of memory."""
    widths = split.customers.datasets[0].text_widths(columns)
    kept = set(map(folded, split.settings.keep))
    long = (name for name, width in zip(columns, widths, strict=True) if width > LONGEST_CATEGORY)
    return {name for name in long if folded(name) not in kept}


def _rows_that_fit(
    run: Run[TrainSettings], split: CustomerSplit, readings: Sequence[Reading]
) -> int:
    widths = split.customers.datasets[0].text_widths([one.name for one in readings])
    long_text = COPIES_OF_TEXT * sum(max(0, width - SHORT_TEXT) for width in widths)
    return int(run.shards.memory // (BYTES_PER_ROW + BYTES_PER_CELL * len(readings) + long_text))


def _sample(
    split: CustomerSplit, role: str | None, fields: dict[str, Field], most_rows: int
) -> tuple[pl.DataFrame, int]:
    batches = (
        b.filter(pl.col.weight > 0) if "weight" in b else b for b in split.rows_for(role, fields)
    )
    frame, total = sample_customers(batches, most_rows, split.settings.seed)
    if role == "training" and not frame.height:
        raise InputError("No labelled row is left to train on.")
    return frame, total


def _encoded(
    run: Run[TrainSettings],
    frame: pl.DataFrame,
    features: Sequence[Feature],
    columns: Sequence[pl.Series],
) -> Rows:
    weights = frame["weight"].to_numpy() if "weight" in frame else np.ones(frame.height)
    is_positive = frame["is_positive"].to_numpy()
    return Rows(features, encode_all(features, columns), is_positive, weights, run.shards.workers)


def _report_columns(
    run: Run[TrainSettings],
    split: CustomerSplit,
    features: Sequence[Feature],
    verdicts: Sequence[Verdict],
) -> list[int]:
    """Write `features` and the findings, and give the places of the features to use."""
    kept = {split.customers.datasets[0].find(name, "--keep") for name in run.settings.keep}
    records = []
    findings: list[Finding] = []
    for feature, verdict in zip(features, verdicts, strict=True):
        is_used = not verdict.note or (feature.name in kept and not verdict.is_useless)
        note = None if is_used else verdict.note
        records.append((feature.name, feature.kind, is_used, note, verdict.auc))
        findings += column_findings(feature, verdict, is_used)
    table = pl.DataFrame(records, schema=FEATURES.schema, orient="row")
    if not table["used"].any():
        why = " ".join(finding.message for finding in findings[:MOST_LISTED])
        raise InputError(f"No column is left to learn from. {why}")
    run.findings.extend(findings)
    run.write(FEATURES, table)
    return table["used"].arg_true().to_list()
