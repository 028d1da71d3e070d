"""Evaluating recipes by the held-out pairs that their lists find."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from liftmark.transforms.common.kernels import Array
from liftmark.transforms.recommend.interactions import Interactions, positions
from liftmark.transforms.recommend.items import ItemFilter
from liftmark.transforms.recommend.lists import ListRules
from liftmark.transforms.recommend.matrix import Matrix
from liftmark.transforms.recommend.metrics import METRICS, Hits, ndcg
from liftmark.transforms.recommend.recipes import Component, Recipe
from liftmark.transforms.recommend.training import Training

CUTOFFS = (5, 10)
"""Lists are evaluated at these lengths too, if they are longer."""

Sample = Callable[[pl.Series], Array]


class Holdout(NamedTuple):
    """What some users went on to like, one row each."""

    users: Array
    """Their numbers in the training data."""
    findable: Matrix
    relevant: Array
    """How many items each has, with those that training never saw."""
    out_of: int
    """How many users these are a sample of."""


def holdouts(
    training: Training, held: Interactions, allows: ItemFilter, sample: Sample
) -> tuple[Holdout, Holdout]:
    """The users who have a history, and those who are new."""
    data, liked = training.data, held.liked(training.policy.liked_from)
    users, items = positions(held.users, data.users), positions(held.items, data.items)
    pairs = liked.weighted("binary")
    pairs = pairs.where(~liked.is_in(data) & allows(held.items)[pairs.columns])
    has_history = (users >= 0) & (data.pairs.lengths()[users] > 0)

    def holdout(belongs: Array) -> Holdout:
        rows = np.flatnonzero(belongs & (pairs.lengths() > 0))
        chosen = rows[sample(held.users.gather(rows))]
        relevant = pairs.take(chosen)
        known = relevant.where(items[relevant.columns] >= 0)
        findable = Matrix(known.starts, items[known.columns], None, len(data.items))
        return Holdout(users[chosen], findable, relevant.lengths(), len(rows))

    return holdout(has_history), holdout(~has_history)


@dataclass(frozen=True, eq=False)
class Evaluator:
    training: Training
    holdout: Holdout
    rules: ListRules
    _ranked: dict[str, Matrix] = field(default_factory=dict)

    def rank(self, component: Component, *, keep_model: bool = False) -> None:
        """Fit a component, and remember its lists, as deep as a blend needs them."""
        if component.key not in self._ranked:
            scorer = self.training.fit(component, cache=keep_model)
            product = self.rules.product(scorer, self.rules.blend_depth)
            users = self.holdout.users
            self._ranked[component.key] = product.matrix(self.training.shards, "Lists", users)

    def forget(self, component: Component) -> None:
        self._ranked.pop(component.key, None)

    def lists(self, recipe: Recipe) -> Matrix:
        for component in recipe.components:
            self.rank(component)
        ranked, users = (
            [self._ranked[component.key] for component in recipe.components],
            self.holdout.users,
        )
        own = self.rules.combined(
            users, ranked, [component.weight for component in recipe.components]
        )
        return self.rules.filled(users, own, is_baseline=not recipe.components)

    def ndcg(self, recipe: Recipe) -> float:
        return float(ndcg(_hits(self.lists(recipe), self.holdout, self.rules.top)).mean())

    def rows(self, recipe: Recipe) -> Iterator[dict[str, Any]]:
        return self._rows(recipe, self.lists(recipe), self.holdout)

    def new_user_rows(self, recipe: Recipe, holdout: Holdout) -> Iterator[dict[str, Any]]:
        lists = self.rules.for_new_users(holdout.users, is_baseline=not recipe.components)
        return self._rows(recipe, lists, holdout)

    def _rows(self, recipe: Recipe, lists: Matrix, holdout: Holdout) -> Iterator[dict[str, Any]]:
        top = self.rules.top
        hits = _hits(lists, holdout, top)
        has_users = self.training.data.pairs.column_counts() > 0
        catalogue = int(np.count_nonzero(self.rules.allowed & has_users)) or 1
        for k in [*(k for k in CUTOFFS if k < top), top]:
            first = hits._replace(at_rank=hits.at_rank[:, :k])
            listed = lists.where(lists.places() < k).column_counts()
            yield {
                "method": recipe.name,
                "k": k,
                "user_count": len(holdout.users),
                **{name: float(metric(first).mean()) for name, metric in METRICS.items()},
                "coverage": np.count_nonzero(listed) / catalogue,
                "settings": recipe.pin,
            }


def _hits(lists: Matrix, holdout: Holdout, top: int) -> Hits:
    at_rank, rows = np.zeros((lists.height, top), bool), lists.entry_rows()
    at_rank[rows, lists.places()] = holdout.findable.find(rows, lists.columns) >= 0
    return Hits(at_rank, holdout.relevant)
