"""The `similar` job: the nearest neighbours of each item or user."""

from dataclasses import replace
from typing import Any

import polars as pl

from liftmark.config.reading import ReadingSettings
from liftmark.config.similar import NeighborSettings, SimilarSettings
from liftmark.flows.io.warehouse.dataset import Dataset
from liftmark.flows.io.warehouse.warehouse import FRAME, frame_dataset
from liftmark.flows.runtime.run import Run
from liftmark.flows.steps.recommend.interactions import (
    capped,
    interaction_fields,
    read_interactions,
)
from liftmark.flows.steps.recommend.item_names import find_item_names, read_item_names
from liftmark.flows.steps.recommend.neighbors import (
    SIMILARITY,
    describe_interactions,
    similarities,
    write_similarity,
)
from liftmark.transforms.common.findings import Finding
from liftmark.transforms.common.shards import Shards
from liftmark.transforms.recommend.interactions import Interactions
from liftmark.transforms.recommend.similarity import (
    check_similarity_work,
)
from liftmark.transforms.tables import recommend as tables

_MAIN = {of: replace(table, optional=False) for of, table in SIMILARITY.items()}
TABLES = (*_MAIN.values(), tables.ITEMS, tables.INTERACTION_SUMMARY)


def steps(run: Run[SimilarSettings]) -> None:
    settings = run.settings
    dataset = run.load(settings.sources)
    name_columns = find_item_names(run, dataset)
    data = run.do("Collect the pairs", lambda: _read(dataset, settings, run.shards, run.findings))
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
    data = capped(_read(dataset, settings, shards, []), settings, [])
    check_similarity_work(data, "items", settings.max_work)
    return pl.concat(similarities(data, "items", settings, None, shards), rechunk=False)


class _FrameSettings(ReadingSettings, NeighborSettings):
    """Those of `similar` that make sense without a run."""


def _read(
    dataset: Dataset, settings: NeighborSettings, shards: Shards, findings: list[Finding]
) -> Interactions:
    fields = interaction_fields(dataset, settings)
    counts_rows = settings.weights_for_similarity != "binary"
    data = read_interactions(dataset, fields, settings, shards, findings, counts_rows=counts_rows)
    return replace(data, times=None)
