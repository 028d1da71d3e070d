"""The `recommend` job: choose a method, test it, and make each user's list."""

from functools import partial

from liftmark.config.recommend import RecommendSettings
from liftmark.flows.runtime.run import Run
from liftmark.flows.steps.recommend.holding_out import train_and_test
from liftmark.flows.steps.recommend.interactions import capped, collect_pairs
from liftmark.flows.steps.recommend.item_lists import check_allowed_count, read_item_filter
from liftmark.flows.steps.recommend.item_names import find_item_names, read_item_names
from liftmark.flows.steps.recommend.lists import write_lists
from liftmark.flows.steps.recommend.method_choice import MethodSelection
from liftmark.flows.steps.recommend.neighbors import (
    SIMILARITY,
    describe_interactions,
    write_similarity,
)
from liftmark.flows.steps.recommend.ratings import (
    check_rating_work,
    requested_pairs,
    settle_liked_from,
    write_ratings,
)
from liftmark.transforms.recommend.parameters import Side
from liftmark.transforms.recommend.recipes import Recipe
from liftmark.transforms.recommend.similarity import check_similarity_work
from liftmark.transforms.recommend.training import Policy, Training
from liftmark.transforms.tables import recommend as tables

TABLES = tables.TABLES


def steps(run: Run[RecommendSettings]) -> None:
    settings = run.settings
    dataset = run.load(settings.sources)
    name_columns, requested = find_item_names(run, dataset), requested_pairs(run)
    data = collect_pairs(run, dataset)
    test = collect_pairs(run, run.load(settings.test, "test")) if settings.test else None
    names = read_item_names(run, name_columns, data.items)
    allows = read_item_filter(run, data.items)

    weights = settings.weights_for_similarity, settings.weights_for_scoring
    whole = Training(
        data, Policy(*weights, settle_liked_from(run, data), settings.caps), run.shards
    )
    learned = capped(data, settings, run.findings)
    # Similar users that come with a selected method cost no more than that method did.
    for of in _published_sides(run, Recipe()):
        check_similarity_work(learned, of, settings.max_work)
    check_rating_work(settings, learned)
    selection = MethodSelection(run, whole, allows)

    training, test, splitter = train_and_test(run, whole, test)
    selection.choose(training, splitter)
    if test:
        run.do("Test the methods", partial(selection.test, training, test, splitter))
    run.write(tables.RECOMMENDER_EVALUATION, selection.evaluation())
    run.decisions["method"] = str(selection.selected)
    if settings.rating:
        write_ratings(run, training.data, test, data, requested, allows)
    training, test = whole, None  # Frees the split.

    allowed = allows(data.items)
    check_allowed_count(run, describe_interactions(run, data, names, allowed))
    write_lists(run, whole, selection.selected, allowed, names)
    for of in _published_sides(run, selection.selected):
        write_similarity(run, SIMILARITY[of], of, learned, names, allowed)


def _published_sides(run: Run[RecommendSettings], selected: Recipe) -> list[Side]:
    """Similar users cost far more than similar items, so they come only with a reason."""
    has_reason = tables.USER_SIMILARITY.name in run.settings.tables or any(
        component.method == "user" for component in selected.components
    )
    sides: list[Side] = ["items", "users"] if has_reason else ["items"]
    return [of for of in sides if run.wants(SIMILARITY[of])]
