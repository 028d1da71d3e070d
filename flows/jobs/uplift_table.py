"""The Qini curves of a frame, with the reading rules of a job but no run around it."""

from typing import Any

import polars as pl

from liftmark.config.evaluate import EvaluateSettings
from liftmark.flows.io.warehouse.warehouse import FRAME, frame_dataset
from liftmark.flows.steps.churn.labelled import read_labels
from liftmark.flows.steps.churn.model_columns import ModelColumns, ScoreReader
from liftmark.flows.steps.churn.score_rows import other_fields
from liftmark.transforms.common.shards import Shards
from liftmark.transforms.evaluation.campaign import untreated_group
from liftmark.transforms.evaluation.rows import MOST_BLOCK_ROWS, categories
from liftmark.transforms.evaluation.uplift import qini_curves
from liftmark.transforms.parsing.fields import Field
from liftmark.transforms.tables.monitoring import UPLIFT


def uplift_table(frame: Any, treatment: str, **given: Any) -> pl.DataFrame:
    settings = EvaluateSettings.parse({"sources": FRAME, "treatment": treatment, **given})
    dataset = frame_dataset(frame, settings)
    labels = read_labels(dataset, settings)
    columns = ModelColumns(dataset, settings, labels).scores()
    fields = other_fields(settings, dataset)
    fields["label"] = Field(dataset.find(settings.label, "--label"), "category")
    required = [name for name in ("label", "treatment", "weight") if name in fields]
    reader = ScoreReader(columns)
    batches = [
        batch.with_columns(
            reader.scores(batch), is_positive=labels.is_positive(batch["label"])
        ).drop_nulls("is_positive")
        for batch in dataset.batches(fields | reader.fields, MOST_BLOCK_ROWS // 2, required)
    ]
    groups, models = categories(batches[0].schema["treatment"]), [one.model for one in columns]
    untreated = untreated_group(groups, settings.untreated, treatment)
    treated = (group for group in groups if group != untreated)
    curves = (c for one in treated for c in qini_curves(Shards(), batches, models, one, untreated))
    return pl.concat(curves).select(*UPLIFT.columns, "qini")
