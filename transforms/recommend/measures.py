"""The similarity measures and weightings. One declared here is an option of every job.

A measure is a plain function of two vectors, such as the buyers of two items:

    shared     how many users the two share, or the dot product of their weights
    own        how many users the first has, or the sum of its squared weights
    other      the same for the neighbour
    total      how many users there are
    asymmetry  the setting of that name

It is compiled on first use. The search skips neighbours that cannot win, so a measure must not
fall as `shared` grows, nor rise as `other` grows. The command line imports this file for its
choices, which is why NumPy is imported late.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from math import log, pow, sqrt
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from liftmark.transforms.common.kernels import Array
    from liftmark.transforms.recommend.matrix import Matrix

Formula = Callable[[float, float, float, float, float], float]
Centre = Literal["own", "other"]


@dataclass(frozen=True)
class Measure:
    formula: Formula
    weighted: bool
    """Whether it takes weights. If so, it is `shared` times one factor from each vector."""
    centre: Centre | None
    """Whose mean is first taken off each weight: the vector's own, or the other side's."""


MEASURES: dict[str, Measure] = {}


def measure(
    *, weighted: bool = False, centre: Centre | None = None
) -> Callable[[Formula], Formula]:
    def declare(formula: Formula) -> Formula:
        MEASURES[formula.__name__] = Measure(formula, weighted, centre)
        return formula

    return declare


@measure(weighted=True)
def cosine(shared: float, own: float, other: float, total: float, asymmetry: float) -> float:
    return shared / sqrt(own * other)


@measure(weighted=True)
def asymmetric_cosine(
    shared: float, own: float, other: float, total: float, asymmetry: float
) -> float:
    """Aiolli (2013). At 1 it is the chance of the neighbour, given the item."""
    return shared / (other * pow(own / other, asymmetry))


@measure()
def jaccard(shared: float, own: float, other: float, total: float, asymmetry: float) -> float:
    return shared / (own + other - shared)


@measure()
def count(shared: float, own: float, other: float, total: float, asymmetry: float) -> float:
    return shared


@measure()
def lift(shared: float, own: float, other: float, total: float, asymmetry: float) -> float:
    return shared * total / (own * other)


@measure()
def log_likelihood(
    shared: float, own: float, other: float, total: float, asymmetry: float
) -> float:
    """Dunning's (1993) G², for two that meet more often than chance would have it."""
    if shared * total <= own * other:
        return 0.0
    ratio = 0.0
    for seen, row, column in (
        (shared, own, other),
        (own - shared, own, total - other),
        (other - shared, total - own, other),
        (total - own - other + shared, total - own, total - other),
    ):
        if seen > 0:
            ratio += seen * log(seen * total / (row * column))
    return 2 * ratio


@measure(weighted=True, centre="own")
def pearson(shared: float, own: float, other: float, total: float, asymmetry: float) -> float:
    return shared / sqrt(own * other)


@measure(weighted=True, centre="other")
def adjusted_cosine(
    shared: float, own: float, other: float, total: float, asymmetry: float
) -> float:
    """Sarwar et al. (2001)."""
    return shared / sqrt(own * other)


def tfidf(vectors: Matrix) -> Array:
    """A user who has everything says little about any two items."""
    import numpy as np

    holders = vectors.column_counts()[vectors.columns]
    weights: Array = vectors.weights() * np.log1p(vectors.filled_rows() / holders)
    return weights


def bm25(vectors: Matrix, saturation: float = 1.2, length_effect: float = 0.75) -> Array:
    """As TF-IDF, with diminishing returns on large weights and in long vectors."""
    import numpy as np

    given, holders = vectors.weights(), vectors.column_counts()[vectors.columns]
    rarity = np.log1p((vectors.filled_rows() - holders + 0.5) / (holders + 0.5))
    sizes = np.abs(given)
    mean_length = sizes.sum() / max(vectors.filled_rows(), 1) or 1.0
    length = vectors.per_entry(vectors.row_sums(sizes)) / mean_length
    damping = saturation * (1 - length_effect + length_effect * length)
    weights: Array = rarity * given * (saturation + 1) / (sizes + damping)
    return weights


WEIGHTINGS: dict[str, Callable[[Matrix], Array] | None] = {
    "none": None,
    "tfidf": tfidf,
    "bm25": bm25,
}
