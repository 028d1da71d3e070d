"""Following the models period by period."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any, NamedTuple

import polars as pl
from polars import col

from liftmark.config.evaluate import EvaluateSettings
from liftmark.flows.runtime.run import Run, step
from liftmark.flows.steps.churn.kept_rows import KeptRows
from liftmark.flows.steps.churn.review import roles_of
from liftmark.flows.steps.churn.swept import SweptModel, swept_model, turned
from liftmark.transforms.common.errors import InputError, counted, listing
from liftmark.transforms.common.findings import Finding
from liftmark.transforms.common.time import period_name, spelled_time
from liftmark.transforms.evaluation.comparisons import comparisons
from liftmark.transforms.evaluation.confusion import counts_at
from liftmark.transforms.evaluation.gains import bin_parts, calibration
from liftmark.transforms.evaluation.gates import GATES, Gate
from liftmark.transforms.evaluation.metrics import measured
from liftmark.transforms.evaluation.periods import (
    PENDING,
    expected_pairs,
    judged,
    latest_finished,
    period_findings,
    period_gate,
    with_expectations,
)
from liftmark.transforms.evaluation.rows import MOST_PARTITIONS, Scored, categories, store_scores
from liftmark.transforms.evaluation.stability import KEY, stability
from liftmark.transforms.evaluation.sweep import Extract
from liftmark.transforms.models.unfinished import UNFINISHED, find_shortfall
from liftmark.transforms.tables.monitoring import EVALUATION_BY_PERIOD, LATEST_COMPARISONS

ARRIVED = 0.95
NEEDS_OUTCOMES = ("positives", "auc", "gini", "auc_low", "auc_high", "ks", "observed_rate")
MEASURED = pl.selectors.matches(r"^(row_number|is_positive|weight|score_\d+)$")


class PeriodBaseline(NamedTuple):
    words: str
    scored: Scored | None
    """None: each model's first period."""
    is_training: bool = False


@step("Find the finished periods")
def settle_periods(run: Run[EvaluateSettings], rows: KeptRows) -> pl.DataFrame:
    """In order, each `period` with its `rows`, how many are `known`, and if it `is_finished`."""
    settings = run.settings
    sums = {"rows": pl.len(), "known": col.is_positive.count(), "positives": col.is_positive.sum()}
    counts = pl.concat(batch.group_by("period").agg(col.time.max(), **sums) for batch in rows)
    periods = counts.group_by("period").agg(col.time.max(), col(*sums).cast(pl.Int64).sum())
    if periods.is_empty():
        raise InputError("No row is left to evaluate: each lacks a time, a partition or a score.")
    if periods.height > MOST_PARTITIONS:
        raise InputError(
            f"There are {periods.height:,} periods, more than the limit of {MOST_PARTITIONS:,}. "
            "Choose a longer --every."
        )
    periods = periods.sort("period").with_columns(is_finished=col.known >= ARRIVED * col.rows)
    why = f"under {ARRIVED:.0%} of the scores have an outcome"
    if settings.horizon:
        is_over = col.time + timedelta(settings.horizon) <= run.as_of
        periods = periods.with_columns(col.is_finished & is_over)
        why = f"the horizon has not passed by --as-of {spelled_time(run.as_of)}, or {why}"
    elif short := find_shortfall(
        periods.filter("is_finished").with_columns(rows="known"), UNFINISHED
    ):
        periods = periods.with_columns(col.is_finished & (col.time < short.start))
        why += f", or some have yet to arrive: lately {short.words}"
    if pending := [
        period_name(p, settings.every) for p in periods.filter(~col.is_finished)["period"]
    ]:
        message = f"Pending, and in no figure that needs outcomes: {listing(pending)}. There {why}."
        run.findings.append(Finding("pending_periods", "info", message))
    if missing := without_outcome(periods):
        message = f"Left out {counted(missing, 'row')} of finished periods with no outcome."
        run.findings.append(Finding("rows_left_out", "info", message))
    return periods


def without_outcome(periods: pl.DataFrame) -> int:
    return int(periods.select((col.rows - col.known).filter("is_finished").sum()).item())


@step("Evaluate by period")
def write_periods(
    run: Run[EvaluateSettings],
    rows: KeptRows,
    periods: pl.DataFrame,
    models: Sequence[str],
    gated: Sequence[str],
) -> bool:
    """`rows` are those to judge by, and the pending. Gives whether the gates were applied here."""
    settings, starts = run.settings, periods["period"]
    names = pl.Series("partition", starts.cast(pl.String), pl.Enum(starts.cast(pl.String)))

    def by_period(batch: pl.DataFrame) -> pl.DataFrame:
        partition = names.gather(starts.search_sorted(batch["period"]))
        return batch.select(MEASURED).with_columns(partition, col.is_positive.fill_null(False))

    scored = store_scores(run.shards, rows.then(by_period), models, allows_unscored=True)
    baseline = _baseline(run, rows.where(col.is_finished), periods, models)
    run.decisions["baseline"] = baseline.words
    extracts: dict[str, Extract] = {"bins": bin_parts, "expected": expected_pairs}
    tables = [
        _of_model(run, swept_model(run, scored, index, extracts), periods, baseline)
        for index in filter(scored.has_scores, range(len(models)))
    ]
    # A run of one period has only earlier runs to be held to.
    is_gated_here = periods["is_finished"].sum() != 1 or baseline.scored is not None
    for table in tables:
        run.findings.extend(period_findings(table, settings.every))
        for name in GATES if is_gated_here and table[0]["model"] in gated else ():
            if (limit := getattr(settings, name)) is not None:
                gate = Gate(name, limit)
                run.findings.append(period_gate(gate, table, settings.every, baseline.is_training))
    finished = periods.filter("is_finished")["period"]
    if len(tables) > 1 and len(finished) > 1 and (latest := latest_finished(tables[0])):
        _compare(run, rows.where(col.period == latest["period"]).then(by_period), models)
    frames = (pl.DataFrame(table, EVALUATION_BY_PERIOD.schema) for table in tables)
    run.write(EVALUATION_BY_PERIOD, (turned(run, f["model"][0], scored.weighed(f)) for f in frames))
    for one in filter(None, (scored, baseline.scored)):
        one.release(run.shards.store)
    return is_gated_here


def _compare(run: Run[EvaluateSettings], rows: KeptRows, models: Sequence[str]) -> None:
    """A model that was the best over all periods may no longer be."""
    scored = store_scores(run.shards, rows, models, allows_unscored=True)
    sweeps = [swept_model(run, scored, n, {}, with_places=True).swept for n in range(len(models))]
    tests = comparisons(run.shards, scored, sweeps, frequencies=run.settings.frequency_weights)
    run.write(
        LATEST_COMPARISONS,
        tests.filter(col.row_count > 0).with_columns(period=col.partition.str.to_date()),
    )


def _baseline(
    run: Run[EvaluateSettings], rows: KeptRows, periods: pl.DataFrame, models: Sequence[str]
) -> PeriodBaseline:
    until = run.settings.baseline_until
    partitions = categories(next(iter(rows)).schema["partition"])
    training = roles_of(run.settings, partitions).named("training")
    if until:
        words, rows = (
            f"the periods before {spelled_time(until)}",
            rows.where(col.period < until.date()),
        )
        if not periods.filter("is_finished", col.period < until.date()).height:
            raise InputError(
                f"--baseline-until: no finished period starts before {spelled_time(until)}."
            )
    elif training and any(map(len, rows := rows.where(col.partition.is_in(training)))):
        words = ", ".join(training)
    else:
        return PeriodBaseline("the first period", None)
    one = pl.lit("baseline", pl.Enum(["baseline"]))
    batches = (batch.select(MEASURED, partition=one) for batch in rows)
    return PeriodBaseline(
        words, store_scores(run.shards, batches, models, allows_unscored=True), not until
    )


def _of_model(
    run: Run[EvaluateSettings], model: SweptModel, periods: pl.DataFrame, baseline: PeriodBaseline
) -> list[dict[str, Any]]:
    summary = model.swept.summary
    rows = with_expectations(summary.with_columns(measured()), model.swept.extracted("expected"))
    rows = rows.hstack(periods.select("period", "is_finished"))
    rows = rows.filter(col.positives + col.negatives > 0)
    if baseline.scored and baseline.scored.has_scores(model.index):
        source = swept_model(run, baseline.scored, model.index, {"bins": bin_parts})
        base = source.swept.summary.with_columns(measured()).row(0, named=True)
    else:
        has_auc = col.is_finished & col.auc.is_not_null()
        source, base = model, rows.sort(~has_auc, "period").row(0, named=True)
        base["auc"] = base["auc"] if base["is_finished"] else None
    bins = calibration(source.swept.extracted("bins")).filter(col.share > 0, group=base["group"])
    asked = rows.select("group", **dict.fromkeys(KEY[1:], 0)).join(
        bins.select(expected="share", threshold="lower_edge"),
        how="cross",
        maintain_order="left_right",
    )
    shifts = stability(counts_at(run.shards, model.scored, model.index, asked, summary), summary)
    found = []
    for row in rows.with_columns(
        *shifts["psi", "actual", "expected"], model=pl.lit(model.name)
    ).to_dicts():
        row["baseline_auc"] = base["auc"]
        if row["is_finished"]:
            found.append(row | judged(row, base))
        else:
            row["has_shifted"] = judged(row | {"auc": None}, base)["status"] == "red"
            found.append(row | dict.fromkeys((*NEEDS_OUTCOMES, "note")) | {"status": PENDING})
    return found
