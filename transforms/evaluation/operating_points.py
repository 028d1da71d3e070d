"""Rules for choosing a threshold. Each is an objective over the counts, to be maximised."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

import polars as pl
from polars import col

from liftmark.transforms.common.errors import listing
from liftmark.transforms.common.findings import Finding

GIVEN = "given"
"""The rule of a threshold that the user gave."""
Rules = Mapping[str, pl.Expr]
CHOICE = {"rule": pl.String, "threshold": pl.Float64, "objective": pl.Float64}
Count = TypeVar("Count", float, pl.Expr)


def most_contacts(budget: float, customers: Count) -> Count | float:
    """A budget is a number of contacts or, below 1, a share of the customers."""
    allowed = budget * (1 + 1e-14)  # 29% of 100 comes to 28.999…, which must allow 29.
    return customers * allowed if budget < 1 else allowed


@dataclass(frozen=True)
class Campaign:
    """What the user knows about contacting customers."""

    customer_value: float | None = None
    contact_cost: float | None = None
    success_rate: float | None = None
    budget: float | None = None
    weight_unit: float = 1.0
    """That of the counts which the rules look at."""

    @property
    def profit(self) -> pl.Expr:
        if self.customer_value is None or self.contact_cost is None:
            return pl.lit(None, pl.Float64)
        saved = col.tp * (self.customer_value * (self.success_rate or 1))
        return saved - (col.tp + col.fp) * self.contact_cost

    @property
    def rules(self) -> Rules:
        rules = {
            # J times a constant, so that rounding does not decide between equal values.
            "youden": col.tp * col.negatives - col.fp * col.positives,
            "f1": col.tp / (col.reached + col.positives),
        }
        if self.customer_value is not None:
            rules["profit"] = self.profit.round_sig_figs(13)
        if self.budget is not None:
            total = (col.positives + col.negatives) * self.weight_unit
            fits = col.reached * self.weight_unit <= most_contacts(self.budget, total)
            rules["budget"] = col.reached * fits
            if "profit" in rules:
                rules["profit_in_budget"] = rules["profit"] * fits
        return rules

    def findings(self, points: pl.DataFrame) -> Iterator[Finding]:
        if self.customer_value is not None and self.success_rate is None:
            message = (
                "Profit assumes that every churner who is contacted is saved. "
                "Give the true share with --success-rate."
            )
            yield Finding("success_rate", "warning", message)
        for rule, why in (
            ("profit", "no threshold earns more than its contacts cost"),
            ("budget", "more rows share the highest score than --budget allows"),
        ):
            unused = points.filter(col.threshold.is_null(), rule=rule)["model"].unique().sort()
            if len(unused):
                message = f"The {rule} rule contacts nobody for {listing(unused)}: {why}."
                yield Finding("no_threshold", "warning", message)


def best_in_range(counts: pl.DataFrame, *, rules: Rules) -> pl.DataFrame:
    """An extract of each rule's best threshold in this range: the highest among equals."""
    best = []
    for rule, objective in rules.items():
        values = counts.select(objective).to_series()
        row = values.arg_max() or 0
        best.append((rule, counts["score"][row], values[row]))
    return pl.DataFrame(best, schema=CHOICE, orient="row")


def best_thresholds(candidates: pl.DataFrame, summary: pl.DataFrame) -> pl.DataFrame:
    """Each rule's threshold in each group with both classes; null if no contact is as good."""
    has_both = (summary["positives"] > 0) & (summary["negatives"] > 0)
    return (
        candidates.filter(has_both.gather(candidates["group"]))
        .group_by("group", "rule", maintain_order=True)
        .agg(col("threshold", "objective").get(col.objective.fill_nan(0).arg_max()))
        .select(
            "rule",
            threshold=pl.when(col.objective > 0).then("threshold"),
            chosen_on=pl.lit(summary["partition"]).gather(col.group),
        )
    )


def on_partitions(
    best: pl.DataFrame, summary: pl.DataFrame, for_tuning: Sequence[str]
) -> pl.DataFrame:
    """Pair partitions with the thresholds of the best partition to tune on, or else their own."""
    groups = summary.filter(col.row_count > 0).select("group", "partition")
    pairs = best.join(groups, how="cross", maintain_order="left_right")
    usable = [name for name in for_tuning if name in best["chosen_on"]]
    return (
        pairs.filter(col.chosen_on == (pl.lit(usable[0]) if usable else col.partition))
        .with_columns(in_sample=col.chosen_on == col.partition)
        .drop("partition")
    )
