"""`evaluation_by_period`: each period against a baseline, allowing for what chance can do."""

from collections.abc import Iterator, Sequence
from math import sqrt
from typing import Any, NamedTuple

import polars as pl
from polars import col

from liftmark.transforms.common.findings import Finding
from liftmark.transforms.common.time import period_name
from liftmark.transforms.evaluation.gates import Gate
from liftmark.transforms.evaluation.metrics import TOTAL_WEIGHT, Z_95
from liftmark.transforms.evaluation.probabilities import is_gross_miss, rate_finding
from liftmark.transforms.evaluation.proportions import effective_size, wilson

Row = dict[str, Any]
PENDING = "pending"


class Level(NamedTuple):
    """What it takes: a fall in AUC or a PSI of this size, that chance gives this rarely."""

    status: str
    fall: float
    z: float
    psi: float
    chi_square: float
    """For ten bins."""


LEVELS = (Level("red", 0.05, 3.09, 0.25, 33.7), Level("amber", 0.02, 2.33, 0.1, 21.7))


def expected_pairs(counts: pl.DataFrame) -> pl.DataFrame:
    """An extract of the scores' sum, and of that of each score times the weight below it."""
    mass = counts["score"].to_numpy() * counts["weight"].to_numpy()
    below = counts.select(TOTAL_WEIGHT - col.reached + col.weight / 2).to_series().to_numpy()
    return pl.DataFrame({"score_sum": [mass.sum()], "outscored": [(mass * below).sum()]})


def with_expectations(summary: pl.DataFrame, parts: pl.DataFrame) -> pl.DataFrame:
    sums = parts.group_by("group").agg(col("score_sum", "outscored").cum_sum().last())
    # A positive of weight s meets all weight below it, less the part of that which is positive.
    pairs = col.outscored - col.score_sum**2 / 2
    expected = pairs / (col.score_sum * (TOTAL_WEIGHT - col.score_sum))
    return summary.join(sums, "group", "left", maintain_order="left").with_columns(
        mean_score=col.score_sum / TOTAL_WEIGHT,
        observed_rate=col.positives / TOTAL_WEIGHT,
        expected_auc=pl.when(col.distance_outside <= 0).then(expected),
    )


def judged(row: Row, baseline: Row) -> Row:
    """A finished period's `status` and `note`. Both rows are those of a measured summary."""
    fall = error = 0.0
    if row["auc"] is not None and baseline["auc"] is not None:
        fall, middle = baseline["auc"] - row["auc"], (baseline["auc"] + row["auc"]) / 2
        error = sqrt(_variance(row, middle) + _variance(baseline, middle))
    psi = row["psi"] or 0
    for level in LEVELS:
        notes = []
        if fall > max(level.fall, level.z * error):
            notes.append(f"its AUC is {row['auc']:.3f}, against {baseline['auc']:.3f}")
        if (
            psi > level.psi
            and _chi_square(row, effective_size(row), effective_size(baseline)) > level.chi_square
        ):
            notes.append(f"its scores have shifted, with a PSI of {psi:.2f}")
        if notes:
            return {"status": level.status, "note": ", and ".join(notes)}
    if row["auc"] is None:
        return {"status": "amber", "note": "it has only one class, and so no AUC"}
    return {"status": "green", "note": None}


def _chi_square(row: Row, size: float, baseline_size: float) -> float:
    """Pearson's, of the bins' shares. In a small period, one empty bin can make a large PSI."""
    part = size / (size + baseline_size)
    shares = zip(row["actual"], row["expected"], strict=True)
    return float(part * baseline_size * sum((a - e) ** 2 / (e + part * (a - e)) for a, e in shares))


def _variance(row: Row, auc: float) -> float:
    """DeLong's is too small where few positives happen to rank well, so Hanley and McNeil's, at
    the AUC that both sides would share, is its floor."""
    positives, negatives = (
        row[f"{s}s"] ** 2 / row[f"{s}_squares"] for s in ("positive", "negative")
    )
    floor = auc * (1 - auc) + (positives - 1) * (auc / (2 - auc) - auc**2)
    floor += (negatives - 1) * (2 * auc**2 / (1 + auc) - auc**2)
    width = (row["auc_high"] or 1) - (row["auc_low"] or 0)
    return float(max(floor / (positives * negatives), (width / (2 * Z_95)) ** 2))


def latest_finished(rows: Sequence[Row]) -> Row | None:
    """Of one model's periods. A stray date can make a last one too small for an AUC."""
    finished = [row for row in rows if row["status"] != PENDING]
    return next(reversed([row for row in finished if row["auc"] is not None] or finished), None)


def period_findings(rows: Sequence[Row], every: str) -> Iterator[Finding]:
    """Of one model's periods."""
    latest, last = latest_finished(rows), rows[-1]
    if latest and latest["status"] != "green":
        when = period_name(latest["period"], every)
        message = f"{latest['model']} is {latest['status']} in {when}: {latest['note']}."
        yield Finding("period_status", "warning", message)
    if latest and latest["expected_auc"] is not None and latest["distinct"] > 2:
        low, high = wilson(latest["observed_rate"], effective_size(latest))
        if is_gross_miss(low / latest["mean_score"], high / latest["mean_score"]):
            when = f"in {period_name(latest['period'], every)}"
            yield rate_finding(latest["model"], when, latest["mean_score"], latest["observed_rate"])
    if last["status"] == PENDING and last["has_shifted"]:
        message = (
            f"The scores of {last['model']} in {period_name(last['period'], every)}, which is "
            f"pending, show a large shift from the baseline: PSI {last['psi']:.3f}."
        )
        yield Finding("score_shift", "warning", message)


def period_gate(gate: Gate, rows: Sequence[Row], every: str, is_training: bool) -> Finding:
    """Judge one model's latest finished period. `is_training` tells what the baseline is."""
    row = latest_finished(rows) or rows[-1]
    subject = f"{row['model']} in {period_name(row['period'], every)}"
    if gate.name == "max_psi":
        if row["psi"] is None:
            return gate.cannot(f"the baseline of {row['model']} has only one score")
        return gate.judge(f"the PSI of {subject} against the baseline", row["psi"])
    if row["status"] == PENDING:
        return gate.pends(row["model"])
    if row["auc"] is None:
        return gate.cannot(f"there is no AUC of {subject}")
    if gate.name == "min_auc":
        return gate.judge(f"the AUC of {subject}", row["auc"])
    if row["baseline_auc"] is None or (gate.name == "max_auc_gap" and not is_training):
        return gate.cannot(f"{row['model']} needs an AUC on a training partition")
    return gate.judge(
        f"the fall in the AUC of {subject} from the baseline", row["baseline_auc"] - row["auc"]
    )
