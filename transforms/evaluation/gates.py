"""Quality gates. One that cannot be computed fails, unless it only lacks an earlier run."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from liftmark.transforms.common.errors import listing
from liftmark.transforms.common.findings import Finding
from liftmark.transforms.evaluation.baseline import EARLIER_RUNS, Baseline
from liftmark.transforms.evaluation.checks import reference_name
from liftmark.transforms.evaluation.judgement import Judgement, Row

# 0.8 - 0.75 is a little more than 0.05 in floating point, and must pass a limit of 0.05.
ROUNDING = 1e-12


@dataclass(frozen=True)
class Evidence:
    judgement: Judgement
    stability: pl.DataFrame
    baselines: Sequence[Baseline]


@dataclass(frozen=True)
class Gate:
    name: str
    limit: float

    def judge(self, subject: str, value: float) -> Finding:
        is_floor = self.name.startswith("min")
        excess = self.limit - value if is_floor else value - self.limit
        if excess <= ROUNDING:
            return self._finding("info", f"passed: {subject} is {value:.3f}.")
        # Enough decimals that the value does not look like the limit.
        decimals = next(d for d in range(3, 14) if round(value, d) != round(self.limit, d))
        return self._finding("error", f"failed: {subject} is {value:.{decimals}f}.")

    def since(self, reference: str, subject: str, value: float) -> Finding:
        """The first run never moves on by itself, so a failure against it names the way out."""
        finding = self.judge(subject, value)
        if finding.severity == "error" and reference == "first_run":
            way_out = "If that is the new normal, run once with --new-baseline."
            return finding._replace(message=f"{finding.message} {way_out}")
        return finding

    def cannot(self, reason: str) -> Finding:
        return self._finding("error", f"failed, as it cannot be computed: {reason}.")

    def waits(self, row: Row) -> Finding:
        subject = f"{row['model']} on {row['partition']}"
        return self._finding("info", f"has no earlier run of {subject} to compare with.")

    def pends(self, model: str) -> Finding:
        return self._finding("info", f"has no finished period of {model} to judge yet.")

    def _finding(self, severity: str, text: str) -> Finding:
        message = f"The gate --{self.name.replace('_', '-')} {self.limit:g} {text}"
        return Finding(self.name, "error" if severity == "error" else "info", message)


def _min_auc(gate: Gate, row: Row, evidence: Evidence) -> Iterator[Finding]:
    yield gate.judge(f"the AUC of {row['model']} on {row['partition']}", row["auc"])


def _max_auc_drop(gate: Gate, row: Row, evidence: Evidence) -> Iterator[Finding]:
    falls = {}
    for baseline in evidence.baselines:
        partition = evidence.judgement.roles.counterpart(row["partition"], baseline.roles)
        earlier = baseline.evaluation.filter(
            pl.col.partition.is_in([partition]), model=row["model"]
        )
        for auc in earlier["auc"].drop_nulls():
            falls[baseline.reference] = auc - row["auc"]
    if not falls:
        yield gate.waits(row)
    for reference, fall in falls.items():
        subject = f"the fall in the AUC of {row['model']} on {row['partition']}"
        yield gate.since(reference, f"{subject} since {EARLIER_RUNS[reference]}", fall)


def _max_auc_gap(gate: Gate, row: Row, evidence: Evidence) -> Iterator[Finding]:
    if fall := evidence.judgement.from_training(row):
        subject = f"the fall in the AUC of {row['model']} from {fall.before['partition']}"
        yield gate.judge(f"{subject} to {row['partition']}", fall.size)
    else:
        yield gate.cannot(f"{row['model']} needs an AUC on both a training and a testing partition")


def _max_psi(gate: Gate, row: Row, evidence: Evidence) -> Iterator[Finding]:
    shifts = evidence.stability.filter(model=row["model"], partition=row["partition"]).to_dicts()
    missed = set(evidence.judgement.roles.named("training")) - {row["partition"]}
    if missed and not any(shift["reference_partition"] in missed for shift in shifts):
        yield gate.cannot(f"{row['model']} has no scores on {listing(sorted(missed))}")
    elif not shifts:
        yield gate.waits(row)
    for shift in shifts:
        subject = f"the PSI of {row['model']} on {row['partition']} against {reference_name(shift)}"
        if shift["psi"] is None:
            yield gate.cannot(f"for {subject}, the reference has only one score")
        else:
            yield gate.since(shift["reference"], subject, shift["psi"])


GATES = {
    "min_auc": _min_auc,
    "max_auc_drop": _max_auc_drop,
    "max_auc_gap": _max_auc_gap,
    "max_psi": _max_psi,
}


def gate_findings(gate: Gate, evidence: Evidence, models: Sequence[str]) -> Iterator[Finding]:
    roles = evidence.judgement.roles
    if not roles.judged:
        yield gate.cannot(
            f"none of {listing(roles.of)} is known to be the testing partition. "
            "Name it with --testing-partition"
        )
    for row in evidence.judgement.rows:
        if row["model"] not in models or row["partition"] not in roles.judged:
            continue
        if not row["row_count"] or (row["auc"] is None and gate.name != "max_psi"):
            yield gate.cannot(f"{row['model']} has no AUC on {row['partition']}")
        else:
            yield from GATES[gate.name](gate, row, evidence)
