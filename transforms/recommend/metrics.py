"""How good lists are. Each metric is one user's figure, and the table holds the mean."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from liftmark.transforms.common.kernels import Array


class Hits(NamedTuple):
    """One row for each user."""

    at_rank: Array
    """Whether the item at each of the first k ranks is relevant."""
    relevant: Array
    """How many items are."""

    @property
    def ranks(self) -> Array:
        return np.arange(1, self.at_rank.shape[1] + 1)

    @property
    def possible(self) -> Array:
        return np.minimum(self.relevant, len(self.ranks))


def precision(hits: Hits) -> Array:
    return np.asarray(hits.at_rank.mean(axis=1))


def recall(hits: Hits) -> Array:
    return np.asarray(hits.at_rank.sum(axis=1) / hits.relevant)


def ndcg(hits: Hits) -> Array:
    discounts = 1 / np.log2(hits.ranks + 1)
    return np.asarray(
        (hits.at_rank * discounts).sum(axis=1) / discounts.cumsum()[hits.possible - 1]
    )


def average_precision(hits: Hits) -> Array:
    at_hits = hits.at_rank * hits.at_rank.cumsum(axis=1) / hits.ranks
    return np.asarray(at_hits.sum(axis=1) / hits.possible)


def hit_rate(hits: Hits) -> Array:
    return np.asarray(hits.at_rank.any(axis=1))


METRICS: dict[str, Callable[[Hits], Array]] = {
    "precision": precision,
    "recall": recall,
    "ndcg": ndcg,
    "map": average_precision,
    "hit_rate": hit_rate,
}
