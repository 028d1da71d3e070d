"""The steps of `recommend` that only ratings have."""

from dataclasses import replace

import polars as pl

from liftmark.config.recommend import RecommendSettings
from liftmark.flows.io.warehouse.dataset import Dataset
from liftmark.flows.runtime.run import Run, step
from liftmark.transforms.common.errors import InputError, counted
from liftmark.transforms.common.findings import Finding
from liftmark.transforms.parsing.fields import Field
from liftmark.transforms.recommend.interactions import Interactions
from liftmark.transforms.recommend.item_filter import ItemFilter
from liftmark.transforms.recommend.parameters import RATING_NEIGHBORS, Parameters, Side
from liftmark.transforms.recommend.ratings import MEAN, predict_ratings, rating_errors
from liftmark.transforms.recommend.similarity import check_similarity_work
from liftmark.transforms.tables import recommend as tables

REQUESTED = "requested"
LIKED_SHARE = 0.75
ALMOST_NONE = 0.02


def settle_liked_from(run: Run[RecommendSettings], data: Interactions) -> float | None:
    if not run.settings.rating:
        return None
    low, high = _scale(data)
    liked_from = run.settings.liked_from
    if liked_from is None:
        # Rounded, so that 4 of 1 to 5 is never missed by the last bit.
        liked_from = min(round(low + LIKED_SHARE * (high - low), 10), high)
        run.findings.append(_checked_default(data, liked_from))
    elif liked_from > high:
        raise InputError(f"--liked-from is {liked_from:g}, but the highest rating is {high:g}.")
    run.decisions["liked_from"] = liked_from
    return liked_from


def _checked_default(data: Interactions, liked_from: float) -> Finding:
    """One stray value stretches the scale, and takes the default with it."""
    (low, high), total = _scale(data), data.pairs.size
    likes = int((data.pairs.weights() >= liked_from).sum())
    message = (
        f"Ratings run from {low:g} to {high:g}, and from {liked_from:g} count as likes: "
        f"{likes:,} of {total:,}."
    )
    advice = " Correct any stray rating, or say where likes start with --liked-from."
    if likes < ALMOST_NONE * total:
        raise InputError(message + advice)
    if 0 < total - likes < ALMOST_NONE * total:
        return Finding("liked_from", "warning", message + advice)
    return Finding("liked_from", "info", message)


def check_rating_work(settings: RecommendSettings, learned: Interactions) -> None:
    if settings.rating and (settings.predict or settings.test or settings.split_rule != "none"):
        of: Side = "items" if settings.predicts_through == "item" else "users"
        check_similarity_work(learned, of, settings.max_work)


def requested_pairs(run: Run[RecommendSettings]) -> pl.DataFrame | None:
    """The pairs of --predict, under the job's column names or under those of our tables."""
    settings = run.settings
    if not (settings.predict and settings.rating):
        return None
    dataset = run.load(settings.predict, "predict")
    fields = {
        "user_id": Field(_column(dataset, settings.user, "user_id"), "id"),
        "item_id": Field(_column(dataset, settings.item, "item_id"), "id"),
    }
    ids = list(fields)
    if dataset.has(settings.rating):
        fields["rating"] = Field(dataset.find(settings.rating, "--rating"), "number")
    rows = dataset.read(fields, required=ids)
    rating = pl.col("rating").sort().mean() if "rating" in fields else pl.lit(None, pl.Float64)
    return rows.group_by(ids).agg(rating=rating).sort(ids)


def _column(dataset: Dataset, name: str, ours: str) -> str:
    return dataset.find(ours if dataset.has(ours) and not dataset.has(name) else name, "--predict")


def rated_pairs(data: Interactions) -> pl.DataFrame:
    pairs = data.pairs
    return pl.DataFrame(
        {
            "user_id": data.users.gather(pairs.entry_rows()),
            "item_id": data.items.gather(pairs.columns),
            "rating": pairs.weights(),
        }
    )


@step("Predict ratings")
def write_ratings(
    run: Run[RecommendSettings],
    tasks: dict[str, tuple[Interactions, pl.DataFrame]],
    allows: ItemFilter,
) -> None:
    """For each partition, what to learn from and which pairs to predict."""
    settings, method = run.settings, run.settings.predicts_through
    neighbors = settings.rating_neighbors or settings.neighbors or RATING_NEIGHBORS
    parameters = replace(Parameters(**settings.given_parameters()), neighbors=neighbors)
    parts = []
    for partition, (data, asked) in tasks.items():
        pairs = asked.filter(allows(asked["item_id"]))
        if partition == REQUESTED and (count := len(asked) - len(pairs)):
            message = f"Left out {counted(count, 'pair')} of --predict whose item is not allowed."
            run.findings.append(Finding("predict_not_allowed", "warning", message))
        learned = data.capped(settings.max_items_per_user, settings.max_users_per_item)
        if not learned.pairs.size:
            continue
        scale = _scale(data)
        parts.append(
            predict_ratings(learned, pairs, method, parameters, run.shards).with_columns(
                partition=pl.lit(partition),
                prediction=pl.col("prediction").clip(*scale),
                baseline=pl.col("baseline").clip(*scale),
            )
        )
    if parts:
        run.write(tables.RATING_PREDICTIONS, predictions := pl.concat(parts))
        run.write(tables.RATING_EVALUATION, errors := rating_errors(predictions, method))
        _compare_with_baseline(run, errors)


def _compare_with_baseline(run: Run[RecommendSettings], errors: pl.DataFrame) -> None:
    method = run.settings.predicts_through
    for (partition,), rows in errors.group_by("partition", maintain_order=True):
        rmse = dict(rows.select("method", "rmse").iter_rows())
        if round(rmse[method], 3) > round(rmse[MEAN], 3):
            message = (
                f"On the {partition} pairs, ratings from similar {method}s (RMSE "
                f"{rmse[method]:.3f}) miss by more than the {MEAN} baseline ({rmse[MEAN]:.3f}). "
                "A higher --min-support leaves more of them to the baseline."
            )
            run.findings.append(Finding("ratings_below_baseline", "warning", message))


def _scale(data: Interactions) -> tuple[float, float]:
    return float(data.pairs.weights().min()), float(data.pairs.weights().max())
