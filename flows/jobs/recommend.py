"""The `recommend` job: choose a method, test it, and make each user's list."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from liftmark.config.recommend import RecommendSettings
from liftmark.flows.runtime.run import Run, step
from liftmark.flows.steps.recommend.holding_out import describe_test, hold_out
from liftmark.flows.steps.recommend.interactions import capped, collect_pairs
from liftmark.flows.steps.recommend.item_lists import check_allowed_count, read_item_filter
from liftmark.flows.steps.recommend.item_names import find_item_names, read_item_names
from liftmark.flows.steps.recommend.method_choice import MethodSelection
from liftmark.flows.steps.recommend.neighbors import (
    SIMILARITY,
    describe_interactions,
    write_similarity,
)
from liftmark.flows.steps.recommend.ratings import (
    REQUESTED,
    check_rating_work,
    rated_pairs,
    requested_pairs,
    settle_liked_from,
    write_ratings,
)
from liftmark.transforms.common.errors import counted
from liftmark.transforms.common.findings import Finding
from liftmark.transforms.common.kernels import Array
from liftmark.transforms.recommend.collecting import Merging
from liftmark.transforms.recommend.interactions import Interactions
from liftmark.transforms.recommend.lists import ListRules
from liftmark.transforms.recommend.methods import POPULAR
from liftmark.transforms.recommend.parameters import Side
from liftmark.transforms.recommend.recipes import Recipe
from liftmark.transforms.recommend.recommendations import recommendations
from liftmark.transforms.recommend.similarity import check_similarity_work
from liftmark.transforms.recommend.splits import Splitter
from liftmark.transforms.recommend.training import Policy, Training
from liftmark.transforms.tables import recommend as tables

TABLES = tables.TABLES

RecommendRun = Run[RecommendSettings]


def steps(run: RecommendRun) -> None:
    settings = run.settings
    dataset = run.load(settings.sources)
    name_columns, requested = find_item_names(run, dataset), requested_pairs(run)
    data = collect_pairs(run, dataset)
    test = collect_pairs(run, run.load(settings.test, "test")) if settings.test else None
    names = read_item_names(run, name_columns, data.items)
    allows = read_item_filter(run, data.items)
    whole = Training(data, _policy(run, data), run.shards)
    learned = capped(data, settings, run.findings)
    # Similar users that come with a selected method cost no more than that method did.
    for of in _published_sides(run, Recipe()):
        check_similarity_work(learned, of, settings.max_work)
    check_rating_work(settings, learned)
    selection = MethodSelection(run, whole, allows)

    training, held, splitter = _sides(run, whole, test)
    selection.choose(training, splitter)
    if held:
        run.do("Test the methods", partial(selection.test, training, held, splitter))
    run.write(tables.RECOMMENDER_EVALUATION, selection.evaluation())
    run.decisions["method"] = str(selection.selected)
    if settings.rating:
        tasks = {tables.TESTING: (training.data, _unseen(held, training.data))} if held else {}
        write_ratings(
            run, tasks | ({} if requested is None else {REQUESTED: (data, requested)}), allows
        )
    training, held = whole, None  # Frees the split.

    allowed = allows(data.items)
    check_allowed_count(run, describe_interactions(run, data, names, allowed))
    write_lists(run, whole, selection.selected, allowed, names)
    for of in _published_sides(run, selection.selected):
        write_similarity(run, SIMILARITY[of], of, learned, names, allowed)


def _sides(
    run: RecommendRun, whole: Training, test: Interactions | None
) -> tuple[Training, Interactions | None, Splitter]:
    """What to train on, what to test on, and how to split the former again."""
    settings = run.settings
    merging = Merging(bool(settings.rating), settings.half_life, keeps_rows=True)
    splitter = Splitter(settings.split_rule, settings.test_share, settings.seed, merging)
    if test:
        describe_test(run, whole.data, test)
    if test or splitter.rule == "none":
        return whole, test, splitter
    split = hold_out(run, whole.data, splitter)
    training = Training(split.kept, whole.policy, whole.shards)
    return training, split.held, replace(splitter, rule=split.rule)


def _unseen(held: Interactions, training: Interactions) -> pl.DataFrame:
    return rated_pairs(held.where(~held.is_in(training)))


def _policy(run: RecommendRun, data: Interactions) -> Policy:
    settings = run.settings
    return Policy(
        similarity_weights=settings.weights_for_similarity,
        scoring_weights=settings.weights_for_scoring,
        liked_from=settle_liked_from(run, data),
        caps=(settings.max_items_per_user, settings.max_users_per_item),
    )


@step("Make the lists")
def write_lists(
    run: RecommendRun, whole: Training, recipe: Recipe, allowed: Array, names: pl.Series | None
) -> None:
    settings, table = run.settings, tables.RECOMMENDATIONS
    if names is not None:
        table = table.with_columns(tables.ITEM_NAME | tables.BECAUSE_NAMES)
    rules = ListRules.of(whole, settings.top, settings.fallback, allowed, settings.repeats)
    pieces = recommendations(whole, recipe, rules, names, settings.max_work)
    counts = np.zeros(2, np.int64)

    def counted_pieces() -> Iterator[pl.DataFrame]:
        for piece in pieces:
            counts[:] += len(piece), int((piece["method"] == POPULAR).sum())
            yield piece

    run.write(table, counted_pieces())
    whole.kept.clear()
    if not counts[0]:
        message = (
            "No user gets a recommendation. Each already has every item that could be offered"
            f"{'' if settings.fallback else ', or the lists need --fallback'}."
        )
        run.findings.append(Finding("no_recommendations", "warning", message))
    if recipe.parts and counts[1]:
        message = (
            f"{counts[1]:,} of the {counted(int(counts[0]), 'recommendation')} are popular items "
            f"that fill lists which {recipe.name} left short."
        )
        run.findings.append(Finding("fallback", "info", message))


def _published_sides(run: RecommendRun, selected: Recipe) -> list[Side]:
    """Similar users cost far more than similar items, so they come only with a reason."""
    has_reason = tables.USER_SIMILARITY.name in run.settings.tables or any(
        part.method == "user" for part in selected.parts
    )
    sides: list[Side] = ["items", "users"] if has_reason else ["items"]
    return [of for of in sides if run.wants(SIMILARITY[of])]
