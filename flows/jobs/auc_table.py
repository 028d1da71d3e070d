"""AUC and Gini of a frame, with the reading rules of a job but no run around it."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from math import isfinite
from typing import Any

import numpy as np
import polars as pl

from liftmark.config.evaluate import EvaluateSettings
from liftmark.flows.io.warehouse.dataset import Dataset
from liftmark.flows.io.warehouse.warehouse import FRAME, frame_dataset
from liftmark.flows.steps.churn.labelled import partition_field, read_labels
from liftmark.flows.steps.churn.model_columns import ModelColumns, ScoreColumn
from liftmark.transforms.common.kernels import Array
from liftmark.transforms.common.partitions import ONLY_PARTITION
from liftmark.transforms.common.shards import Shards
from liftmark.transforms.evaluation.auc import auc_by_group
from liftmark.transforms.evaluation.rows import categories, flags
from liftmark.transforms.parsing.fields import Field
from liftmark.transforms.parsing.ordering import name_order

SETTINGS = {"label", "score", "score_type", "partition", "positive", "negative", "reverse"}
COLUMNS = [
    "model",
    "partition",
    "row_count",
    "positives",
    "negatives",
    "auc",
    "gini",
    "accuracy_band",
    "note",
]


def auc_table(frame: Any, **given: Any) -> pl.DataFrame:
    settings = EvaluateSettings.parse({"sources": FRAME, **given})
    settings.check_complete()
    dataset = frame_dataset(frame, settings)
    label = dataset.find(settings.label, "--label")
    with ThreadPoolExecutor(1) as beside:
        partitioned = beside.submit(_partitions, dataset, settings)
        labels = read_labels(dataset, settings)
        is_positive = labels.is_positive(dataset.categorised(label))
        classes = flags(is_positive.fill_null(False))
        columns = ModelColumns(dataset, settings, labels).scores()
        scores = [_as_written(dataset, column) or _read(dataset, column) for column in columns]
        partitions, groups = partitioned.result()

    # Rows with no class or no partition go to a last group, which is dropped.
    if is_positive.has_nulls():
        groups = np.where(flags(is_positive.is_null()), len(partitions), groups)
    names = pl.DataFrame(
        [(column.model, partition) for column in columns for partition in [*partitions, None]],
        schema={"model": pl.String, "partition": pl.String},
        orient="row",
    )
    table = names.hstack(auc_by_group(Shards(), scores, classes, groups, len(partitions) + 1))
    has_rows = pl.col.row_count.sum().over("partition") > 0
    in_order = pl.col.partition.cast(pl.Enum(name_order(partitions).names))
    table = table.filter(pl.col.partition.is_not_null() & has_rows)
    return table.sort(pl.col.model.cast(pl.Enum([column.model for column in columns])), in_order)


def _partitions(dataset: Dataset, settings: EvaluateSettings) -> tuple[list[str], Array]:
    if (field := partition_field(dataset, settings)) is None:
        return [ONLY_PARTITION], np.zeros(dataset.row_count, np.uint8)
    values = dataset.categorised(field.column)
    names = categories(values.dtype)
    return names, values.to_physical().fill_null(len(names)).to_numpy()


def _as_written(dataset: Dataset, column: ScoreColumn) -> list[Array]:
    """Finite floats need no reading: Float32 values rank just as their decimals do."""
    (source,) = dataset.sources
    if column.explanation or not isinstance(source.rows, pl.DataFrame):
        return []
    values = source.rows.to_series(source.position(column.model))
    if values.dtype not in (pl.Float32, pl.Float64):
        return []
    is_finite = isfinite(values.sum()) or not values.is_infinite().any()
    return [chunk.to_numpy() for chunk in values.get_chunks()] if is_finite else []


def _read(dataset: Dataset, column: ScoreColumn) -> Iterator[Array]:
    fields: dict[str, Field] = {f"input_{n}": field for n, field in enumerate(column.fields)}
    for batch in dataset.batches(fields):
        yield column.to_score(batch.drop("row_number").get_columns()).to_numpy()
