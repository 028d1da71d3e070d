"""Reading a customer table, in which a row with a blank label is a current customer."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import polars as pl

from liftmark.flows.io.warehouse.dataset import MOST_CATEGORIES, Dataset
from liftmark.flows.runtime.run import Run
from liftmark.flows.steps.churn.labelled import until_as_of
from liftmark.transforms.common.errors import InputError, counted, listing
from liftmark.transforms.common.findings import Finding
from liftmark.transforms.common.text import canonical_spellings
from liftmark.transforms.common.time import TIME, Timeline
from liftmark.transforms.evaluation.labels import Labels
from liftmark.transforms.models.features import Reading
from liftmark.transforms.parsing.fields import Field
from liftmark.transforms.parsing.id_columns import find_id

BATCH_CELLS = 1 << 22
ROWS_TO_FIND_ID = 100_000
LONGEST_ID = 128
MOST_TIMES = 1 << 22


@dataclass(frozen=True)
class Customers:
    run: Run[Any]
    datasets: Sequence[Dataset]
    """The sources, and then any separate testing rows."""
    fields: Mapping[str, Field]
    """Those of label, partition, weight, id, time and the segments that there are."""
    labels: Labels | None
    needed: tuple[str, ...] = ("partition", "weight")
    """What a labelled row is left out for lacking."""
    unclassed: Counter[str] = field(default_factory=Counter)
    timeline: Timeline | None = None
    unfinished_from: datetime | None = None
    """From this time on, no label is an outcome."""
    last_finished: datetime | None = None
    """The latest time whose horizon has passed by --as-of. No later label is known yet."""

    @property
    def is_dated(self) -> bool:
        return bool(self.timeline and not self.timeline.is_counter)

    @property
    def row_count(self) -> int:
        return sum(dataset.row_count for dataset in self.datasets)

    def batches(
        self, extra: Mapping[str, Field], rows: int = 0, required: Collection[str] = ()
    ) -> Iterator[pl.DataFrame]:
        """Rows with `is_positive`, which is null for a current customer."""
        fields, rows_before = {**self.fields, **extra}, 0
        rows = rows or max(1000, BATCH_CELLS // max(16, len(fields)))
        self.unclassed.clear()
        for dataset in self.datasets:
            batches = dataset.batches(fields, rows, required)
            for read in until_as_of(self.run, dataset, fields, batches):
                batch = self._classed(self._in_one_spelling(read), dataset)
                if batch.height:
                    yield batch.with_columns(pl.col.row_number + rows_before)
            rows_before += dataset.row_count

    def outcomes(self) -> pl.DataFrame:
        """In order, each `time` with its labelled `rows` and `positives`. Of a sample, if huge."""
        every = 1 + self.row_count // MOST_TIMES
        rows = [pl.DataFrame(schema={"time": TIME, "is_positive": pl.Boolean})]
        rows += (b.select("time", "is_positive").drop_nulls()[::every] for b in self.batches({}))
        counts = (
            pl.concat(rows).group_by("time").agg(rows=pl.len(), positives=pl.sum("is_positive"))
        )
        return counts.sort("time")

    def findings(self) -> Iterator[Finding]:
        """What the last reading of all batches left out, beyond rows with blanks."""
        if self.unclassed:
            message = (
                f"Left out {counted(self.unclassed.total(), 'row')} with a label that is neither "
                f"positive nor negative: {listing(sorted(self.unclassed))}."
            )
            yield Finding("rows_left_out", "warning", message)

    def _classed(self, batch: pl.DataFrame, dataset: Dataset) -> pl.DataFrame:
        if self.labels is None:
            return batch.with_columns(is_positive=pl.lit(None, pl.Boolean))
        batch = batch.with_columns(is_positive=self.labels.is_positive(batch["label"]))
        if self.last_finished:
            is_known = (pl.col.time <= self.last_finished).fill_null(True)
            batch = batch.with_columns(pl.when(is_known).then(pl.col("label", "is_positive")))
        if self.unfinished_from:
            is_late = (pl.col.time >= self.unfinished_from).fill_null(False)
            has_left = (is_late & pl.col.is_positive).fill_null(False)
            dataset.leave_out(batch.filter(has_left)["row_number"])
            is_known = ~is_late | pl.col.is_positive.is_null()
            batch = batch.filter(~has_left).with_columns(
                pl.when(is_known).then(pl.col("label", "is_positive"))
            )
        for name in ("is_positive", *(name for name in self.needed if name in batch)):
            if (
                batch[name].has_nulls()
                and (lacks := batch["label"].is_not_null() & batch[name].is_null()).any()
            ):
                column = self.fields[name].column if name in self.fields else None
                dataset.account.leave_out(batch["row_number"].filter(lacks), column)
                if column is None:
                    self.unclassed.update(dict(batch["label"].filter(lacks).value_counts().rows()))
                batch = batch.filter(~lacks)
        return batch

    def _in_one_spelling(self, batch: pl.DataFrame) -> pl.DataFrame:
        for name, one in self.fields.items():
            if one.kind == "category" and len(self.datasets) > 1:
                spellings = shared_spellings(self.datasets, one.column)
                shared = pl.Enum(sorted(set(spellings.values())))
                respelled = batch[name].cast(pl.String).replace(spellings).cast(shared)
                batch = batch.with_columns(respelled)
        return batch


def shared_spellings(datasets: Sequence[Dataset], column: str) -> dict[str, str]:
    """One spelling for each category of a column, over all the datasets."""
    found = (name for one in datasets for name in one.categories(column, MOST_CATEGORIES, ""))
    return canonical_spellings(Counter(found))


def feature_fields(readings: Sequence[Reading]) -> dict[str, Field]:
    return {f"feature_{place}": one.field for place, one in enumerate(readings)}


def feature_columns(readings: Sequence[Reading], rows: pl.DataFrame) -> list[pl.Series]:
    """The features' values in rows that were read with `feature_fields`."""
    return [one.column(rows[f"feature_{n}"], rows) for n, one in enumerate(readings)]


def text_field(dataset: Dataset, column: str) -> Field:
    """A column as it is written. Whole numbers that went through floats lose their .0."""
    return Field(column, "id" if dataset.native_kind(column) == "number" else "text")


def id_candidates(dataset: Dataset, names: Iterable[str]) -> dict[str, Field]:
    """Those of the columns that every file has and that can be read as text."""
    candidates = {}
    for place, name in enumerate(names):
        with suppress(InputError):
            column = dataset.find(name, "--id")
            if dataset.text_widths([column])[0] <= LONGEST_ID:
                candidates[f"text_{place}"] = text_field(dataset, column)
    return candidates


def detect_id(run: Run[Any], first: Mapping[str, pl.Series], without: str) -> str | None:
    """Find the id in the `first_rows` of `id_candidates`. `without` is what its lack means."""
    found = find_id(first)
    message = (
        f"'{found}' is taken as the customer's id. Name another with --id."
        if found
        else f"No id column was found, so {without}. Name one with --id."
    )
    run.findings.append(Finding("id", "info", message))
    return found


def first_rows(
    batches: Iterable[pl.DataFrame], columns: Mapping[str, Field]
) -> dict[str, pl.Series]:
    """Enough of each of these columns to find the id by."""
    first: list[pl.DataFrame] = []
    for batch in batches:
        first.append(batch.select(list(columns)))
        if sum(map(len, first)) >= ROWS_TO_FIND_ID:
            break
    if not first or not columns:
        return {}
    rows = pl.concat(first).head(ROWS_TO_FIND_ID)
    return {one.column: rows[name] for name, one in columns.items()}
