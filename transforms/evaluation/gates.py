"""Quality gates. One that cannot be computed fails, unless it only lacks an earlier run."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from liftmark.transforms.common.errors import listing
from liftmark.transforms.common.findings import Finding
from liftmark.transforms.evaluation.baseline import Baseline
from liftmark.transforms.evaluation.checks import Row, reference_name, training_and_testing
from liftmark.transforms.evaluation.roles import Roles

# 0.8 - 0.75 is a little more than 0.05 in floating point, and must pass a limit of 0.05.
ROUNDING = 1e-12


@dataclass(frozen=True)
class Evidence:
    evaluation: pl.DataFrame
    stability: pl.DataFrame
    baseline: Baseline | None
    roles: Roles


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

    def cannot(self, reason: str) -> Finding:
        return self._finding("error", f"failed, as it cannot be computed: {reason}.")

    def waits(self, row: Row) -> Finding:
        subject = f"{row['model']} on {row['partition']}"
        return self._finding("info", f"has no earlier run of {subject} to compare with.")

    def _finding(self, severity: str, text: str) -> Finding:
        message = f"The gate --{self.name.replace('_', '-')} {self.limit:g} {text}"
        return Finding(self.name, "error" if severity == "error" else "info", message)


def _min_auc(gate: Gate, row: Row, evidence: Evidence) -> Iterator[Finding]:
    yield gate.judge(f"the AUC of {row['model']} on {row['partition']}", row["auc"])


def _max_auc_drop(gate: Gate, row: Row, evidence: Evidence) -> Iterator[Finding]:
    earlier, partition = {}, None
    if baseline := evidence.baseline:
        its_rows = baseline.evaluation.filter(model=row["model"]).drop_nulls("auc")
        earlier = dict(its_rows.select("partition", "auc").rows())
        partition = evidence.roles.counterpart(row["partition"], baseline.roles)
    if partition not in earlier:
        yield gate.waits(row)
    else:
        subject = (
            f"the fall in the AUC of {row['model']} on {row['partition']} "
            "since the last run that passed"
        )
        yield gate.judge(subject, earlier[partition] - row["auc"])


def _max_auc_gap(gate: Gate, row: Row, evidence: Evidence) -> Iterator[Finding]:
    for training, testing in training_and_testing(evidence.evaluation.filter(model=row["model"])):
        if testing["partition"] == row["partition"]:
            subject = (
                f"the fall in the AUC of {row['model']} "
                f"from {training['partition']} to {row['partition']}"
            )
            yield gate.judge(subject, training["auc"] - row["auc"])
            return
    yield gate.cannot(f"{row['model']} needs an AUC on both a training and a testing partition")


def _max_psi(gate: Gate, row: Row, evidence: Evidence) -> Iterator[Finding]:
    shifts = evidence.stability.filter(model=row["model"], partition=row["partition"]).to_dicts()
    missed = set(evidence.roles.named("training")) - {row["partition"]}
    if missed and not any(shift["reference_partition"] in missed for shift in shifts):
        yield gate.cannot(f"{row['model']} has no scores on {listing(sorted(missed))}")
    elif not shifts:
        yield gate.waits(row)
    for shift in shifts:
        subject = f"the PSI of {row['model']} on {row['partition']} against {reference_name(shift)}"
        if shift["psi"] is None:
            yield gate.cannot(f"for {subject}, the reference has only one score")
        else:
            yield gate.judge(subject, shift["psi"])


GATES = {
    "min_auc": _min_auc,
    "max_auc_drop": _max_auc_drop,
    "max_auc_gap": _max_auc_gap,
    "max_psi": _max_psi,
}


def gate_findings(gate: Gate, evidence: Evidence, models: Sequence[str]) -> Iterator[Finding]:
    if not evidence.roles.judged:
        yield gate.cannot(
            f"none of {listing(evidence.roles.of)} is known to be the testing partition. "
            "Name it with --testing-partition"
        )
    judged = pl.col.model.is_in(models) & pl.col.partition.is_in(evidence.roles.judged)
    for row in evidence.evaluation.filter(judged).to_dicts():
        if not row["row_count"] or (row["auc"] is None and gate.name != "max_psi"):
            yield gate.cannot(f"{row['model']} has no AUC on {row['partition']}")
        else:
            yield from GATES[gate.name](gate, row, evidence)
