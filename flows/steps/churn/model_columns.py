"""Finding the models in a dataset, and how to read each one's scores."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import itemgetter

import polars as pl
from polars import col

from liftmark.flows.io.warehouse.dataset import Dataset
from liftmark.flows.steps.churn.labelled import label_values
from liftmark.transforms.common.errors import InputError, listing
from liftmark.transforms.common.findings import Finding
from liftmark.transforms.evaluation import modeler
from liftmark.transforms.evaluation.labels import Labels, blank_labels
from liftmark.transforms.evaluation.rows import categories
from liftmark.transforms.parsing.fields import Field

PEEK_ROWS = 1_000


@dataclass(frozen=True)
class ScoreColumn:
    model: str
    fields: tuple[Field, ...]
    to_score: Callable[[Sequence[pl.Series]], pl.Series] = itemgetter(0)
    explanation: str | None = None
    """How the score was made, where it is not simply the column."""

    @property
    def is_as_written(self) -> bool:
        return self.explanation is None


def score_columns(
    dataset: Dataset, label: str, labels: Labels, wanted: Sequence[str]
) -> list[ScoreColumn]:
    """The wanted columns, else the models of an SPSS Modeler export, else one named score."""
    exported = modeler.modeler_models(dataset.columns, label, [labels.positive])
    if not wanted and exported:
        return [_exported(dataset, labels, model) for model in exported]
    if not wanted and not dataset.has("score"):
        others = [column for column in dataset.columns if column != label]
        raise InputError(f"Name each model's column with --score. There are {listing(others)}.")
    # A model is called what the user calls it, whatever letter case the first file has.
    columns = {dataset.find(name, "--score"): name.strip() for name in wanted or ["score"]}
    for model in exported:
        for column in columns.keys() & model.confidences:
            raise InputError(
                f"'{column}' is the confidence in '{model.prediction}', whichever class that "
                "is, and not a score. Leave out --score, and the two are read together."
            )
    return [
        replace(_predictions(dataset, labels, column), model=name)
        if _holds_labels(dataset, labels, column)
        else ScoreColumn(name, (Field(column, "number"),))
        for column, name in columns.items()
    ]


def unused_columns(
    dataset: Dataset, label: str, labels: Labels, wanted: Sequence[str]
) -> list[Finding]:
    """What a Modeler export holds beyond the scores that were read."""
    messages = []
    if not wanted and (others := modeler.of_other_kinds(dataset.columns, label)):
        messages.append(f"Passed over {listing(others)}, of a kind of model that is not known.")
    named = {dataset.find(name, "--score") for name in wanted}
    for model in modeler.modeler_models(dataset.columns, label, [labels.positive]):
        if model.prediction in named and model.basis != "prediction":
            messages.append(
                f"'{model.prediction}' alone is a hard prediction, which undersells its model. "
                f"Leave out --score to read it with '{model.column}'. --gate-model picks one model."
            )
    return [Finding("unused_columns", "warning", message) for message in messages]


def _holds_labels(dataset: Dataset, labels: Labels, column: str) -> bool:
    """Look at a few rows first: a column of numbers must not cost a pass of its own."""
    if dataset.native_kind(column) == "number" and not labels.are_codes:
        return False
    for batch in dataset.batches({"value": Field(column, "text")}, rows=PEEK_ROWS):
        seen = batch["value"].drop_nulls().head(PEEK_ROWS).unique().to_list()
        if values := list(set(seen) - set(blank_labels(seen, labels.values))):
            break
    else:
        return False
    if any(labels.class_of(value) is None for value in values):
        return False
    if not all(re.fullmatch(r"[-+\d.,]+", value) for value in values):
        return True
    try:
        values = label_values(dataset, column, "--score", labels.values)
    except InputError:
        return False
    return all(labels.class_of(value) is not None for value in values)


def _predictions(dataset: Dataset, labels: Labels, column: str) -> ScoreColumn:
    return ScoreColumn(
        column,
        (_prediction_field(dataset, labels, column),),
        lambda read: _predicts_positive(labels, read[0], column).cast(pl.Float64),
        "its predicted labels: 1 for positive and 0 for negative",
    )


def _prediction_field(dataset: Dataset, labels: Labels, column: str) -> Field:
    label_values(dataset, column, "--score", labels.values)
    return Field(column, "category")


def _predicts_positive(labels: Labels, predictions: pl.Series, column: str) -> pl.Series:
    unknown = [value for value in categories(predictions.dtype) if labels.class_of(value) is None]
    if unknown:
        raise InputError(
            f"'{column}' predicts {listing(unknown)}, which is neither the positive label nor a "
            "negative one. Name it with --negative."
        )
    return labels.is_positive(predictions)


def _exported(dataset: Dataset, labels: Labels, model: modeler.ModelerModel) -> ScoreColumn:
    if model.basis == "prediction":
        return _predictions(dataset, labels, model.prediction)
    value = Field(model.column, "number")
    fields = (_prediction_field(dataset, labels, model.prediction), value)
    predicted = partial(_predicts_positive, labels, column=model.prediction)

    def passes() -> Iterator[pl.DataFrame]:
        for batch in dataset.batches(dict(zip(("predicted", "value"), fields, strict=True))):
            yield batch.with_columns(predicted=predicted(batch["predicted"])).drop_nulls()

    if model.basis == "confidence":
        ends = pl.concat(b.select(low=col.value.min(), high=col.value.max()) for b in passes())
        if ((ends["low"] < 0) | (ends["high"] > 1)).any():
            raise InputError(f"'{model.column}' is a confidence, but has values outside 0 to 1.")
        is_margin = model.may_be_a_margin and (ends["low"] < 0.5).any()
        convert = modeler.from_margin if is_margin else modeler.from_confidence
        how = "a margin, which is 0 where the model cannot tell" if is_margin else "its probability"
        return ScoreColumn(
            model.prediction,
            fields,
            lambda read: convert(predicted(read[0]), read[1]),
            f"the predicted class, with '{model.column}' as {how}",
        )
    if model.basis == "propensity" and modeler.points_the_other_way(passes()):
        return ScoreColumn(
            model.prediction,
            (value,),
            lambda read: modeler.complement(read[0]),
            f"1 minus '{model.column}', which is the propensity of the other class",
        )
    return ScoreColumn(model.prediction, (value,), explanation=f"'{model.column}'")
