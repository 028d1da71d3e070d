"""Which recipes a run can afford, estimated before any is fitted."""

from dataclasses import dataclass
from functools import cached_property

from liftmark.transforms.recommend.parameters import Side
from liftmark.transforms.recommend.recipes import Recipe
from liftmark.transforms.recommend.similarity import heaviest, limit_text, work_limit
from liftmark.transforms.recommend.training import Training


@dataclass(frozen=True)
class Budget:
    whole: Training
    max_work: float

    def cheapest(self, recipes: list[Recipe]) -> Recipe:
        return min(recipes, key=lambda one: (bool(self.excess(one)), self._fit_steps(one)))

    def excess(self, recipe: Recipe, most_for_fit: float | None = None) -> tuple[str, str] | None:
        """What the recipe needs too much of, and the way out."""
        costs = [component.cost(self.whole) for component in recipe.components]
        if (memory := sum(cost.memory for cost in costs)) > self.whole.shards.memory:
            return (
                f"needs about {memory / 1e9:.2g} GB, and --memory leaves "
                f"{self.whole.shards.memory / 1e9:.2g} GB for it",
                "Raise --memory, lower --neighbors or choose another --method.",
            )
        for cost in sorted(costs, reverse=True):
            limit = min(self._limits[cost.compares], most_for_fit or self.max_work)
            if cost.steps > limit:
                cause = heaviest(self.whole.learned, cost.compares)
                return (
                    f"takes about {cost.steps:.2g} steps, and {limit_text(limit, self.max_work)}",
                    f"{cause}, choose another --method, or raise --max-work.",
                )
        if (steps := sum(cost.scoring_steps for cost in costs)) > self.max_work:
            return (
                f"takes about {steps:.2g} steps to score all users, "
                f"and the limit is {self.max_work:g}",
                "Lower --neighbors, choose another --method, or raise --max-work.",
            )
        return None

    @cached_property
    def _limits(self) -> dict[Side, float]:
        sides: tuple[Side, ...] = ("items", "users")
        return {of: work_limit(self.whole.learned.pairs, of, self.max_work) for of in sides}

    def _fit_steps(self, recipe: Recipe) -> float:
        return max((component.cost(self.whole).steps for component in recipe.components), default=0)
