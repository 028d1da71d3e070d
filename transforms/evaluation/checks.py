"""What a reviewer would point out in a review's tables."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

import polars as pl

from liftmark.transforms.common.errors import counted
from liftmark.transforms.common.findings import Finding
from liftmark.transforms.common.partitions import ONLY_PARTITION
from liftmark.transforms.evaluation.metrics import Z_95

FEW_ROWS = 30
SUSPICIOUS_AUC = 0.99
OVERFITTING_GAP = 0.05
MOST_OF_A_KIND = 20

Row = dict[str, Any]


def review_findings(evaluation: pl.DataFrame, stability: pl.DataFrame) -> Iterator[Finding]:
    rows = evaluation.to_dicts()
    findings = [
        *(finding for row in rows for finding in _of_one_partition(row)),
        *(_overfitting(*pair) for pair in training_and_testing(evaluation) if _overfits(*pair)),
        *map(_shift, stability.filter(pl.col.shift != "small").to_dicts()),
    ]
    by_kind = sorted(dict.fromkeys(findings), key=lambda finding: finding.check)
    for _, kind in groupby(by_kind, key=lambda finding: finding.check):
        of_a_kind = list(kind)
        yield from of_a_kind[:MOST_OF_A_KIND]
        if rest := of_a_kind[MOST_OF_A_KIND:]:
            yield rest[0]._replace(message=f"And {counted(len(rest), 'more finding')} like these.")


def training_and_testing(evaluation: pl.DataFrame) -> Iterator[tuple[Row, Row]]:
    """Each model's row for each testing partition, after that for its largest training one."""
    defined = evaluation.drop_nulls("auc")
    by_size = defined.filter(role="training").sort("row_count", maintain_order=True)
    training = {row["model"]: row for row in by_size.to_dicts()}
    for testing in defined.filter(role="testing").to_dicts():
        if testing["model"] in training:
            yield training[testing["model"]], testing


def _of_one_partition(row: Row) -> Iterator[Finding]:
    model, auc = row["model"], row["auc"]
    partition = subject = row["partition"]
    if partition == ONLY_PARTITION:
        partition, subject = "the data", "The data"
    if not row["row_count"]:
        yield Finding("no_scores", "warning", f"{model} scored no row of {partition}.")
        return
    if auc is None:
        lacking = "negatives" if row["positives"] else "positives"
        yield Finding("one_class", "warning", f"{subject} has no {lacking}, so it has no AUC.")
        return
    for side in ("positive", "negative"):
        if (count := round(row[f"{side}_cases"])) < FEW_ROWS:
            message = f"{subject} has only {counted(count, side)}, so its figures are uncertain."
            yield Finding(f"few_{side}s", "warning", message)
    if auc < 0.5:
        hint = (
            "That is within what guessing gives, so it may just have no signal."
            if (row["auc_high"] or 0) > 0.5
            else "Is the positive label right, and does a higher score mean more likely positive?"
        )
        message = f"{model} ranks worse than chance on {partition}: AUC {auc:.3f}. {hint}"
        yield Finding("auc_below_chance", "warning", message)
    if auc >= SUSPICIOUS_AUC:
        yield Finding(
            "auc_near_one",
            "warning",
            f"{model} is almost perfect on {partition}: AUC {auc:.3f}. "
            "Check that none of its inputs gives the label away.",
        )


def _overfits(training: Row, testing: Row) -> bool:
    return bool(training["auc"] - testing["auc"] > OVERFITTING_GAP)


def _overfitting(training: Row, testing: Row) -> Finding:
    gap = training["auc"] - testing["auc"]
    margins = [(row["auc_high"] or 1) - (row["auc_low"] or 0) for row in (training, testing)]
    error = sum((width / (2 * Z_95)) ** 2 for width in margins) ** 0.5
    doubt = "" if gap > Z_95 * error else " With so few rows, that may be chance."
    return Finding(
        "overfitting",
        "warning",
        f"{training['model']} looks overfitted: its AUC falls from {training['auc']:.3f} on "
        f"{training['partition']} to {testing['auc']:.3f} on {testing['partition']}.{doubt}",
    )


def reference_name(row: Row) -> str:
    return (
        "the last run that passed" if row["reference_run_id"] else str(row["reference_partition"])
    )


def _shift(row: Row) -> Finding:
    return Finding(
        "score_shift",
        "warning" if row["shift"] == "large" else "info",
        f"The scores of {row['model']} on {row['partition']} show a {row['shift']} shift from "
        f"{reference_name(row)}: PSI {row['psi']:.3f}.",
    )
