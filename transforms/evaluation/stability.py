"""`stability`: how far a partition's scores have shifted from a reference's."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from polars import col

from liftmark.transforms.common.kernels import Array
from liftmark.transforms.evaluation.baseline import Baseline
from liftmark.transforms.evaluation.roles import Roles

LEAST_SHARE = 0.0001
"""What an empty bin is taken to hold, so that its logarithm is finite."""
KEY = ("group", "reference", "reference_partition", "reference_run_id")


def psi(expected: Array, actual: Array) -> float:
    """The population stability index of two sets of shares."""
    expected, actual = np.maximum(expected, LEAST_SHARE), np.maximum(actual, LEAST_SHARE)
    return float(((actual - expected) * np.log(actual / expected)).sum())


def reference_bins(
    model: str,
    current: pl.DataFrame,
    baselines: Sequence[Baseline],
    summary: pl.DataFrame,
    roles: Roles,
) -> pl.DataFrame:
    """For each group, the bins of each distribution that it is compared with.

    Partitions are compared with the one that comes first in time, and each with its own past.
    """
    groups = summary.filter(col.positives + col.negatives > 0)
    names = groups["partition"].to_list()
    not_judged = (name for name in (*roles.series, *names) if name not in roles.judged)
    bases = [*roles.named("training"), *roles.named("validation"), *not_judged, *names]
    base = next((name for name in bases if name in names), None)
    links = [(name, "partition", base) for name in names if name != base]
    distributions = [current.with_columns(reference=pl.lit("partition"), run_id=None)]
    for one in baselines:
        links += [(name, one.reference, roles.counterpart(name, one.roles)) for name in names]
        its_bins = one.distribution.filter(model=model)
        distributions.append(its_bins.with_columns(reference=pl.lit(one.reference)))
    bins = pl.concat(
        [
            one.select(
                "reference",
                "lower_edge",
                reference_partition="partition",
                reference_run_id=col.run_id.cast(pl.String),
                expected="share",
            )
            for one in distributions
        ]
    ).filter(col.expected > 0)
    schema = dict.fromkeys(("partition", "reference", "reference_partition"), pl.String)
    return (
        pl.DataFrame(links, schema=schema, orient="row")
        .join(groups.select("group", "partition"), "partition", maintain_order="left")
        .join(bins, ["reference", "reference_partition"], maintain_order="left_right")
        .select(*KEY, "expected", threshold="lower_edge")
    )


def stability(counted_bins: pl.DataFrame, summary: pl.DataFrame) -> pl.DataFrame:
    """Takes the reference bins with each group's tp and fp at their lower edges."""
    total = (summary["positives"] + summary["negatives"]).gather(counted_bins["group"])
    # The lowest bin is open at the bottom.
    reached = pl.when(col.threshold > col.threshold.min()).then(col.reached).otherwise(1.0)
    shares = (
        counted_bins.with_columns(reached=(col.tp + col.fp) / total)
        .group_by(KEY, maintain_order=True)
        .agg("expected", actual=reached - reached.shift(fill_value=0))
    )
    indices = [
        psi(np.array(expected), np.array(actual)) if len(expected) > 1 else None
        for expected, actual in shares.select("expected", "actual").rows()
    ]
    return shares.with_columns(psi=pl.Series(indices, dtype=pl.Float64)).with_columns(
        shift=pl.when(col.psi < 0.1)
        .then(pl.lit("small"))
        .when(col.psi <= 0.25)
        .then(pl.lit("moderate"))
        .when(col.psi > 0.25)
        .then(pl.lit("large")),
        note=pl.when(col.psi.is_null()).then(pl.lit("The reference has only one score.")),
    )
