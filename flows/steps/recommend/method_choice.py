"""Choosing what makes the lists, and finding out how good they are."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import polars as pl

from liftmark.config.base import option_name
from liftmark.config.recommend import RecommendSettings
from liftmark.flows.runtime.run import Run
from liftmark.flows.steps.recommend.holding_out import why_not_by_time
from liftmark.transforms.common.errors import InputError, counted
from liftmark.transforms.common.findings import Finding
from liftmark.transforms.common.partitions import NEW_USERS, TESTING, VALIDATION
from liftmark.transforms.recommend.budget import Budget
from liftmark.transforms.recommend.evaluator import Evaluator, Holdout, holdouts
from liftmark.transforms.recommend.interactions import Interactions
from liftmark.transforms.recommend.items import ItemFilter
from liftmark.transforms.recommend.lists import ListRules
from liftmark.transforms.recommend.methods import POPULAR
from liftmark.transforms.recommend.recipes import BLEND, Recipe
from liftmark.transforms.recommend.splits import ENOUGH_USERS, Splitter
from liftmark.transforms.recommend.training import Training
from liftmark.transforms.recommend.tuning import FIT_STEPS, Tuner, tuning_sample
from liftmark.transforms.tables import recommend as tables

VALIDATION_USERS = 20_000
TESTING_USERS = 50_000
BASELINE = Recipe()


@dataclass
class MethodSelection:
    """The recipes of a run, from those that the settings name to the one that is selected."""

    run: Run[RecommendSettings]
    whole: Training
    allows: ItemFilter
    budget: Budget = field(init=False)
    recipes: list[Recipe] = field(init=False)
    selected: Recipe = field(init=False)
    _rows: list[dict[str, Any]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.budget = Budget(self.whole, self.run.settings.max_work)
        self.recipes = list(self._affordable())
        self.selected = self.recipes[0]
        for name in self.run.settings.unused_parameters:
            message = f"{option_name(name)} has no effect: no named method takes it."
            self._note("unused_setting", message, warn=True)

    def choose(self, training: Training, splitter: Splitter) -> None:
        """Tune and select on a split of the training data."""
        settings = self.run.settings
        tunes = settings.is_auto or settings.tune
        if not settings.validates:
            return
        # Another seed, so that what is held out now is independent of what was before.
        again = replace(splitter, seed=splitter.seed + (1 << 32))
        data, is_sampled = training.data, tuning_sample(training.data, splitter)
        if not is_sampled.all():
            self._note(
                "sampled", f"Tuned on {is_sampled.sum():,} of the {len(data.users):,} users."
            )
            data = data.of_users(is_sampled)
        split = again.split(data)
        self.run.decisions["validation_split"] = split.rule
        if split.too_few:
            self._note("validation_split", f"For validation: {why_not_by_time(split.too_few)}")
        inner = Training(split.train, training.policy, training.shards)
        evaluator, _ = self._evaluator(inner, split.test, splitter, VALIDATION_USERS)
        if not len(evaluator.holdout.users):
            message = f"There is too little data to choose by, so {self.selected.name} is used."
            self._note("not_tuned", message, warn=True)
            return
        tuner = Tuner(evaluator, self._is_feasible)
        for place, recipe in enumerate(self.recipes):
            if tunes and len(recipe.components) == 1:
                best = self.run.do(
                    f"Tune {recipe.name}", partial(tuner.tuned, recipe.components[0])
                )
                self.recipes[place] = replace(recipe, components=(best,))
        self.run.do("Choose the method", partial(self._select, tuner, blends=tunes))

    def test(self, training: Training, held: Interactions, splitter: Splitter) -> None:
        evaluator, new_users = self._evaluator(training, held, splitter, TESTING_USERS)
        self._describe(evaluator.holdout, new_users)
        has_users = len(evaluator.holdout.users) > 0
        for component in self.selected.components if has_users else ():
            evaluator.rank(component, keep_model=training is self.whole)
        for recipe in self._shown():
            if has_users:
                self._add(TESTING, evaluator.rows(recipe))
            if len(new_users.users):
                self._add(NEW_USERS, evaluator.new_user_rows(recipe, new_users))
        self._compare_with_baseline()

    def evaluation(self) -> pl.DataFrame:
        rows = [row | {"selected": row["method"] == self.selected.name} for row in self._rows]
        frame = pl.DataFrame(rows, schema=tables.RECOMMENDER_EVALUATION.schema)
        return frame.sort("partition", maintain_order=True)

    def _affordable(self) -> Iterator[Recipe]:
        """Refuse a named recipe that costs too much. `auto` does without, if it has another."""
        settings = self.run.settings
        named = settings.named_recipes
        cheapest = self.budget.cheapest(settings.recipes)
        for recipe in settings.recipes:
            must_run = recipe in named or recipe == cheapest
            if not (excess := self.budget.excess(recipe, None if must_run else FIT_STEPS)):
                yield recipe
            elif must_run:
                raise InputError(f"The method {recipe.name} {excess[0]}. {excess[1]}")
            else:
                self._note("method_left_out", f"auto left out {recipe.name}, which {excess[0]}.")

    def _is_feasible(self, recipe: Recipe) -> bool:
        with suppress(ValueError):
            for component in recipe.components:
                self.run.settings.check_measure(component.parameters)
            return not self.budget.excess(recipe)
        return False

    def _evaluator(
        self, training: Training, held: Interactions, splitter: Splitter, most_users: int
    ) -> tuple[Evaluator, Holdout]:
        settings = self.run.settings
        sample = partial(splitter.sample, most=most_users)
        known, new = holdouts(training, held, self.allows, sample)
        allowed = self.allows(training.data.items)
        rules = ListRules.of(training, settings.top, settings.fallback, allowed)
        return Evaluator(training, known, rules), new

    def _select(self, tuner: Tuner, *, blends: bool) -> None:
        components = [
            recipe.components[0] for recipe in self.recipes if len(recipe.components) == 1
        ]
        blends = blends and len(components) > 1 and all(one.kind != BLEND for one in self.recipes)
        if blends and (blend := tuner.blend(components)):
            self.recipes.append(blend)
        candidates = self._shown() if self.run.settings.is_auto else self.recipes
        self.selected = max(candidates, key=tuner.score)
        for recipe in self._shown():
            self._add(VALIDATION, tuner.evaluator.rows(recipe))
        tried = [(recipe.name, recipe.pin, ndcg) for recipe, ndcg in tuner.tried.values()]
        rows = pl.DataFrame(tried, tables.TUNING.schema, orient="row")
        self.run.write(tables.TUNING, rows)
        if (users := len(tuner.evaluator.holdout.users)) < ENOUGH_USERS:
            message = (
                f"The method was chosen by only {counted(users, 'user')}, so partly by chance."
            )
            self._note("few_users", message, warn=True)

    def _shown(self) -> list[Recipe]:
        return self.recipes if BASELINE in self.recipes else [*self.recipes, BASELINE]

    def _describe(self, known: Holdout, new: Holdout) -> None:
        if not known.out_of:
            message = (
                "No testing user has both a history and a new item that they like, "
                "so the methods could not be tested."
            )
            self._note("not_tested", message, warn=True)
        elif known.out_of < ENOUGH_USERS:
            message = (
                f"The methods were tested on only {counted(known.out_of, 'user')}, "
                "so the figures are partly chance."
            )
            self._note("few_testing_users", message, warn=True)
        for holdout, who in ((known, "testing users"), (new, "new users")):
            if len(holdout.users) < holdout.out_of:
                self._note(
                    "sampled", f"Tested on {len(holdout.users):,} of {holdout.out_of:,} {who}."
                )

    def _compare_with_baseline(self) -> None:
        top = self.run.settings.top
        tested = (r for r in self._rows if r["partition"] == TESTING and r["k"] == top)
        ndcg = {row["method"]: row["ndcg"] for row in tested}
        if ndcg and ndcg[self.selected.name] < ndcg[POPULAR]:
            message = (
                f"On the testing pairs, {self.selected.name} (nDCG {ndcg[self.selected.name]:.3f}) "
                f"does worse than giving everyone the most popular items ({ndcg[POPULAR]:.3f})."
            )
            self._note("below_baseline", message, warn=True)

    def _add(self, partition: str, rows: Iterator[dict[str, Any]]) -> None:
        self._rows += [row | {"partition": partition} for row in rows]

    def _note(self, check: str, message: str, *, warn: bool = False) -> None:
        self.run.findings.append(Finding(check, "warning" if warn else "info", message))
