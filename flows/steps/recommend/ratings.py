"""The steps of `recommend` that only ratings have."""

from dataclasses import replace

import polars as pl

from liftmark.config.recommend import RecommendSettings
from liftmark.flows.io.warehouse.dataset import Dataset
from liftmark.flows.runtime.run import Run, step
from liftmark.transforms.common.errors import InputError, counted
from liftmark.transforms.common.findings import Finding
from liftmark.transforms.common.partitions import TESTING
from liftmark.transforms.parsing.fields import Field
from liftmark.transforms.recommend.interactions import Interactions
from liftmark.transforms.recommend.items import ItemFilter
from liftmark.transforms.recommend.parameters import RATING_NEIGHBORS, Parameters, Side
from liftmark.transforms.recommend.ratings import (
    default_liked_from,
    predict_ratings,
    rating_errors,
    worse_than_baseline,
)
from liftmark.transforms.recommend.similarity import check_similarity_work
from liftmark.transforms.tables import recommend as tables

REQUESTED = "requested"


def settle_liked_from(run: Run[RecommendSettings], data: Interactions) -> float | None:
    if not run.settings.rating:
        return None
    liked_from, high = run.settings.liked_from, data.scale[1]
    if liked_from is None:
        liked_from, finding = default_liked_from(data)
        run.findings.append(finding)
    elif liked_from > high:
        raise InputError(f"--liked-from is {liked_from:g}, but the highest rating is {high:g}.")
    run.decisions["liked_from"] = liked_from
    return liked_from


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


@step("Predict ratings")
def write_ratings(
    run: Run[RecommendSettings],
    train: Interactions,
    test: Interactions | None,
    whole: Interactions,
    requested: pl.DataFrame | None,
    allows: ItemFilter,
) -> None:
    """The testing pairs are predicted from `train`, and the requested ones from the `whole`."""
    tasks = {TESTING: (train, test.where(~test.is_in(train)).rating_table())} if test else {}
    if requested is not None:
        tasks[REQUESTED] = whole, requested
    settings, method = run.settings, run.settings.predicts_through
    neighbors = settings.rating_neighbors or settings.neighbors or RATING_NEIGHBORS
    parameters = replace(Parameters(**settings.given_parameters()), neighbors=neighbors)
    frames = []
    for partition, (data, asked) in tasks.items():
        pairs = asked.filter(allows(asked["item_id"]))
        if partition == REQUESTED and (count := len(asked) - len(pairs)):
            message = f"Left out {counted(count, 'pair')} of --predict whose item is not allowed."
            run.findings.append(Finding("predict_not_allowed", "warning", message))
        if (learned := data.capped(*settings.caps)).pairs.size:
            rows = predict_ratings(learned, pairs, data.scale, method, parameters, run.shards)
            frames.append(rows.with_columns(partition=pl.lit(partition)))
    if frames:
        run.write(tables.RATING_PREDICTIONS, predictions := pl.concat(frames))
        run.write(tables.RATING_EVALUATION, errors := rating_errors(predictions, method))
        run.findings.extend(worse_than_baseline(errors, method))
