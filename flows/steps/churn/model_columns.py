"""Finding the models in a dataset, and how to read each one's scores."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from operator import itemgetter

import polars as pl

from liftmark.config.evaluate import EvaluateSettings
from liftmark.flows.io.warehouse.dataset import Dataset
from liftmark.flows.steps.churn.labelled import MOST_LABELS, label_values
from liftmark.transforms.common.errors import InputError, listing
from liftmark.transforms.common.findings import Finding
from liftmark.transforms.evaluation import modeler, predictions
from liftmark.transforms.evaluation.auc import auc
from liftmark.transforms.evaluation.labels import Labels, blank_labels, distinct_labels
from liftmark.transforms.evaluation.rows import categories, flags
from liftmark.transforms.parsing.fields import Field

REVERSED = "its values, with lower as more likely positive"
PEEK_ROWS = 1_000


@dataclass(frozen=True)
class ScoreColumn:
    model: str
    fields: tuple[Field, ...]
    to_score: Callable[[Sequence[pl.Series]], pl.Series] = itemgetter(0)
    explanation: str | None = None
    """How the score was made, where it is not simply the column."""


class ScoreReader:
    """The `fields` to read for some models, each once, and the scores that those give."""

    def __init__(self, columns: Sequence[ScoreColumn]) -> None:
        self._columns = columns
        needed = (field for column in columns for field in column.fields)
        self._names = {field: f"input_{n}" for n, field in enumerate(needed)}
        self.fields = {name: field for field, name in self._names.items()}

    def scores(self, batch: pl.DataFrame) -> list[pl.Series]:
        return [
            column.to_score([batch[self._names[f]] for f in column.fields]).alias(f"score_{n}")
            for n, column in enumerate(self._columns)
        ]


def _reversed(column: str) -> ScoreColumn:
    fields = (Field(column, "number"),)
    return ScoreColumn(column, fields, lambda read: 0 - read[0], REVERSED)


@dataclass(frozen=True)
class ModelColumns:
    dataset: Dataset
    settings: EvaluateSettings
    labels: Labels
    outcomes: Dataset | None = None
    """Where the label is, if not with the scores."""

    @property
    def label(self) -> str:
        return (self.outcomes or self.dataset).find(self.settings.label, "--label")

    @property
    def label_values(self) -> list[str]:
        return (self.outcomes or self.dataset).categories(self.label, MOST_LABELS, "--label")

    @property
    def exported(self) -> list[modeler.ModelerModel]:
        return modeler.modeler_models(self.dataset.columns, self.label, self.labels.positive)

    def scores(self) -> list[ScoreColumn]:
        """The wanted columns, else the models of an SPSS Modeler export, else one named score."""
        dataset, wanted = self.dataset, self.settings.score or self.settings.reverse
        if not wanted and self.exported:
            return list(map(self._of_model, self.exported))
        if not (wanted := wanted or list(filter(dataset.has, predictions.PYCARET))[:1]):
            others = [column for column in dataset.columns if column != self.label]
            raise InputError(f"Name each model's column with --score. There are {listing(others)}.")
        # A model is called what the user calls it, whatever letter case the first file has.
        columns = {dataset.find(name, "--score"): name.strip() for name in wanted}
        turned = {dataset.find(name, "--reverse"): name.strip() for name in self.settings.reverse}
        return [
            replace(_reversed(column) if column in turned else self._named(column), model=name)
            for column, name in (columns | turned | columns).items()
        ]

    def unused(self) -> list[Finding]:
        """What a Modeler export holds beyond the scores that were read."""
        messages, wanted = [], self.settings.score
        if not wanted and (others := modeler.of_other_kinds(self.dataset.columns, self.label)):
            messages.append(f"Passed over {listing(others)}, of a kind of model that is not known.")
        named = {self.dataset.find(name, "--score") for name in wanted}
        messages += (
            f"'{model.prediction}' alone is a hard prediction, which undersells its model. "
            f"Leave out --score to read it with '{model.column}'. --gate-model picks one model."
            for model in self.exported
            if model.prediction in named and model.basis != "prediction"
        )
        return [Finding("unused_columns", "warning", message) for message in messages]

    def _named(self, column: str) -> ScoreColumn:
        kind = self.settings.score_type
        if kind == "prediction" or (kind != "confidence" and self._holds_labels(column)):
            return self._of_labels(column)
        if kind != "score" and (model := self._confidence(column)):
            return self._of_model(model)
        return ScoreColumn(column, (Field(column, "number"),))

    def _of_labels(self, column: str) -> ScoreColumn:
        """With --positive 0, a 1 could predict the label 1, or flag a likely positive."""
        kind, labels, predicted = self.settings.score_type, self.labels, self._hard(column)
        if kind == "prediction" or not labels.positive_is_lower:
            return predicted
        if kind == "score" and len(labels.negatives) > 1:
            return ScoreColumn(column, (Field(column, "number"),))
        if kind == "score":
            how = f"1 for {listing(labels.negatives)} and 0 for '{labels.positive}'"
            return ScoreColumn(column, predicted.fields, lambda r: 1 - predicted.to_score(r), how)
        if self.outcomes:
            raise InputError(
                f"'{column}' could hold predicted labels or a score. Choose with --score-type."
            )
        actual = labels.is_positive(self.dataset.categorised(self.label))
        scores = predicted.to_score([self.dataset.categorised(column)]).filter(actual.is_not_null())
        if (
            found := auc(scores.to_numpy(), flags(actual.drop_nulls()))
        ) is not None and found < 0.5:
            raise InputError(
                f"'{column}' can be read in two ways. As predicted labels, where "
                f"'{labels.positive}' predicts a positive, its AUC is {found:.3f}. As a score, "
                f"where {listing(labels.negatives)} means more likely positive, it is "
                f"{1 - found:.3f}. Choose with --score-type prediction or --score-type score."
            )
        return predicted

    def _confidence(self, column: str) -> modeler.ModelerModel | None:
        """The model whose confidence in its predicted class this column holds, if it does."""
        is_given = self.settings.score_type == "confidence"
        for model in self.exported:
            if column in model.confidences and is_given:
                return replace(model, basis="confidence", column=column)
            if column in model.confidences:
                raise InputError(
                    f"'{column}' is the confidence in '{model.prediction}', whichever class that "
                    "is, and not a score. Leave out --score, and the two are read together."
                )
        for other in predictions.possible_predictions(self.dataset.columns, column, self.label):
            if not (classes := self._classes_predicted_by(other)):
                continue
            model = modeler.ModelerModel(other, "confidence", column)
            is_pycaret = predictions.is_pycaret(column, other)
            if is_given or (is_pycaret and modeler.is_named_as_confidence(column, self.label)):
                return model
            fields = self._beside(other, column)
            peeked = predictions.by_prediction(islice(self.dataset.batches(fields, PEEK_ROWS), 1))
            if peeked.height > 1 and not predictions.is_high(peeked, classes):
                continue
            ranges = predictions.by_prediction(self.dataset.batches(fields))
            is_expected = (other, column) == ("Label", "Score")
            if predictions.is_high(ranges, classes) and (
                is_expected or predictions.overlap(ranges)
            ):
                if is_pycaret and (ranges["high"] <= 1).all():
                    return model
                raise InputError(
                    f"'{column}' is high whichever class '{other}' predicts, so it looks like the "
                    "confidence in that class, and not a score. Pass --score-type confidence to "
                    "read the two together, or --score-type score to take it as it is."
                )
        if is_given or modeler.is_named_as_confidence(column, self.label):
            raise InputError(
                f"'{column}' is the confidence in a predicted class, and not a score, but no "
                "column has that class. Add it as 'prediction', or pass --score-type score."
            )
        return None

    def _classes_predicted_by(self, column: str) -> int:
        """How many classes the label has, if the column could predict it; else 0."""
        classes = self.label_values
        every = Labels(self.labels.positive, (*self.labels.negatives, *classes, "0", "1"))
        return max(2, len(classes)) if self._holds_only(column, every) else 0

    def _holds_labels(self, column: str) -> bool:
        if self.dataset.native_kind(column) == "number" and not self.labels.are_codes:
            return False
        return self._holds_only(column, self.labels)

    def _holds_only(self, column: str, labels: Labels) -> bool:
        """Look at a few rows first: a column of numbers must not cost a pass of its own."""
        for batch in self.dataset.batches({"value": Field(column, "text")}, rows=PEEK_ROWS):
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
            values = label_values(self.dataset, column, "--score", labels.values)
        except InputError:
            return False
        return all(labels.class_of(value) is not None for value in values)

    def _beside(self, prediction: str, column: str) -> dict[str, Field]:
        label_values(self.dataset, prediction, "--score", self.labels.values)
        return {"predicted": Field(prediction, "category"), "value": Field(column, "number")}

    def _hard(self, column: str) -> ScoreColumn:
        def to_score(read: Sequence[pl.Series]) -> pl.Series:
            if unknown := [v for v in categories(read[0].dtype) if self.labels.class_of(v) is None]:
                raise InputError(
                    f"'{column}' predicts {listing(unknown)}, which is neither the positive label "
                    "nor a negative one. Name it with --negative."
                )
            return self.labels.is_positive(read[0]).cast(pl.Float64)

        field = self._beside(column, column)["predicted"]
        how = "its predicted labels: 1 for positive and 0 for negative"
        return ScoreColumn(column, (field,), to_score, how)

    def _of_model(self, model: modeler.ModelerModel) -> ScoreColumn:
        hard = self._hard(model.prediction)
        if model.basis == "prediction":
            return hard
        fields = self._beside(model.prediction, model.column)
        as_it_is = ScoreColumn(
            model.prediction, (fields["value"],), explanation=f"'{model.column}'"
        )
        if model.basis == "probability":
            return as_it_is

        def passes() -> Iterator[pl.DataFrame]:
            for batch in self.dataset.batches(fields):
                yield batch.with_columns(predicted=hard.to_score([batch["predicted"]]) == 1)

        self._need_two_classes(model, self._classes(model.prediction))
        ranges = predictions.by_prediction(passes())
        if model.basis == "propensity":
            if not predictions.points_the_other_way(ranges):
                return as_it_is
            how = f"1 minus '{model.column}', which is the propensity of the other class"
            return replace(as_it_is, to_score=lambda r: modeler.complement(r[0]), explanation=how)
        if ((ranges["low"] < 0) | (ranges["high"] > 1)).any():
            raise InputError(f"'{model.column}' is a confidence, but has values outside 0 to 1.")
        is_low = (ranges["low"] < 0.5).any()
        if is_low:  # So a class that is left out, and never predicted, may have had a share.
            self._need_two_classes(model, self._classes(None))
        is_margin = model.may_be_a_margin and is_low
        convert = modeler.from_margin if is_margin else modeler.from_confidence
        how = "a margin, which is 0 where the model cannot tell" if is_margin else "its probability"
        return ScoreColumn(
            model.prediction,
            tuple(fields.values()),
            lambda read: convert(hard.to_score(read) == 1, read[1]),
            f"the class in '{model.prediction}', with '{model.column}' as {how}",
        )

    def _classes(self, column: str | None) -> list[str]:
        """The column's values, with the label's positive and negative ones. None: all of those."""
        found = self.label_values
        named = (value for value in found if self.labels.class_of(value) is not None)
        own = self.dataset.categories(column, MOST_LABELS, "--score") if column else found
        return distinct_labels([*named, *own])

    def _need_two_classes(self, model: modeler.ModelerModel, classes: Sequence[str]) -> None:
        if len(classes) > 2:
            raise InputError(
                f"'{model.column}' is about one class of {listing(classes)}, so 1 minus it is not "
                f"the probability of '{self.labels.positive}'. Export the probability of that "
                "class, and name its column with --score."
            )
