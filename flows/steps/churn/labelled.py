"""Reading labelled rows: the label, the partition, the weight and the segments."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import polars as pl

from liftmark.config.review import LabelSettings, ReviewSettings
from liftmark.flows.io.warehouse.dataset import Dataset
from liftmark.flows.runtime.run import Run
from liftmark.transforms.common.errors import InputError, counted, listing
from liftmark.transforms.common.findings import Finding
from liftmark.transforms.common.partitions import ONLY_PARTITION
from liftmark.transforms.common.text import canonical_spellings
from liftmark.transforms.common.time import spelled_time
from liftmark.transforms.evaluation.labels import (
    Labels,
    are_conventional,
    blank_labels,
    settle_labels,
)
from liftmark.transforms.evaluation.rows import MOST_PARTITIONS, MOST_SEGMENTS
from liftmark.transforms.parsing.fields import Field
from liftmark.transforms.parsing.ordering import name_order

MOST_LABELS = 100


def label_values(dataset: Dataset, column: str, option: str, classes: Sequence[str]) -> list[str]:
    """The values of a column of labels. Words such as NA become blank, unless among `classes`."""
    found = dataset.categories(column, MOST_LABELS, option)
    dataset.blank_out(column, blank_labels(found, classes))
    return dataset.categories(column, MOST_LABELS, option)


def read_labels(dataset: Dataset, settings: LabelSettings, *others: Dataset) -> Labels:
    """Settle which of the label's values, here and in the others, are positive and negative."""
    column = dataset.find(settings.label, "--label")
    positive = settings.positive and dataset.value_label(column, settings.positive)
    negative = [dataset.value_label(column, value) for value in settings.negative]
    named = [positive, *negative] if positive else negative
    values = label_values(dataset, column, "--label", named)
    for other in others:
        values += label_values(other, column, "--label", [*named, *values])
    found = sorted(set(canonical_spellings(Counter(values)).values()))
    coded = [dataset.value_label(column, code) for code in ("1", "0")]
    if not named and set(found) == set(coded) and not are_conventional(found):
        positive = coded[0]
    return settle_labels(found, positive, negative, column)


def partition_field(dataset: Dataset, settings: LabelSettings) -> Field | None:
    if not (settings.partition or dataset.has("partition")):
        return None
    column = dataset.find(settings.partition or "partition", "--partition")
    dataset.categories(column, MOST_PARTITIONS, "--partition")
    return Field(column, "category")


def label_fields(dataset: Dataset, settings: LabelSettings) -> dict[str, Field]:
    """The label and, if there is one, the partition."""
    fields = {"label": Field(dataset.find(settings.label, "--label"), "category")}
    if partition := partition_field(dataset, settings):
        fields["partition"] = partition
    return fields


def review_fields(dataset: Dataset, settings: ReviewSettings) -> dict[str, Field]:
    """The weight and the segments."""
    fields = {}
    if settings.weight:
        fields["weight"] = Field(dataset.find(settings.weight, "--weight"), "weight")
    for index, segment in enumerate(settings.segment):
        column = dataset.find(segment, "--segment")
        dataset.categories(column, MOST_SEGMENTS, "--segment")
        fields[f"segment_{index}"] = Field(column, "category")
    return fields


def with_classes(batch: pl.DataFrame, labels: Labels) -> pl.DataFrame:
    """Add `is_positive`, and the one partition of data that has none."""
    if "partition" not in batch:
        batch = batch.with_columns(partition=pl.lit(ONLY_PARTITION, pl.Enum([ONLY_PARTITION])))
    return batch.with_columns(is_positive=labels.is_positive(batch["label"]))


def until_as_of(
    run: Run[Any], dataset: Dataset, fields: Mapping[str, Field], batches: Iterable[pl.DataFrame]
) -> Iterator[pl.DataFrame]:
    """Leave out the partitions that are dates after --as-of."""
    later = []
    if (as_of := run.settings.as_of) and "partition" in fields:
        names = dataset.categories(fields["partition"].column, MOST_PARTITIONS, "--partition")
        order = name_order(names, run.settings.date_order).settled(needs_dates=True)
        later = [name for name in order.periods if order.starts.get(name, as_of) > as_of]
        if later and len(later) == len(names):
            raise InputError(
                f"Every row is after --as-of {spelled_time(as_of)}: "
                f"the first partition is '{later[0]}'."
            )
    ignored = 0
    for batch in batches:
        if later:
            is_later = batch["partition"].is_in(later).fill_null(False)
            dataset.leave_out(batch["row_number"].filter(is_later))
            ignored, batch = ignored + int(is_later.sum()), batch.filter(~is_later)
        yield batch
    if ignored:
        message = (
            f"Ignored {counted(ignored, 'row')} of {listing(later)}, "
            f"after --as-of {spelled_time(as_of)}."
        )
        if (finding := Finding("after_as_of", "info", message)) not in run.findings:
            run.findings.append(finding)


def labelled_batches(
    run: Run[Any],
    dataset: Dataset,
    labels: Labels,
    fields: Mapping[str, Field],
    rows: int,
    with_labels: Callable[[pl.DataFrame], pl.DataFrame] | None = None,
) -> Iterator[pl.DataFrame]:
    """The rows that have a class, a partition and a weight. The rest are counted and reported.

    A row with a time may still be waiting for its class. `with_labels` joins those from elsewhere.
    """
    needed = ("time" if "time" in fields else "label", "partition", "weight")
    neither: dict[str, int] = {}
    batches = dataset.batches(fields, rows, [n for n in needed if n in fields], last_pass=True)
    for read in until_as_of(
        run, dataset, fields, map(with_labels, batches) if with_labels else batches
    ):
        batch = with_classes(read, labels)
        if batch["is_positive"].null_count() > batch["label"].null_count():
            is_neither = pl.col.is_positive.is_null() & pl.col.label.is_not_null()
            left_out = batch.filter(is_neither)
            dataset.leave_out(left_out["row_number"])
            for value, count in left_out["label"].value_counts().rows():
                neither[value] = neither.get(value, 0) + count
            batch = batch.filter(~is_neither)
        yield batch
    if neither:
        message = (
            f"Left out {counted(sum(neither.values()), 'row')} with a label that is neither "
            f"positive nor negative: {listing(sorted(neither))}."
        )
        run.findings.append(Finding("rows_left_out", "warning", message))
