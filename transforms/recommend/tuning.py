"""Searching for each method's parameters, and for a blend, within a fixed amount of work."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from liftmark.transforms.common.kernels import Array
from liftmark.transforms.recommend.evaluator import Evaluator
from liftmark.transforms.recommend.interactions import Interactions
from liftmark.transforms.recommend.methods import METHODS
from liftmark.transforms.recommend.recipes import Component, Recipe
from liftmark.transforms.recommend.splits import ENOUGH_USERS, Splitter

TUNING_PAIRS = 1_000_000
"""Larger data is tuned on a sample of its users that has about this many pairs."""
TUNING_STEPS = 2e10
"""What the trials of one method may take together. The first is always made."""
FIT_STEPS = 1e11
"""`auto` leaves out a method if one fit on all of the data takes more."""
ROUNDS = 2
BLEND_WEIGHTS = (0.0, 0.5, 1.0, 2.0, 4.0)
WORTHWHILE = 1.003
"""A change must raise nDCG by this factor. Less than that is as likely to be chance."""


def tuning_sample(data: Interactions, splitter: Splitter) -> Array:
    """Whether each user is tuned on."""
    count = max(len(data.users) * TUNING_PAIRS // max(data.pairs.size, 1), ENOUGH_USERS)
    is_sampled = np.zeros(len(data.users), bool)
    is_sampled[splitter.sample(data.users, count)] = True
    return is_sampled


def starting_point(component: Component) -> Component:
    search = METHODS[component.method].search
    first = {name: values[0] for name, values in search.items() if values}
    return replace(component, given=first | {**component.given})


def _directions(current: Any, values: Sequence[Any]) -> list[list[Any]]:
    """The ways to go from a value: up and down for a number, else to each of the others."""
    if isinstance(current, str):
        return [[value] for value in values if value != current]
    up, down = [v for v in values if v > current], [v for v in values if v < current]
    return [sorted(up), sorted(down, reverse=True)]


@dataclass(frozen=True)
class Tuner:
    evaluator: Evaluator
    is_feasible: Callable[[Recipe], bool]
    """Whether a recipe could be fitted on all of the data."""
    tried: dict[str, tuple[Recipe, float]] = field(default_factory=dict)

    def score(self, recipe: Recipe) -> float:
        if recipe.pin not in self.tried:
            self.tried[recipe.pin] = recipe, self.evaluator.ndcg(recipe)
        return self.tried[recipe.pin][1]

    def tuned(self, component: Component) -> Component:
        """Move one parameter at a time, for as long as that helps. Those given stay."""
        best = (
            start if self.is_feasible(Recipe((start := starting_point(component),))) else component
        )
        self.score(Recipe((best,)))
        search = METHODS[component.method].search
        for name in [name for name in search if name not in component.given] * ROUNDS:
            for values in _directions(getattr(best.parameters, name), search[name]):
                if (better := self._climb(best, name, values)) is not best:
                    best = better
                    break
        return best

    def _climb(self, best: Component, name: str, values: Sequence[Any]) -> Component:
        for value in values:
            trial = replace(best, given={**best.given, name: value})
            if not self._may_try(Recipe((trial,))):
                break
            if not self._beats(Recipe((trial,)), Recipe((best,))):
                self.evaluator.forget(trial)
                break
            self.evaluator.forget(best)
            best = trial
        return best

    def _may_try(self, recipe: Recipe) -> bool:
        alike = [recipe, *(one for one, _ in self.tried.values() if one.kind == recipe.kind)]
        steps = sum(one.components[0].cost(self.evaluator.training).steps for one in alike)
        return recipe.pin not in self.tried and steps <= TUNING_STEPS and self.is_feasible(recipe)

    def blend(self, components: Sequence[Component]) -> Recipe | None:
        """Start from equal weights, which are hard to beat, and change one at a time."""
        components = sorted(components, key=lambda component: -self.score(Recipe((component,))))
        while len(components) > 1 and not self.is_feasible(Recipe(tuple(components))):
            components.pop()

        def blended() -> Recipe:
            return Recipe(tuple(component for component in components if component.weight))

        for place in [*reversed(range(len(components)))] * ROUNDS:
            for weight in BLEND_WEIGHTS:
                best, before = blended(), components[place]
                components[place] = replace(before, weight=weight)
                if len(blended().components) < 2 or not self._beats(blended(), best):
                    components[place] = before
        return blended() if len(components) > 1 else None

    def _beats(self, recipe: Recipe, rival: Recipe) -> bool:
        return self.score(recipe) > self.score(rival) * WORTHWHILE
