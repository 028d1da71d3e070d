"""`calibration_summary`: whether scores from 0 to 1 come true as often as they say."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl
from polars import col

from liftmark.transforms.common.findings import Finding
from liftmark.transforms.common.kernels import Array, kernel
from liftmark.transforms.common.partitions import ONLY_PARTITION
from liftmark.transforms.evaluation.calibration import sigmoid
from liftmark.transforms.evaluation.metrics import EPSILON, TOTAL_WEIGHT, Z_95
from liftmark.transforms.evaluation.proportions import binomial_test, effective_size, wilson

CELLS_PER_UNIT = 4096
"""Of log-odds. Taking a cell's rows at their mean moves the regression by less than 1e-7."""
GROSS_RATIO, GROSS_SLOPE = 1.5, 2
ARE_PROBABILITIES = (col.distance_outside <= 0) & (col.distinct > 2) & (TOTAL_WEIGHT > 0)
"""Of a sweep's summary. Two values are predicted labels."""
_CELL = ("weight", "odds_sum", "positives", "positive_odds_sum")


def odds_cells(counts: pl.DataFrame) -> pl.DataFrame:
    """An extract of all that a regression on the log-odds needs, in narrow cells."""
    scores, weights, positives = (counts[n].to_numpy() for n in ("score", "weight", "positive"))
    if not len(scores) or scores[0] > 1 or scores[-1] < 0:
        return pl.DataFrame(schema=dict.fromkeys(_CELL, pl.Float64))
    return pl.DataFrame(dict(zip(_CELL, _in_cells(scores, weights, positives), strict=True)))


@kernel
def _in_cells(scores: Array, weights: Array, positives: Array) -> Array:
    """A logarithm is taken once a cell. Within it, two terms of its series are exact to 1e-11."""
    cells, count, row = np.empty((len(scores), 4)), 0, 0
    while row < len(scores):
        top = min(max(scores[row], EPSILON), 1 - EPSILON)
        scale, weight, offsets, found, found_offsets = (1 - top) / top, 0.0, 0.0, 0.0, 0.0
        while row < len(scores):
            chance = min(max(scores[row], EPSILON), 1 - EPSILON)
            step = chance * scale / (1 - chance) - 1
            if step < -1 / CELLS_PER_UNIT:
                break
            step -= step * step / 2
            weight, offsets = weight + weights[row], offsets + weights[row] * step
            found, found_offsets = found + positives[row], found_offsets + positives[row] * step
            row += 1
        odds = -np.log(scale)
        cells[count] = weight, weight * odds + offsets, found, found * odds + found_offsets
        count += 1
    return cells[:count].T.copy()


def with_tests(bins: pl.DataFrame, summary: pl.DataFrame) -> pl.DataFrame:
    is_tested = summary.select(ARE_PROBABILITIES).to_series().gather(bins["group"])
    figures = bins.select("positive_rate", col.weight**2 / col.square, "mean_score").rows()
    tests = (
        binomial_test(*one) if ok else None for one, ok in zip(figures, is_tested, strict=True)
    )
    return bins.with_columns(p_value=pl.Series(tests, dtype=pl.Float64))


def calibration_summary(
    bins: pl.DataFrame, cells: pl.DataFrame, summary: pl.DataFrame
) -> Iterator[dict[str, Any]]:
    score_sums = dict(bins.group_by("group").agg(col.score_sum.cum_sum().last()).rows())
    cells_of = cells.partition_by("group", as_dict=True, include_key=False)
    for row in summary.filter(ARE_PROBABILITIES).iter_rows(named=True):
        total = row["positives"] + row["negatives"]
        size = effective_size(row)
        rate, mean = row["positives"] / total, score_sums[row["group"]] / total
        low, high = wilson(rate, size)
        shares = cells_of[row["group"],].to_numpy().T / total
        line, error = _regression(shares, 2) if 0 < rate < 1 else (None, 0)
        level, _ = _regression(shares, 1) if 0 < rate < 1 else (None, 0)
        yield {
            "partition": row["partition"],
            "mean_score": mean,
            "observed_rate": rate,
            "observed_over_expected": rate / mean,
            "ratio_low": low / mean,
            "ratio_high": high / mean,
            "slope": line and line[1],
            "slope_margin": Z_95 * error / size**0.5,
            "intercept": line and line[0],
            "intercept_in_the_large": level and level[0],
        }


def _regression(cells: Array, free: int) -> tuple[list[float] | None, float]:
    """Newton's method for the intercept, or the slope too, with the last one's error for one row.

    None where the classes are wholly apart, as there is then no best line.
    """
    weights, odds = cells[0], cells[1] / cells[0]
    terms, observed = np.array([np.ones(len(odds)), odds]), cells[2:].sum(axis=1)

    def likelihood(line: Array) -> float:
        return float(line @ observed - weights @ np.logaddexp(0, line @ terms))

    line = np.array([0.0, 2.0 - free])
    for _ in range(40):
        chances = sigmoid(line @ terms)
        information = (terms[:free] * (weights * chances * (1 - chances))) @ terms[:free].T
        if np.linalg.det(information) <= 1e-24:
            break
        covariance = np.linalg.inv(information)
        step = np.zeros(2)
        step[:free] = covariance @ (observed - terms @ (weights * chances))[:free]
        if np.abs(step).max() < 1e-6:
            return (line + step).tolist(), float(np.sqrt(abs(covariance[-1, -1])))
        before = likelihood(line)
        while likelihood(line + step) < before - 1e-12:
            step /= 2
        line += step
    return None, 0


def is_gross_miss(low: float, high: float, factor: float = GROSS_RATIO) -> bool:
    return low > factor or high < 1 / factor


def rate_finding(model: str, where: str, mean: float, rate: float) -> Finding:
    return Finding(
        "miscalibrated",
        "warning",
        f"As probabilities, the scores of {model} are far off: they predict {mean:.1%} {where}, "
        f"and {rate:.1%} are positive. Its ranking is not affected.",
    )


def calibration_findings(row: dict[str, Any], with_rate: bool) -> Iterator[Finding]:
    slope, margin, where = row["slope"], row["slope_margin"], f"on {row['partition']}"
    where = "in all" if row["partition"] == ONLY_PARTITION else where
    if with_rate and is_gross_miss(row["ratio_low"], row["ratio_high"]):
        yield rate_finding(row["model"], where, row["mean_score"], row["observed_rate"])
    elif slope and slope > margin and is_gross_miss(slope - margin, slope + margin, GROSS_SLOPE):
        message = (
            f"As probabilities, the scores of {row['model']} are far too "
            f"{'timid' if slope > 1 else 'sure'} {where}: their calibration slope is {slope:.2f}."
        )
        yield Finding("miscalibrated", "warning", message)
