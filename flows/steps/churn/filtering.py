"""Applying `--where` to the rows being scored."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import polars as pl

from liftmark.flows.io.warehouse.account import RowSet
from liftmark.flows.runtime.run import Run
from liftmark.flows.steps.churn.customers import Customers
from liftmark.flows.steps.churn.labelled import with_classes
from liftmark.transforms.common.findings import Finding
from liftmark.transforms.models.conditions import Condition
from liftmark.transforms.models.features import Reading
from liftmark.transforms.parsing.fields import Field

MOST_SEEN = 1000


class Filtered:
    """Marks the rows that fail a condition. They stay, since one may be its customer's latest."""

    def __init__(
        self,
        run: Run[Any],
        customers: Customers,
        conditions: Sequence[Condition],
        features: Sequence[Reading],
    ) -> None:
        self.customers, self.conditions, self.left_out = customers, conditions, 0
        self._run, self._dataset = run, customers.datasets[0]
        self._findings: list[Finding] = []
        self._unwanted, self._too_late = (RowSet(customers.row_count) for _ in range(2))
        trained = {self._dataset.find(one.name, "the models"): one.convention for one in features}
        time = customers.fields.get("time")
        for condition in conditions:
            column = self._dataset.find(condition.column, "--where")
            field = Field(column, condition.kind, convention=trained.get(column))
            values = (self._among if field.kind == "text" else self._ordered)(condition, field)
            for rows in run.warehouse.database.batches("where", sign=condition.sign, values=values):
                self._unwanted.add(rows["row_number"].to_numpy())
                if time and time.column == column:
                    self._too_late.add(rows["row_number"].to_numpy())

    def batches(self, extra: Mapping[str, Field]) -> Iterator[pl.DataFrame]:
        """Rows with `is_unwanted`. A condition on the time drops rows: it says when "now" is."""
        labels, self.left_out = self.customers.labels, 0
        for read in self.customers.batches(extra):
            numbers = read["row_number"].to_numpy()
            is_unwanted = self._unwanted.holds(numbers)
            self._dataset.leave_out(read["row_number"].filter(is_unwanted))
            self.left_out += int(is_unwanted.sum())
            batch = read.with_columns(is_unwanted=is_unwanted)
            batch = batch.filter(~self._too_late.holds(numbers))
            yield with_classes(batch, labels) if labels else batch

    def findings(self) -> list[Finding]:
        return self._findings

    def _ordered(self, condition: Condition, field: Field) -> list[Any]:
        """Make the view of the column's cells, and give what they are compared with."""
        batches = self._dataset.batches({"cell": field})
        physical = (rows.with_columns(pl.col.cell.to_physical()) for rows in batches)
        self._run.warehouse.database.add("where_cells", physical)
        return condition.bound(self._choice(condition, field)).to_physical().to_list()

    def _among(self, condition: Condition, field: Field) -> list[Any]:
        database, choice = self._run.warehouse.database, self._choice(condition, field)
        batches = self._dataset.batches({"spelling": field})
        cells = (b.with_columns(cell=condition.comparable(b["spelling"], choice)) for b in batches)
        database.add("where_cells", cells)
        values = condition.comparable(condition.values, choice)
        matched, seen = database.read("where_values", values=list(values), most=MOST_SEEN).row(0)
        missed = condition.values.filter(~values.is_in(matched or [])).to_list()
        self._findings += condition.unmatched(missed, seen or [])
        return values.to_list()

    def _choice(self, condition: Condition, field: Field) -> str | None:
        """The decimal mark or date order: as given, else as the column or training shows it."""
        if not condition.convention:
            return None
        given: str | None = getattr(self._run.settings, condition.convention.setting)
        return given or self._dataset.convention(field.column) or field.convention
