"""The evaluate job: scores that exist already, to a full review."""

from collections.abc import Iterator, Sequence

import polars as pl

from liftmark.config.evaluate import EvaluateSettings
from liftmark.flows.io.warehouse.dataset import Dataset
from liftmark.flows.runtime.run import Run, step
from liftmark.flows.steps.churn import review
from liftmark.flows.steps.churn.labelled import (
    label_fields,
    labelled_batches,
    read_labels,
    review_fields,
)
from liftmark.flows.steps.churn.model_columns import ModelColumns, ScoreColumn
from liftmark.transforms.common.errors import InputError, counted, suggestion
from liftmark.transforms.common.findings import Finding
from liftmark.transforms.common.text import folded
from liftmark.transforms.evaluation.labels import Labels
from liftmark.transforms.evaluation.rows import Scored, block_rows, store_scores
from liftmark.transforms.parsing.fields import Field
from liftmark.transforms.parsing.id_columns import named_id

TABLES = review.TABLES


def steps(run: Run[EvaluateSettings]) -> None:
    scored = read_scores(run, run.load(run.settings.sources))
    if run.settings.calibrate:
        from liftmark.flows.steps.churn.calibrate import add_probabilities  # Slow to import.

        scored = add_probabilities(run, scored, run.settings.calibrate)
    review.review(run, scored, _judged(run.settings.gate_model, scored.models))


@step("Read the labels and scores")
def read_scores(run: Run[EvaluateSettings], dataset: Dataset) -> Scored:
    settings = run.settings
    fields = label_fields(dataset, settings) | review_fields(dataset, settings)
    if id_column := settings.id or named_id(dataset.columns):
        fields["id"] = Field(dataset.find(id_column, "--id"), "id")
    labels = read_labels(dataset, settings)
    found = ModelColumns(dataset, settings, labels)
    columns = found.scores()
    run.findings += found.unused()
    models = [column.model for column in columns]
    run.decisions |= {name: fields[name].column for name in ("id", "partition") if name in fields}
    run.decisions |= {"positive": labels.positive, "negative": labels.negatives, "score": models}
    run.decisions |= {f"score of {c.model}": c.explanation for c in columns if c.explanation}

    batches = _scored_batches(run, dataset, labels, fields, columns)
    return store_scores(run.shards, batches, models, settings.date_order)


def _scored_batches(
    run: Run[EvaluateSettings],
    dataset: Dataset,
    labels: Labels,
    fields: dict[str, Field],
    columns: Sequence[ScoreColumn],
) -> Iterator[pl.DataFrame]:
    inputs = {field: f"input_{n}" for n, field in enumerate(f for c in columns for f in c.fields)}
    wanted = fields | {name: field for field, name in inputs.items()}
    blanks = [0] * len(columns)
    for read in labelled_batches(
        run, dataset, labels, wanted, block_rows(run.shards, len(columns))
    ):
        scores = [
            column.to_score([read[inputs[field]] for field in column.fields]).alias(f"score_{n}")
            for n, column in enumerate(columns)
        ]
        blanks = [count + score.null_count() for count, score in zip(blanks, scores, strict=True)]
        batch = read.drop(inputs.values()).hstack(scores)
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


def _judged(wanted: Sequence[str], models: Sequence[str]) -> list[str]:
    by_folded = {folded(model): model for model in models}
    for name in wanted:
        if folded(name) not in by_folded:
            raise InputError(
                f"--gate-model: there is no model '{name}'. {suggestion(name, models)}"
            )
    return [by_folded[folded(name)] for name in wanted]
