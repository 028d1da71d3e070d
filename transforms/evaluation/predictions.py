"""Columns that look like scores and may not be: predicted labels, and the confidence in them."""

import re
from collections.abc import Iterable, Sequence

import polars as pl
from polars import col

from liftmark.transforms.common.text import folded

PYCARET = {"score": "label", "prediction_score": "prediction_label"}
"""The confidence in PyCaret's old and new layouts, and the prediction that it belongs to."""
_PREDICTION = re.compile(r"pred|label|class|decision|guess|forecast|y_?hat|^i_|^\$|预测")
# Confidences are often saved with three or four decimals.
ROUNDING = 1e-3


def possible_predictions(columns: Sequence[str], score: str, label: str) -> list[str]:
    """The columns whose names could be those of predicted labels, the likeliest first."""
    others = (name for name in columns if name not in (score, label))
    named = [name for name in others if _PREDICTION.search(folded(name))]
    return sorted(named, key=lambda name: not is_pycaret(score, name))


def is_pycaret(score: str, prediction: str) -> bool:
    return PYCARET.get(folded(score)) == folded(prediction)


def by_prediction(batches: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """For each `predicted` class, the `low`, `mean` and `high` of the `value` beside it."""
    sums = pl.concat(
        batch.drop_nulls()
        .group_by("predicted")
        .agg(low=col.value.min(), high=col.value.max(), sum=col.value.sum(), rows=pl.len())
        for batch in batches
    )
    mean = col.sum.sum() / col.rows.cast(pl.Int64).sum()
    return sums.group_by("predicted").agg(col.low.min(), col.high.max(), mean=mean).sort("low")


def is_high(ranges: pl.DataFrame, class_count: int) -> bool:
    """A confidence is high whichever class is predicted, where a score is low for one of them."""
    highest = max(ranges["high"], default=0)
    lows = sum(ranges["low"]) / (1 if highest <= 1 else 100)
    return bool(0 < highest <= 100 and lows >= ranges.height / class_count - ROUNDING)


def overlap(ranges: pl.DataFrame) -> bool:
    """Whether no threshold on the values divides the predicted classes."""
    return ranges.height == 1 or (ranges["low"][1:] < ranges["high"][:-1]).any()


def points_the_other_way(ranges: pl.DataFrame) -> bool:
    """Whether a propensity is that of the negative class, by whether positive is `predicted`."""
    mean = dict(ranges.select("predicted", "mean").rows())
    return bool(mean.get(True, 0.5) < mean.get(False, 0.5))
