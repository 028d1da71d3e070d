"""The `similar` job: the nearest neighbours of each item or user."""

from dataclasses import replace
from typing import Any

import polars as pl

from liftmark.config.reading import ReadingSettings
from liftmark.config.similar import NeighborSettings, SimilarSettings
from liftmark.flows.io.warehouse.warehouse import FRAME, frame_dataset
from liftmark.flows.runtime.run import Run
from liftmark.flows.steps.recommend.interactions import capped, collect_pairs, pairs_of_frame
from liftmark.flows.steps.recommend.item_names import find_item_names, read_item_names
from liftmark.flows.steps.recommend.neighbors import (
    SIMILARITY,
    describe_interactions,
    write_similarity,
)
from liftmark.transforms.common.shards import Shards
from liftmark.transforms.recommend.similarity import check_similarity_work, similarity_table
from liftmark.transforms.tables import recommend as tables

_MAIN = {of: replace(table, optional=False) for of, table in SIMILARITY.items()}
TABLES = (*_MAIN.values(), tables.ITEMS, tables.INTERACTION_SUMMARY)


def steps(run: Run[SimilarSettings]) -> None:
    settings = run.settings
    dataset = run.load(settings.sources)
    name_columns = find_item_names(run, dataset)
    data = collect_pairs(run, dataset)
    names = read_item_names(run, name_columns, data.items)
    learned = capped(data, settings, run.findings)
    check_similarity_work(learned, settings.of, settings.max_work)
    describe_interactions(run, data, names)
    write_similarity(run, _MAIN[settings.of], settings.of, learned, names)


def item_similarity(frame: Any, **given: Any) -> pl.DataFrame:
    """The job's main table from a frame, with its reading rules but no run around it."""
    settings = _FrameSettings.parse({"sources": FRAME, **given})
    dataset = frame_dataset(frame, settings)
    shards = Shards(memory=1 << 60)  # The table is to be held in memory, whatever its size.
    data = pairs_of_frame(dataset, settings, shards)
    check_similarity_work(data, "items", settings.max_work)
    weights, parameters = settings.weights_for_similarity, settings.table_parameters
    return pl.concat(similarity_table(data, "items", weights, parameters, shards), rechunk=False)


class _FrameSettings(ReadingSettings, NeighborSettings):
    """Those of `similar` that make sense without a run."""
