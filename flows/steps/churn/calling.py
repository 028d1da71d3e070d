"""Whom a list marks for a call: by risk or by money, and without those who are held back."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
from polars import col

from liftmark.flows.runtime.run import Run, step
from liftmark.flows.steps.churn.customers import Customers
from liftmark.transforms.common.errors import InputError, counted
from liftmark.transforms.common.findings import Finding
from liftmark.transforms.evaluation.proportions import smallest_effect
from liftmark.transforms.evaluation.rows import Block, Scored
from liftmark.transforms.models.call_list import Pricing, held_back
from liftmark.transforms.parsing.fields import Field
from liftmark.transforms.tables.models import CALL_LIST_SUMMARY, EARNINGS


def pricing_of(settings: Any, trained: Pricing | None = None) -> Pricing:
    """As given, and else as in training. One --customer-value for all replaces a column of them."""
    given = settings.model_dump(include=set(Pricing.model_fields), exclude_none=True)
    unvalued = {"value": None} if settings.customer_value else {}
    return (trained or Pricing()).model_copy(update=unvalued | given)


@dataclass
class Calling:
    run: Run[Any]
    customers: Customers
    pricing: Pricing
    threshold: float | None
    _totals: Counter[str] = field(default_factory=Counter)
    _unvalued: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        if self.run.settings.control and "id" not in self.customers.fields:
            raise InputError("--control needs an id, to find each customer's outcome. Pass --id.")

    @property
    def fields(self) -> dict[str, Field]:
        if not (column := self.pricing.value):
            return {}
        option = "--value" if self.run.settings.value else "--value, as in training"
        return {"value": Field(self.customers.datasets[0].find(column, option), "number")}

    @property
    def is_wanted(self) -> pl.Expr:
        """With values, only a threshold that the user gave holds beside them."""
        if self.pricing.value:
            least = next(iter(self.run.settings.threshold), 0)
            return ((self.pricing.profit(col.score) > 0) & (col.score >= least)).fill_null(False)
        return col.score >= (np.inf if self.threshold is None else self.threshold)

    def marked(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Takes rows with a `score` and any `value`."""
        settings = self.run.settings
        rows = rows.with_columns(above_threshold=self.is_wanted)
        if self.pricing.value:
            rows = rows.select(self.pricing.profit(col.score).alias("expected_profit"), pl.all())
        if settings.control:
            drawn = held_back(rows["id"], settings.control, settings.seed, self.run.as_of.date())
            rows = rows.with_columns(is_held=col.id.is_not_null() & pl.Series(drawn))
        return rows

    def counted(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Note a ranked piece of the list on its way out."""
        sums = {
            "customers": pl.len(),
            "contacts": col.above_threshold.sum(),
            "in_play": col.group.count(),
            "risk": col.score.sum(),
            "risk_in_play": col.score.filter(col.group.is_not_null()).sum(),
        }
        if self.pricing.value:
            sums["profit"] = col.expected_profit.filter("above_threshold").sum()
            sums |= {"blank": col.value.null_count(), "negative": (col.value < 0).sum()}
            odd = rows.select("id", "row_number", "value").filter((col.value < 0).fill_null(True))
            self._unvalued += [one or f"row {n:,}" for one, n, _ in odd.head(3).rows()]
        self._totals.update(rows.select(**sums).row(0, named=True))
        return rows

    def summarise(self, psi: float) -> Iterator[Finding]:
        """Once the list is written."""
        totals, column = self._totals, self.pricing.value
        held, least = totals["in_play"] - totals["contacts"], None
        if held and totals["contacts"]:
            rate = totals["risk_in_play"] / totals["in_play"]
            least = smallest_effect(rate, totals["contacts"], held)
            message = (
                f"Held back {held:,} at random, beside {totals['contacts']:,} to contact. That can "
                f"show a fall in churn of {100 * least:.1f} points or more, from an expected "
                f"{rate:.1%}, four times in five."
            )
            yield Finding("control_group", "info" if least < rate else "warning", message)
        elif self.run.settings.control:
            message = "The list is too short for both groups, so its calls cannot be measured."
            yield Finding("control_group", "warning", message)
        if totals["blank"] + totals["negative"]:
            message = (
                f"'{column}' is blank for {counted(totals['blank'], 'customer')} and negative for "
                f"{totals['negative']:,}, such as {', '.join(self._unvalued[:3])}. "
                "They are not called."
            )
            yield Finding("unvalued_customers", "warning", message)
        assumed = ["that every churner who is called is saved"] * (not self.pricing.success_rate)
        assumed += ["that a call costs nothing"] * (self.pricing.contact_cost is None)
        if column and assumed:
            message = (
                f"Profit assumes {' and '.join(assumed)}. Give --success-rate and --contact-cost."
            )
            yield Finding("success_rate", "warning", message)
        row = {
            "customers": totals["customers"],
            "contacts": totals["contacts"],
            "held_back": held,
            "mean_score": totals["risk"] / max(1, totals["customers"]),
            "psi": psi,
            "expected_profit": totals["profit"] if column else None,
            "smallest_effect": least,
        }
        self.run.write(CALL_LIST_SUMMARY, pl.DataFrame([row], CALL_LIST_SUMMARY.schema))


@step("Compare the orders of calling")
def write_earnings(run: Run[Any], calling: Calling, scored: Scored, model: str) -> None:
    def priced(block: Block) -> pl.DataFrame:
        score = block.scores[scored.models.index(model)].load().to_series().alias("score")
        rows = block.outcome.load().hstack([score, block.identity.load()["row_number"]])
        return rows.select(
            "row_number",
            "partition",
            "score",
            weight="weight" if "weight" in rows else 1.0,
            pays=calling.is_wanted,
            expected=calling.pricing.profit(col.score),
            earned=calling.pricing.profit(col.is_positive.cast(pl.Float64)),
        ).drop_nulls()

    run.warehouse.database.add("priced", map(priced, scored.blocks))
    budget = run.settings.budget or np.inf
    run.write(EARNINGS, run.warehouse.database.read("earnings", budget=budget))
