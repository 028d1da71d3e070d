"""Why a customer scores as they do, and which features matter most overall."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from liftmark.transforms.common.kernels import Array, kernel
from liftmark.transforms.models.contract import Model, Rows
from liftmark.transforms.models.features import Feature
from liftmark.transforms.tables.models import REASONS

IMPORTANCE_ROWS = 20_000


def importance(model: Model, rows: Rows) -> pl.DataFrame:
    """Each feature's share of the mean absolute contribution: one measure for every model."""
    every = -(-len(rows) // IMPORTANCE_ROWS)
    moves = np.abs(model.explain(np.ascontiguousarray(rows.values[:, ::every])))
    means = np.average(moves, axis=1, weights=rows.weights[::every])
    shares = {"feature": [f.name for f in rows.features], "importance": means / (means.sum() or 1)}
    return (
        pl.DataFrame(shares)
        .with_columns(rank=pl.col.importance.rank("min", descending=True))
        .sort("rank", "feature")
    )


def find_reasons(moves: Array, values: Array, is_above_threshold: Array) -> pl.DataFrame:
    """The values that raise each score most; for a customer who is safe, those that lower it.

    They stay numbers until `in_words`, since the call list is sorted in between.
    """
    is_safe = ~is_above_threshold & (moves.sum(axis=0) < 0)
    chosen = _largest(moves, is_safe, len(REASONS))
    columns = {"is_safe": is_safe}
    for name, features in zip(REASONS, chosen, strict=True):
        columns |= {name: features, f"{name}_value": values[features, np.arange(len(features))]}
    return pl.DataFrame(columns)


def in_words(rows: pl.DataFrame, features: Sequence[Feature]) -> pl.DataFrame:
    """Spell out the columns of `find_reasons`."""
    chosen = np.concatenate([rows[name].to_numpy() for name in REASONS])
    values = np.concatenate([rows[f"{name}_value"].to_numpy() for name in REASONS])
    is_safe = np.tile(rows["is_safe"].to_numpy(), len(REASONS))
    texts, places = [pl.Series([None], dtype=pl.String)], np.zeros(len(chosen), np.uint32)
    order, ends = np.argsort(chosen, kind="stable"), np.bincount(chosen + 1).cumsum()
    for feature, cells in zip(features, np.split(order, ends)[1:-1], strict=False):
        # Each different value is put into words once.
        distinct, which = np.unique(_rounded(values[cells]), return_inverse=True)
        raising = _described(feature, distinct)
        places[cells] = sum(map(len, texts)) + which + len(distinct) * is_safe[cells]
        texts += [raising, raising + " (lowers the score)"]
    every_text = pl.concat(texts, rechunk=True)
    spelled = map(every_text.gather, places.reshape(len(REASONS), -1))
    return rows.with_columns(**dict(zip(REASONS, spelled, strict=True)))


def _rounded(values: Array) -> Array:
    """To three decimals, unless the value is tiny or huge."""
    with np.errstate(over="ignore"):
        return np.where((np.abs(values) >= 0.01) & (np.abs(values) < 1e9), values.round(3), values)


def _described(feature: Feature, values: Array) -> pl.Series:
    title, blank = feature.title, f"{feature.title} is blank"
    if feature.is_category:
        known = (f"{title} = {level}" for level in feature.levels)
        return pl.Series([blank, f"{title} is a rare or new category", *known]).gather(
            values.astype(np.intp)
        )
    typical = feature.shown(_rounded(np.array([feature.median or 0.0]))).item()
    return (f"{title} = " + feature.shown(values) + f", typically {typical}").fill_null(blank)


@kernel
def _largest(moves: Array, downwards: Array, count: int) -> Array:
    """For each customer, the features that move furthest the given way; -1 where none is left."""
    chosen = np.full((count, moves.shape[1]), -1, np.int16)
    sizes = np.empty(count)
    for row in range(moves.shape[1]):
        sizes[:] = 0
        for feature in range(len(moves)):
            size = -moves[feature, row] if downwards[row] else moves[feature, row]
            place = count
            while place and size > sizes[place - 1]:
                place -= 1
                if place + 1 < count:
                    sizes[place + 1], chosen[place + 1, row] = sizes[place], chosen[place, row]
                sizes[place], chosen[place, row] = size, feature
    return chosen
