"""Applying `--where` to the rows being scored."""

from collections.abc import Iterator, Mapping, Sequence

import polars as pl

from liftmark.flows.steps.churn.customers import Customers
from liftmark.flows.steps.churn.labelled import with_classes
from liftmark.transforms.common.findings import Finding
from liftmark.transforms.models.conditions import Condition, Sighting
from liftmark.transforms.models.features import Reading
from liftmark.transforms.parsing.fields import Field


class Filtered:
    """Marks the rows that fail a condition. They stay, since one may be its customer's latest."""

    def __init__(
        self, customers: Customers, conditions: Sequence[Condition], features: Sequence[Reading]
    ) -> None:
        self.customers = customers
        self.conditions = {f"where_{place}": one for place, one in enumerate(conditions)}
        self.left_out = 0
        dataset = customers.datasets[0]
        conventions = {dataset.find(one.name, "the models"): one.convention for one in features}
        self._fields = {}
        for name, one in self.conditions.items():
            column = dataset.find(one.column, "--where")
            self._fields[name] = Field(column, one.kind, convention=conventions.get(column))
        self._sightings = {
            name: Sighting(one) for name, one in self.conditions.items() if one.kind == "text"
        }

    def batches(self, extra: Mapping[str, Field]) -> Iterator[pl.DataFrame]:
        """Rows with `is_unwanted`. A condition on the time drops rows: it says when "now" is."""
        time, labels = self.customers.fields.get("time"), self.customers.labels
        self.left_out = 0
        for batch in self.customers.batches({**extra, **self._fields}):
            in_time = wanted = pl.repeat(True, batch.height, eager=True)
            for name, condition in self.conditions.items():
                holds = condition.holds(batch[name])
                wanted = wanted & holds
                if time and time.column == self._fields[name].column:
                    in_time = in_time & holds
                if name in self._sightings:
                    self._sightings[name].add(batch[name])
            self.customers.datasets[0].leave_out(batch["row_number"].filter(~wanted))
            self.left_out += int((~wanted).sum())
            batch = batch.with_columns(is_unwanted=~wanted).filter(in_time)
            yield with_classes(batch, labels) if labels else batch

    def findings(self) -> list[Finding]:
        """Of values that no row has, once all batches are read."""
        return [finding for one in self._sightings.values() for finding in one.findings()]
