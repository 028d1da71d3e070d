"""Predicting ratings from the most similar of the neighbours that hold one."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from liftmark.transforms.common.errors import InputError
from liftmark.transforms.common.findings import Finding
from liftmark.transforms.common.kernels import Array, kernel, read_only
from liftmark.transforms.common.shards import Shards
from liftmark.transforms.recommend.blocks import over_blocks
from liftmark.transforms.recommend.grouping import starts_of, tally
from liftmark.transforms.recommend.interactions import Interactions, positions
from liftmark.transforms.recommend.matrix import Arrays, Matrix
from liftmark.transforms.recommend.parameters import Parameters
from liftmark.transforms.recommend.selecting import TIE
from liftmark.transforms.recommend.similarity import centred

MEAN = "mean"
LIKED_SHARE = 0.75
ALMOST_NONE = 0.02
LEAST_SIMILARITY = 1e-6
DAMPING = 5
"""The baseline trusts an offset as if this many more ratings had been average, and a
prediction trusts its neighbours as if this many more had given the baseline."""


def default_liked_from(data: Interactions) -> tuple[float, Finding]:
    """Checked, since one stray value stretches the scale and takes the default with it."""
    (low, high), total = data.scale, data.pairs.size
    # Rounded, so that 4 of 1 to 5 is never missed by the last bit.
    liked_from = min(round(low + LIKED_SHARE * (high - low), 10), high)
    liked = data.pairs.weights()[data.pairs.weights() >= liked_from]
    likes, is_below_scale = len(liked), 0 < np.ptp(liked) < liked.min() - liked_from
    message = (
        f"Ratings run from {low:g} to {high:g}, and from {liked_from:g} count as likes: "
        f"{likes:,} of {total:,}."
    )
    advice = " Correct any stray rating, or say where likes start with --liked-from."
    if likes < ALMOST_NONE * total or is_below_scale:
        raise InputError(message + advice)
    if 0 < total - likes < ALMOST_NONE * total:
        return liked_from, Finding("liked_from", "warning", message + advice)
    return liked_from, Finding("liked_from", "info", message)


def predict_ratings(
    data: Interactions,
    pairs: pl.DataFrame,
    scale: tuple[float, float],
    method: Literal["item", "user"],
    parameters: Parameters,
    shards: Shards,
) -> pl.DataFrame:
    """`pairs` with `prediction`, `raw_prediction`, `baseline`, `method` and `neighbor_count`."""
    users, items = positions(pairs["user_id"], data.users), positions(pairs["item_id"], data.items)
    vectors = data.pairs.transposed(shards) if method == "item" else data.pairs
    targets, holders = (items, users) if method == "item" else (users, items)
    known = np.flatnonzero((users >= 0) & (items >= 0))
    known = known[np.argsort(targets[known], kind="stable")]
    starts = starts_of(tally(targets[known].astype(np.uint32), vectors.height))
    asked = Matrix(starts, holders[known].astype(np.uint32), None, vectors.width)

    offsets = centred(vectors, "own")
    norms = np.sqrt(offsets.row_sums(np.square(offsets.weights())))
    predictor = _Predictor(offsets, offsets.transposed(shards), norms, asked, parameters)
    rows = np.flatnonzero(asked.lengths()).astype(np.uint32)
    steps = (vectors.lengths() + asked.lengths())[rows] * (1 + vectors.size / vectors.width)
    found = pl.concat(one for (one,) in over_blocks(predictor, rows, steps, 1, shards, "Ratings"))

    baseline = _baseline(data.pairs, users, items)
    means = vectors.row_sums(vectors.weights()) / vectors.lengths().clip(1)
    predicted, counts = np.zeros(len(pairs)), np.zeros(len(pairs), np.int64)
    predicted[known] = means[targets[known]] + found["offset"].to_numpy()
    counts[known] = found["count"].to_numpy()
    return pairs.with_columns(
        prediction=(baseline + (predicted - baseline) * counts / (counts + DAMPING)).clip(*scale),
        raw_prediction=np.where(counts > 0, predicted, baseline),
        baseline=baseline.clip(*scale),
        method=pl.Series([MEAN, method]).gather((counts > 0).astype(np.uint32)),
        neighbor_count=counts,
    )


def rating_errors(predictions: pl.DataFrame, method: str) -> pl.DataFrame:
    rated = predictions.drop_nulls("rating").partition_by("partition", as_dict=True)
    rows = [
        (name, partition, len(errors), np.sqrt(np.square(errors).mean()), np.abs(errors).mean())
        for (partition,), pairs in rated.items()
        for name, column in ((method, "prediction"), (MEAN, "baseline"))
        for errors in [(pairs[column] - pairs["rating"]).to_numpy()]
    ]
    return pl.DataFrame(rows, ["method", "partition", "pair_count", "rmse", "mae"], orient="row")


def worse_than_baseline(errors: pl.DataFrame, method: str) -> Iterator[Finding]:
    for (partition,), rows in errors.group_by("partition", maintain_order=True):
        rmse = dict(rows.select("method", "rmse").iter_rows())
        if round(rmse[method], 3) > round(rmse[MEAN], 3):
            message = (
                f"On the {partition} pairs, ratings from similar {method}s (RMSE "
                f"{rmse[method]:.3f}) miss by more than the {MEAN} baseline ({rmse[MEAN]:.3f}). "
                "A higher --min-support leaves more of them to the baseline."
            )
            yield Finding("ratings_below_baseline", "warning", message)


def _baseline(ratings: Matrix, users: Array, items: Array) -> Array:
    """The mean of all ratings, plus the item's offset from it, plus the user's."""
    mean = ratings.weights().mean()
    left = ratings.weights() - mean
    by_item = np.bincount(ratings.columns, left, ratings.width) / (
        ratings.column_counts() + DAMPING
    )
    by_user = ratings.row_sums(left - by_item[ratings.columns]) / (ratings.lengths() + DAMPING)
    # An unknown id is -1, which finds the 0 at the end.
    return np.asarray(mean + np.append(by_item, 0)[items] + np.append(by_user, 0)[users])


@dataclass(frozen=True)
class _Predictor:
    offsets: Matrix
    by_holder: Matrix
    norms: Array
    asked: Matrix
    parameters: Parameters

    def __call__(self, targets: Array) -> list[pl.DataFrame]:
        size, told = self.asked.lengths()[targets].sum(), self.parameters
        offsets, counts = np.zeros(size), np.zeros(size, np.int64)
        matrices = self.offsets.arrays, self.by_holder.arrays, self.asked.arrays
        limits = min(told.neighbors, len(self.norms)), told.min_support, float(told.shrink)
        _predict(read_only(targets), *matrices, read_only(self.norms), limits, offsets, counts)
        return [pl.DataFrame({"offset": offsets, "count": counts})]


@kernel
def _predict(
    targets: Array,
    vectors: Arrays,
    by_holder: Arrays,
    asked: Arrays,
    norms: Array,
    limits: tuple[int, int, float],
    offsets: Array,
    counts: Array,
) -> None:
    (starts, others, ratings), (k, min_support, shrink) = by_holder, limits
    dots, shared = np.zeros(len(norms)), np.zeros(len(norms))
    summed_for = np.full(len(norms), -1)
    best, best_ratings = np.empty(k + 1), np.empty(k + 1)
    out = 0
    for target in targets:
        for entry in range(vectors[0][target], vectors[0][target + 1]):
            holder = vectors[1][entry]
            for place in range(np.uint64(starts[holder]), np.uint64(starts[holder + 1])):
                other = others[place]
                is_current = summed_for[other] == target
                dots[other] = dots[other] * is_current + vectors[2][entry] * ratings[place]
                shared[other], summed_for[other] = shared[other] * is_current + 1, target
        for holder in asked[1][asked[0][target] : asked[0][target + 1]]:
            held = 0
            for place in range(np.uint64(starts[holder]), np.uint64(starts[holder + 1])):
                other = others[place]
                if other == target or summed_for[other] != target or shared[other] < min_support:
                    continue
                similarity = dots[other] / (norms[target] * norms[other])
                similarity *= shared[other] / (shared[other] + shrink)
                if not similarity >= LEAST_SIMILARITY:
                    continue
                rank = held
                while rank and similarity > best[rank - 1] * (1 + TIE):
                    best[rank], best_ratings[rank] = best[rank - 1], best_ratings[rank - 1]
                    rank -= 1
                best[rank], best_ratings[rank] = similarity, ratings[place]
                held = min(held + 1, k)
            weighted = total = 0.0
            for rank in range(held):
                weighted, total = weighted + best[rank] * best_ratings[rank], total + best[rank]
            offsets[out], counts[out] = weighted / total if held else 0.0, held
            out += 1
