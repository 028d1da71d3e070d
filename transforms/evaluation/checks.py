"""What a reviewer would point out in a review's tables."""

from collections.abc import Iterator
from itertools import groupby

import polars as pl

from liftmark.transforms.common.errors import counted
from liftmark.transforms.common.findings import Finding
from liftmark.transforms.common.partitions import ONLY_PARTITION
from liftmark.transforms.evaluation.baseline import EARLIER_RUNS
from liftmark.transforms.evaluation.judgement import Fall, Judgement, Row, against_chance

FEW_ROWS = 30
SUSPICIOUS_AUC = 0.99
MOST_OF_A_KIND = 20


def review_findings(judgement: Judgement, stability: pl.DataFrame) -> Iterator[Finding]:
    # The latest shifts come first, so that they are not among those that are only counted.
    place = {name: at for at, name in enumerate(judgement.roles.by_authority)}
    shifts = stability.filter(pl.col.shift != "small").to_dicts()
    findings = [
        *(finding for row in judgement.rows for finding in _of_one_partition(row)),
        *(_fall("overfitting", "looks overfitted", fall) for fall in judgement.overfitting()),
        *map(_decay, filter(None, map(judgement.decay, judgement.rows))),
        *map(_shift, sorted(shifts, key=lambda row: -place[row["partition"]])),
    ]
    by_kind = sorted(dict.fromkeys(findings), key=lambda finding: finding.check)
    for _, kind in groupby(by_kind, key=lambda finding: finding.check):
        of_a_kind = sorted(kind, key=lambda finding: finding.severity != "warning")
        yield from of_a_kind[:MOST_OF_A_KIND]
        if rest := of_a_kind[MOST_OF_A_KIND:]:
            yield rest[0]._replace(message=f"And {counted(len(rest), 'more finding')} like these.")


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
            if against_chance(row) == "within"
            else "Is the positive label right, and does a higher score mean more likely positive? "
            f"If a lower one does, as with credit points, pass --reverse {model}."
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


def _fall(check: str, judged: str, fall: Fall) -> Finding:
    before, after = fall
    doubt = "" if fall.is_clear else " With so few rows, that may be chance."
    return Finding(
        check,
        "warning",
        f"{after['model']} {judged}: its AUC falls from {before['auc']:.3f} on "
        f"{before['partition']} to {after['auc']:.3f} on {after['partition']}.{doubt}",
    )


def _decay(fall: Fall) -> Finding:
    or_overfitting = ", or is overfitted" * (fall.before["role"] == "training")
    return _fall("decay", f"shows decay over time{or_overfitting}", fall)


def reference_name(row: Row) -> str:
    return EARLIER_RUNS.get(row["reference"]) or str(row["reference_partition"])


def _shift(row: Row) -> Finding:
    return Finding(
        "score_shift",
        "warning" if row["shift"] == "large" else "info",
        f"The scores of {row['model']} on {row['partition']} show a {row['shift']} shift from "
        f"{reference_name(row)}: PSI {row['psi']:.3f}.",
    )
