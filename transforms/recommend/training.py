"""Interactions as methods learn from them."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Protocol

from liftmark.transforms.common.kernels import Array
from liftmark.transforms.common.shards import Shards
from liftmark.transforms.recommend import ease
from liftmark.transforms.recommend.interactions import Interactions
from liftmark.transforms.recommend.matrix import Matrix
from liftmark.transforms.recommend.parameters import Parameters, Side, Weights
from liftmark.transforms.recommend.product import STEPS_PER_RESULT, SumProduct
from liftmark.transforms.recommend.similarity import similarity_product, similarity_work

_NEIGHBOR_BYTES = 24
"""A column and a value, held twice while the lists are transposed."""


class Cost(NamedTuple):
    steps: float
    memory: float
    scoring_steps: float
    """For the lists of all users, if every pair meets a full row of weights."""
    compares: Side


@dataclass(frozen=True)
class Scorer:
    """A user's scores are that user's row of `left` times `right`."""

    left: Matrix
    right: Matrix
    through: Side
    """What stands between the two, and so what `because` names."""


@dataclass(frozen=True)
class Policy:
    """How the job reads its interactions, whichever method learns from them."""

    similarity_weights: Weights = "binary"
    scoring_weights: Weights = "binary"
    liked_from: float | None = None
    caps: tuple[int | None, int | None] = (None, None)


class Estimator(Protocol):
    @property
    def key(self) -> str: ...

    def fit(self, training: "Training") -> Scorer: ...


@dataclass(frozen=True, eq=False)
class Training:
    data: Interactions
    policy: Policy
    shards: Shards
    fitted: dict[str, Scorer] = field(default_factory=dict)

    def fit(self, estimator: Estimator, *, cache: bool = False) -> Scorer:
        scorer = self.fitted.get(estimator.key) or estimator.fit(self)
        if cache:
            self.fitted[estimator.key] = scorer
        return scorer

    @cached_property
    def learned(self) -> Interactions:
        return self.data.capped(*self.policy.caps)

    @cached_property
    def liked(self) -> Matrix:
        """Ones, users by items."""
        return self.learned.liked(self.policy.liked_from).weighted("binary")

    @cached_property
    def popularity(self) -> Array:
        """The share of all users who like each item."""
        likes = self.data.liked(self.policy.liked_from).pairs.column_counts()
        return likes / max(self.data.pairs.filled_rows(), 1)

    def neighbors(self, of: Side, parameters: Parameters) -> Matrix:
        weights = self.policy.similarity_weights
        product = similarity_product(self.learned, of, weights, parameters, self.shards)
        return product.matrix(self.shards, f"Similar {of}")

    def strongest(
        self, left: Matrix, right: Matrix, scales: Array, parameters: Parameters
    ) -> Matrix:
        """The largest entries off the diagonal of a product whose columns are scaled."""
        product = SumProduct.plain(left, right, parameters.neighbors).without_diagonal()
        product = replace(product, column_scales=scales, min_support=parameters.min_support)
        return product.matrix(self.shards, "Related items")

    def regression(self, l2: float) -> Matrix:
        return Matrix.full(ease.item_weights(self.liked, l2, self.shards))

    def through_items(self, weights: Matrix) -> Scorer:
        """Score with the weight that each of the user's items gives to each other item."""
        return Scorer(self._histories(self.data), weights, "items")

    def through_users(self, weights: Matrix) -> Scorer:
        """Score with the weight that the user gives to each other user."""
        return Scorer(weights, self._histories(self.learned), "users")

    def neighbor_cost(self, of: Side, parameters: Parameters) -> Cost:
        count, steps = len(getattr(self.data, of)), self._similarity_work[of]
        each = min(parameters.neighbors, count)
        neighbors = min(count * each, steps)
        steps += STEPS_PER_RESULT * neighbors
        return Cost(steps, _NEIGHBOR_BYTES * neighbors, self.data.pairs.size * each, of)

    def regression_cost(self) -> Cost:
        return Cost(*ease.cost(self.liked), self.data.pairs.size * self.liked.width, "items")

    @cached_property
    def _similarity_work(self) -> dict[Side, float]:
        sides: tuple[Side, ...] = ("items", "users")
        return {of: similarity_work(self.learned.pairs, of) for of in sides}

    def _histories(self, data: Interactions) -> Matrix:
        return data.liked(self.policy.liked_from).weighted(self.policy.scoring_weights)
