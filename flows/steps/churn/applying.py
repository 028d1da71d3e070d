"""Applying saved models to every row: scores for the review, and the call list."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from liftmark.flows.runtime.run import Run
from liftmark.flows.steps.churn.call_list import CallList
from liftmark.flows.steps.churn.calling import Calling, pricing_of, write_earnings
from liftmark.flows.steps.churn.customers import (
    Customers,
    feature_columns,
    feature_fields,
    text_field,
)
from liftmark.transforms.common.errors import counted
from liftmark.transforms.common.findings import Finding
from liftmark.transforms.common.text import folded
from liftmark.transforms.evaluation.rows import Scored, store_scores
from liftmark.transforms.models.drift import Drift
from liftmark.transforms.models.features import encode_all
from liftmark.transforms.models.reasons import find_reasons, in_words
from liftmark.transforms.models.saved import SavedModels
from liftmark.transforms.parsing.fields import Field
from liftmark.transforms.tables.declaration import Table
from liftmark.transforms.tables.models import (
    CARRIED,
    EARNINGS,
    FEATURE_DRIFT,
    predictions_with,
)

SLICE_ROWS = 1 << 15
REVIEWED = pl.selectors.matches(
    r"^(row_number|id|time|label|is_positive|partition|weight|value|segment_\d+)$"
)
LISTED = pl.selectors.matches(r"^(row_number|id|time|label|value|carried_\d+)$")


@dataclass
class Scoring:
    run: Run[Any]
    saved: SavedModels
    customers: Customers
    lists_labelled: bool = False
    """Whether the call list takes all rows, as it does when none is a current customer."""
    refuses_unknown: bool = False
    """Whether to stop if the rows lack much of an important feature."""
    reviewed: SavedModels | None = None
    """The models to review, if they are not the saved ones."""

    def __post_init__(self) -> None:
        dataset = self.customers.datasets[0]
        carried = dict.fromkeys(dataset.find(name, "--carry") for name in self.run.settings.carry)
        self._carried = {
            f"carried_{n}": text_field(dataset, name) for n, name in enumerate(carried)
        }
        pricing = pricing_of(self.run.settings, self.saved.pricing)
        self.calling = Calling(self.run, self.customers, pricing, self.saved.chosen.threshold)
        self.drift = Drift(self.saved.features, self.saved.profiles)
        self.score_counts = np.zeros(len(self.saved.chosen.score_profile.shares), np.int64)

    @property
    def fields(self) -> dict[str, Field]:
        """What batches must hold, beside the customers' own fields."""
        return feature_fields(self.saved.features) | self._carried | self.calling.fields

    def apply(self, batches: Iterable[pl.DataFrame], has_labels: bool = True) -> Scored | None:
        """Write the call list, and give the labelled rows' scores."""

        def score_rows() -> Scored | None:
            labelled = self._labelled(batches, call_list)
            if has_labels:
                order = self.run.settings.date_order
                return store_scores(self.run.shards, labelled, self.saved.names, order)
            for _ in labelled:
                pass
            return None

        call_list = CallList(self.run.warehouse.database, self.run.settings.budget)
        scored = self.run.do("Score every row", score_rows)
        if self.refuses_unknown:
            self.drift.refuse_unknown(self.saved.chosen.importance)
        self.run.do("Rank the call list", lambda: self._write(call_list))
        self.run.findings.extend(self.customers.findings())
        if scored and self.calling.pricing.value and self.run.wants(EARNINGS):
            write_earnings(self.run, self.calling, scored, self.saved.selected)
        return scored

    def _labelled(
        self, batches: Iterable[pl.DataFrame], call_list: CallList
    ) -> Iterator[pl.DataFrame]:
        for read in batches:
            batch = self._wanted(read, call_list)
            listed = batch if self.lists_labelled else batch.filter(pl.col.is_positive.is_null())
            if listed.height:
                pieces = self._in_slices(self._for_list, listed)
                profile = self.saved.chosen.score_profile
                self.score_counts += profile.count(pieces["score"].to_numpy())
                call_list.add(pieces)
            if (
                labelled := batch.drop_nulls(["is_positive", *{"partition"} & {*batch.columns}])
            ).height:
                yield self._in_slices(self._for_review, labelled)
            if batch.height:
                done = batch["row_number"][-1]
                self.run.tracker.progress("Scoring", done, self.customers.row_count)

    def _in_slices(
        self, work: Callable[[pl.DataFrame], pl.DataFrame], rows: pl.DataFrame
    ) -> pl.DataFrame:
        return pl.concat(self.run.shards.map_here(work, list(rows.iter_slices(SLICE_ROWS))))

    def _wanted(self, batch: pl.DataFrame, call_list: CallList) -> pl.DataFrame:
        """Drop the rows that fail --where. They, and those of customers who left, bar the list."""
        is_unwanted = pl.col.is_unwanted if "is_unwanted" in batch else pl.lit(False)
        if "id" in batch:
            has_left = pl.col.is_positive & (not self.lists_labelled)
            call_list.bar(batch.select(pl.exclude("^feature_.*$")).filter(is_unwanted | has_left))
        return batch.filter(~is_unwanted)

    def _for_review(self, rows: pl.DataFrame) -> pl.DataFrame:
        models = self.reviewed or self.saved
        values = encode_all(models.features, feature_columns(models.features, rows))
        scores = {f"score_{n}": one.score(values) for n, one in enumerate(models.models)}
        kept = REVIEWED if self.customers.is_dated else REVIEWED - pl.selectors.matches("^time$")
        return rows.select(kept).with_columns(**scores)

    def _for_list(self, rows: pl.DataFrame) -> pl.DataFrame:
        columns = feature_columns(self.saved.features, rows)
        values = encode_all(self.saved.features, columns)
        self.drift.add(values, columns)
        chosen = self.saved.chosen
        texts = {name: pl.col(name) if name in rows else pl.lit(None) for name in ("id", "label")}
        listed = self.calling.marked(
            rows.select(LISTED).with_columns(
                score=chosen.score(values), **{n: one.cast(pl.String) for n, one in texts.items()}
            )
        )
        is_above = listed["above_threshold"].to_numpy()
        return listed.hstack(find_reasons(chosen.model.explain(values), values, is_above))

    def _write(self, call_list: CallList) -> None:
        value, control = self.calling.pricing.value, self.run.settings.control
        table = predictions_with(value=bool(value), control=bool(control))
        names = _published_names(table, self._carried)
        pieces = (
            in_words(self.calling.counted(rows), self.saved.features)
            .with_columns(model=pl.lit(self.saved.selected))
            .select(*table.columns, *names)
            .rename(names)
            for rows in call_list.ranked()
        )
        self.run.write(table.with_columns(dict.fromkeys(names.values(), CARRIED)), pieces)
        if call_list.rows_added:
            self.run.write(FEATURE_DRIFT, self.drift.table())
            self.run.findings.extend(self._list_findings(call_list))
            psi = self.saved.chosen.score_profile.psi(self.score_counts)
            self.run.findings.extend([*self.calling.summarise(psi), *self.drift.unseen_findings()])
            # Totals and tenures grow by themselves, and models that were just fitted are no remedy.
            if not (self.reviewed and self.run.settings.horizon):
                self.run.findings.extend(self.drift.shift_findings())

    def _list_findings(self, call_list: CallList) -> Iterator[Finding]:
        listed, threshold = counted(call_list.customers, "customer"), self.saved.chosen.threshold
        if threshold is None and not self.calling.pricing.value:
            message = (
                f"By the rule {self.saved.threshold_rule}, no threshold does better than calling "
                f"nobody, so none of the {listed} is above it."
            )
            yield Finding("call_list", "warning", message)
        time, where = self.customers.fields.get("time"), getattr(self.run.settings, "where", ())
        bars = "has the positive label" + " or fails --where" * bool(where)
        yield from call_list.findings(time.column if time else None, bars)


def _published_names(table: Table, carried: Mapping[str, Field]) -> dict[str, str]:
    """A carried column keeps its name, unless the table has that already: BI tools ignore case."""
    taken, names = {*table.columns, "run_id", *carried}, {}
    for ours, one in carried.items():
        names[ours] = one.column
        while folded(names[ours]) in taken:
            names[ours] = f"source_{names[ours]}"
        taken.add(folded(names[ours]))
    return names
