"""The rows that evaluate reviews: scores, with their own labels or those of --outcomes."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import polars as pl

from liftmark.config.evaluate import EvaluateSettings
from liftmark.flows.io.warehouse.dataset import Dataset
from liftmark.flows.runtime.run import Run, step
from liftmark.flows.runtime.upstream import upstream_run
from liftmark.flows.steps.churn.labelled import (
    MOST_LABELS,
    labelled_batches,
    partition_field,
    read_labels,
    review_fields,
)
from liftmark.flows.steps.churn.model_columns import (
    REVERSED,
    ModelColumns,
    ScoreColumn,
    ScoreReader,
)
from liftmark.flows.steps.churn.outcomes import OutcomeJoin
from liftmark.flows.steps.timeline import follow_time
from liftmark.transforms.common.errors import InputError, counted
from liftmark.transforms.common.findings import Finding
from liftmark.transforms.evaluation.labels import Labels
from liftmark.transforms.evaluation.rows import block_rows
from liftmark.transforms.parsing.fields import Field, Kind
from liftmark.transforms.parsing.id_columns import named_id
from liftmark.transforms.tables.evaluation import RANKINGS

MOST_GROUPS = 50


class ScoreRows(NamedTuple):
    models: list[str]
    batches: Iterator[pl.DataFrame]
    join: OutcomeJoin | None


@step("Find the labels and scores")
def find_rows(run: Run[EvaluateSettings], dataset: Dataset) -> ScoreRows:
    settings, keys = run.settings, _keys(run, dataset)
    outcomes = _outcomes(run, dataset, keys)
    fields = keys | other_fields(settings, dataset)
    labelled = outcomes or dataset
    label = Field(labelled.find(settings.label, "--label"), "category")
    is_waiting = settings.time and not labelled.categories(label.column, MOST_LABELS, "--label")
    labels = (
        Labels(settings.positive or "1", ("0",)) if is_waiting else read_labels(labelled, settings)
    )
    found = ModelColumns(dataset, settings, labels, outcomes)
    columns = found.scores()
    run.findings += found.unused()
    models = [column.model for column in columns]
    run.decisions |= {name: fields[name].column for name in ("id", "partition") if name in fields}
    run.decisions |= {"positive": labels.positive, "negative": labels.negatives, "score": models}
    run.decisions |= {f"score of {c.model}": c.explanation for c in columns if c.explanation}
    if turned := [column.model for column in columns if column.explanation == REVERSED]:
        run.decisions["reverse"] = turned
    join = OutcomeJoin(run, dataset, keys, outcomes) if outcomes else None
    fields |= {} if join else {"label": label}
    return ScoreRows(models, _scored_batches(run, dataset, labels, fields, columns, join), join)


def _keys(run: Run[EvaluateSettings], dataset: Dataset) -> dict[str, Field]:
    settings, keys = run.settings, {}
    if not settings.outcomes:
        _hint_at_outcomes(dataset, settings.label)
    if id_column := settings.id or named_id(dataset.columns):
        # Only rankings needs whole numbers spelled out.
        kind: Kind = "id" if run.wants(RANKINGS) else "key"
        keys["id"] = Field(dataset.find(id_column, "--id"), kind)
    if settings.time:
        keys["time"] = time = Field(dataset.find(settings.time, "--time"), "time")
        if follow_time(run, dataset, time, events=False).is_counter:
            raise InputError(
                f"--time needs dates, but '{time.column}' holds numbers that only put the rows in "
                "order. Give it as --partition."
            )
    return keys


def _hint_at_outcomes(dataset: Dataset, label: str) -> None:
    having = [source for source in dataset.sources if source.positions(label)]
    for source in dataset.sources if having else ():
        if not source.positions(label) and any(not having[0].positions(n) for n in source.columns):
            raise InputError(
                f"--label: {source.name} has no column '{label}'. Sources are stacked, and its "
                f"columns differ from those of {having[0].name}. To join the two on the id, pass "
                "that as --outcomes."
            )


def _outcomes(
    run: Run[EvaluateSettings], scores: Dataset, keys: dict[str, Field]
) -> Dataset | None:
    if not (sources := run.settings.outcomes):
        return None
    if "id" not in keys:
        raise InputError("--outcomes is joined on the id. Name its column with --id.")
    if snapshots := upstream_run(sources, "snapshots"):
        from liftmark.flows.steps.churn.snapshot_outcomes import outcomes_from

        return outcomes_from(run, snapshots, scores, keys)
    return run.warehouse.load(sources, "outcomes", allow_empty="time" in keys)


def other_fields(settings: EvaluateSettings, dataset: Dataset) -> dict[str, Field]:
    fields = review_fields(dataset, settings)
    if partition := partition_field(dataset, settings):
        fields["partition"] = partition
    if settings.treatment:
        fields["treatment"] = Field(dataset.find(settings.treatment, "--treatment"), "category")
        dataset.categories(fields["treatment"].column, MOST_GROUPS, "--treatment")
    if settings.value:
        fields["value"] = Field(dataset.find(settings.value, "--value"), "number")
    return fields


def _scored_batches(
    run: Run[EvaluateSettings],
    dataset: Dataset,
    labels: Labels,
    fields: dict[str, Field],
    columns: Sequence[ScoreColumn],
    join: OutcomeJoin | None,
) -> Iterator[pl.DataFrame]:
    reader = ScoreReader(columns)
    blanks = [0] * len(columns)
    for read in labelled_batches(
        run,
        dataset,
        labels,
        fields | reader.fields,
        block_rows(run.shards, len(columns)),
        join.with_labels if join else None,
    ):
        scores = reader.scores(read)
        blanks = [count + score.null_count() for count, score in zip(blanks, scores, strict=True)]
        batch = read.drop(list(reader.fields)).hstack(scores)
        if all(score.has_nulls() for score in scores):
            unscored = pl.select(pl.all_horizontal(score.is_null() for score in scores)).to_series()
            dataset.leave_out(batch["row_number"].filter(unscored))
            batch = batch.filter(~unscored)
        yield batch
    for column, count in zip(columns, blanks, strict=True):
        if count:
            message = (
                f"Left out {counted(count, 'row')} for {column.model}, which has no score there."
            )
            run.findings.append(Finding("rows_left_out", "warning", message))
