"""The methods that score items for users. One declared here is a choice of `--method`, and
`auto` tunes it and may blend it.

A method returns two matrices whose product holds the scores. It builds them through `Training`,
so the command line can import this file for its choices without waiting for NumPy.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from liftmark.transforms.recommend.parameters import Parameters

if TYPE_CHECKING:
    from liftmark.transforms.recommend.training import Cost, Scorer, Training

    Fit = Callable[[Training, Parameters], Scorer]
    Estimate = Callable[[Training, Parameters], Cost]

AUTO = "auto"
POPULAR = "popular"
"""The baseline and the fallback. It scores nothing: all users get the same order."""


@dataclass(frozen=True)
class Method:
    fit: Fit
    cost: Estimate
    search: Mapping[str, Sequence[Any]]
    """Its parameters, in the order of tuning, each with values to try. The first is the start."""


METHODS: dict[str, Method] = {}


def method(cost: Estimate, **search: Sequence[Any]) -> Callable[[Fit], Fit]:
    def declare(fit: Fit) -> Fit:
        METHODS[fit.__name__] = Method(fit, cost, search)
        return fit

    return declare


_NEIGHBORS = (100, 12, 25, 50, 200, 400, 800)
_NEIGHBORHOOD: dict[str, Sequence[Any]] = {
    "similarity": ("asymmetric_cosine",),
    "neighbor_lists": ("others", "own"),
    "asymmetry": (0.5, 0.0, 0.2, 0.35, 0.65, 0.8, 1.0),
    "neighbors": _NEIGHBORS,
    "shrink": (0.0, 5.0, 25.0, 100.0),
    "weighting": ("tfidf", "none"),
    "min_support": (),
}


@method(lambda data, parameters: data.neighbor_cost("items", parameters), **_NEIGHBORHOOD)
def item(data: Training, parameters: Parameters) -> Scorer:
    """An item scores the sum of its similarities to the user's items."""
    lists = data.neighbors("items", parameters)
    return data.through_items(
        lists.transposed(data.shards) if parameters.neighbor_lists == "own" else lists
    )


@method(lambda data, parameters: data.neighbor_cost("users", parameters), **_NEIGHBORHOOD)
def user(data: Training, parameters: Parameters) -> Scorer:
    """An item scores the sum of the user's similarities to those who have it."""
    lists = data.neighbors("users", parameters)
    return data.through_users(
        lists if parameters.neighbor_lists == "own" else lists.transposed(data.shards)
    )


@method(
    lambda data, parameters: data.neighbor_cost("items", parameters),
    beta=(0.3, 0.0, 0.1, 0.2, 0.4, 0.5, 0.6, 0.7),
    alpha=(0.7, 0.1, 0.4, 1.0, 1.3),
    neighbors=_NEIGHBORS,
    min_support=(),
)
def rp3beta(data: Training, parameters: Parameters) -> Scorer:
    """A walk from item to user to item, with popular ends marked down (Paudel et al., 2016)."""
    by_user = data.liked
    steps = by_user.with_values(by_user.per_entry(by_user.lengths().clip(1) ** -parameters.alpha))
    markdown = by_user.column_counts().clip(1) ** -parameters.beta
    walks = data.strongest(by_user.transposed(data.shards), steps, markdown, parameters)
    return data.through_items(walks.with_rows_summing_to_one())


@method(lambda data, _: data.regression_cost(), l2=(250.0, 8.0, 25.0, 80.0, 750.0, 2500.0))
def ease(data: Training, parameters: Parameters) -> Scorer:
    """Each item is predicted from all others by ridge regression (Steck, 2019)."""
    return data.through_items(data.regression(parameters.l2))
