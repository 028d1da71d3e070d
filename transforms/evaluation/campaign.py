"""`campaign_effect`: each treated group against the untreated one.

Batches have `treatment` (Enum), `weight`, and the measures: `outcome`, maybe `money`, and scores.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from math import sqrt
from typing import Any

import polars as pl
from polars import col

from liftmark.transforms.common.errors import InputError, listing, suggestion
from liftmark.transforms.common.text import folded
from liftmark.transforms.evaluation.metrics import Z_95
from liftmark.transforms.evaluation.proportions import newcombe, pooled_test

Row = dict[str, Any]
USUAL_UNTREATED = ("control", "0", "no", "false")
UNLIKELY_Z = 3.29
"""Random groups differ this much once in a thousand times."""


def untreated_group(groups: Sequence[str], given: str | None, column: str) -> str:
    wanted = [folded(given)] if given else USUAL_UNTREATED
    found = [group for group in groups if folded(group) in wanted]
    if not found and given:
        raise InputError(f"--untreated: '{column}' has no '{given}'. {suggestion(given, groups)}")
    if len(found) != 1:
        raise InputError(
            f"'{column}' has {listing(groups) or 'no values'}, and none is known to be the one "
            "untreated group. Name it with --untreated."
        )
    if len(groups) == 1:
        raise InputError(f"'{column}' has only the untreated group '{found[0]}', and no other.")
    return found[0]


def group_means(
    batches: Iterable[pl.DataFrame], measures: Sequence[str], frequencies: bool
) -> pl.DataFrame:
    """By `treatment` and `measure`: the `mean`, its `variance`, and the effective `size`."""
    square = col.weight if frequencies else col.weight**2

    def sums(batch: pl.DataFrame, measure: str) -> pl.DataFrame:
        value = col(measure).cast(pl.Float64)
        return (
            batch.select("treatment", "weight", measure)
            .drop_nulls()
            .group_by("treatment")
            .agg(
                rows=pl.len().cast(pl.Int64),
                weight=col.weight.sum(),
                total=(col.weight * value).sum(),
                **{f"square_{power}": (square * value**power).sum() for power in range(3)},
            )
            .with_columns(measure=pl.lit(measure))
        )

    added = pl.concat(sums(batch, measure) for batch in batches for measure in measures)
    spread = col.square_2 - 2 * col.mean * col.square_1 + col.mean**2 * col.square_0
    return (
        added.group_by("treatment", "measure")
        .sum()
        .filter(col.weight > 0)
        .with_columns(mean=col.total / col.weight, size=col.weight**2 / col.square_0)
        .with_columns(variance=spread.clip(0) / col.weight**2)
    )


def pulls(batch: pl.DataFrame, means: pl.DataFrame) -> pl.DataFrame:
    """How far each row moves each mean of its group, to be added up by customer."""
    long = batch.unpivot(
        means["measure"].unique().to_list(),
        index=["id", "treatment", "weight"],
        variable_name="measure",
        value_name="measured",
    )
    found = long.join(
        means.select("treatment", "measure", "mean", total="weight"), ["treatment", "measure"]
    )
    pull = col.weight * (col.measured - col.mean) / col.total
    return found.select(col("id", "treatment").cast(pl.String), "measure", pull=pull).drop_nulls(
        "pull"
    )


def effects(
    means: pl.DataFrame, untreated: str, clustered: Callable[[str, str], float | None]
) -> Iterator[Row]:
    """`clustered` gives the variance of a group's lead in a measure, if customers recur."""
    of = {(row["treatment"], row["measure"]): row for row in means.to_dicts()}

    def lead(group: str, measure: str) -> tuple[float, float, float]:
        """The lead, its standard error, and how many rows count as one."""
        own, base = of[group, measure], of[untreated, measure]
        independent = own["variance"] + base["variance"]
        variance = clustered(group, measure) or independent
        return (
            own["mean"] - base["mean"],
            sqrt(variance),
            variance / independent if independent else 1,
        )

    treated = sorted({group for group, _ in of} - {untreated})
    for group in (untreated, *treated):
        own, base = of[group, "outcome"], of[untreated, "outcome"]
        row = {"group": group, "row_count": own["rows"], "positives": own["total"]}
        row |= {"rate": own["mean"], "customers": own["weight"]}
        if group == untreated:
            yield row
            continue
        effect, _, repeats = lead(group, "outcome")
        rates = own["mean"], own["size"] / repeats, base["mean"], base["size"] / repeats
        low, high = newcombe(*rates)
        row |= {"effect": effect, "effect_low": low, "effect_high": high}
        shared = [m for g, m in of if g == group and (untreated, m) in of]
        gaps = (lead(group, measure) for measure in shared if measure.startswith("score"))
        row["looks_random"] = all(abs(gap) <= UNLIKELY_Z * error + 1e-12 for gap, error, _ in gaps)
        if "money" in shared:
            lost, error, _ = lead(group, "money")
            ends = {"": 0, "_low": -Z_95 * error, "_high": Z_95 * error}
            row |= {f"value_saved{n}": (end - lost) * own["weight"] for n, end in ends.items()}
        yield row | {"p_value": pooled_test(*rates)}


def balancing_weights(sizes: pl.DataFrame) -> pl.DataFrame | None:
    """A `factor` by period and group, if the groups' shares change by more than chance.

    Else a period with more churn and a larger control group would pass for an effect.
    """
    expected = col.rows.sum().over("period") * col.rows.sum().over("treatment") / col.rows.sum()
    if not sizes.select(((col.rows - expected).abs() > 4 * expected.sqrt()).any()).item():
        return None
    share = col.weight.sum().over("period") / col.weight.sum()
    return sizes.select(
        "period", "treatment", factor=share * col.weight.sum().over("treatment") / col.weight
    )
