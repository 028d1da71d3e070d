"""Scores from the columns that SPSS Modeler adds to an export."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import polars as pl

from liftmark.transforms.common.text import folded

KINDS = ("R", "C", "L", "N", "XF")
"""The prefixes of predictions: trees, C5.0, logistic, neural net and ensemble. Others, such as
those of SVM and Bayes net, count where the export has the probability of their prediction."""
CONFIDENCE_MAY_BE_A_MARGIN = ("N", "XF")
# 1 - 0.7 is not 0.3 in floating point, and would break a true tie.
DECIMALS = 12

Basis = Literal["propensity", "probability", "confidence", "prediction"]


@dataclass(frozen=True)
class ModelerModel:
    prediction: str
    basis: Basis
    """The best kind of column that the export has for this model."""
    column: str
    confidences: tuple[str, ...] = ()
    may_be_a_margin: bool = False


def modeler_models(columns: Sequence[str], label: str, positive: str) -> list[ModelerModel]:
    """The models that predict `label`."""
    by_folded = {folded(column): column for column in columns}
    prediction = re.compile(r"\$([a-z]+)(\d*)-(.+)", re.IGNORECASE)
    models = []
    for column in columns:
        match = prediction.fullmatch(column.strip())
        if not match or folded(match[3]) != folded(label):
            continue
        kind, number = match[1].upper(), match[2]
        if kind not in KINDS and folded(f"${kind}P{number}-{label}") not in by_folded:
            continue
        named = (folded(f"${kind}{letter}{number}-{label}") for letter in "PC")
        confidences = tuple(by_folded[name] for name in named if name in by_folded)
        candidates: list[tuple[Basis, str]] = [
            ("propensity", f"${kind}RP{number}-{label}"),
            ("probability", f"${kind}P{number}-{positive}"),
            *(("confidence", name) for name in confidences),
            ("prediction", column),
        ]
        basis, name = next(one for one in candidates if folded(one[1]) in by_folded)
        may_be_a_margin = kind in CONFIDENCE_MAY_BE_A_MARGIN
        best = by_folded[folded(name)]
        models.append(ModelerModel(column, basis, best, confidences, may_be_a_margin))
    return models


def of_other_kinds(columns: Sequence[str], label: str) -> list[str]:
    """The columns that Modeler added for `label`, with a prefix that is not known here."""
    found = (re.findall("[A-Za-z]+", m.prediction)[0] for m in modeler_models(columns, label, ""))
    known = rf"({'|'.join([*KINDS, *found])})(C|P|I|RP|AP)?\d*".casefold()
    parts = ((column, *folded(column)[1:].partition("-")[::2]) for column in columns)
    return [
        column
        for column, prefix, target in parts
        if column.strip().startswith("$")
        and target == folded(label)
        and not re.fullmatch(known, prefix)
    ]


def is_named_as_confidence(column: str, label: str) -> bool:
    name = rf"\$({'|'.join(KINDS)}|S|B)[CP]\d*-{re.escape(folded(label))}|prediction_score"
    return bool(re.fullmatch(name, folded(column), re.IGNORECASE))


def complement(values: pl.Series) -> pl.Series:
    return (1 - values).round(DECIMALS)


def from_confidence(predicts_positive: pl.Series, confidence: pl.Series) -> pl.Series:
    """Confidence belongs to the predicted class: "No" at 0.85 is a score of 0.15."""
    return _by_prediction(predicts_positive, confidence.round(DECIMALS), complement(confidence))


def from_margin(predicts_positive: pl.Series, margin: pl.Series) -> pl.Series:
    """A confidence that is 0 when the model cannot tell: "No" at 0.7 is a score of 0.15."""
    return from_confidence(predicts_positive, 0.5 + margin / 2)


def _by_prediction(predicts_positive: pl.Series, yes: pl.Series, no: pl.Series) -> pl.Series:
    return pl.select(
        pl.when(predicts_positive).then(yes).when(~predicts_positive).then(no)
    ).to_series()
