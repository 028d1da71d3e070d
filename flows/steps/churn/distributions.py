"""How scores are distributed: against what happened, and against earlier scores."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from liftmark.flows.runtime.run import Run, step
from liftmark.flows.steps.churn.swept import SweptModel, turned
from liftmark.transforms.evaluation import stability
from liftmark.transforms.evaluation.baseline import Baseline
from liftmark.transforms.evaluation.confusion import counts_at
from liftmark.transforms.evaluation.gains import calibration
from liftmark.transforms.evaluation.judgement import Judgement
from liftmark.transforms.evaluation.probabilities import (
    calibration_findings,
    calibration_summary,
    with_tests,
)
from liftmark.transforms.evaluation.roles import Roles
from liftmark.transforms.evaluation.rows import Scored
from liftmark.transforms.tables import evaluation as tables


@step("Measure calibration")
def write_calibration(
    run: Run[Any], models: Sequence[SweptModel], judgement: Judgement, judged: Sequence[str]
) -> list[pl.DataFrame]:
    """Gives each model's bins."""
    named, summaries = [], []
    for model in models:
        bins, summary = calibration(model.swept.extracted("bins")), model.swept.summary
        named.append(model.named(with_tests(bins, summary)))
        found = calibration_summary(bins, model.swept.extracted("odds"), summary)
        summaries += [row | {"model": model.name} for row in found]
    for row in summaries:
        if row["model"] in judged and row["partition"] == judgement.partition:
            # With periods, the rate has been judged on the latest.
            run.findings.extend(calibration_findings(row, "baseline" not in run.decisions))
    run.write(tables.CALIBRATION, pl.concat(named))
    run.write(tables.SCORE_DISTRIBUTION, pl.concat(named))
    run.write(
        tables.CALIBRATION_SUMMARY, pl.DataFrame(summaries, tables.CALIBRATION_SUMMARY.schema)
    )
    return named


@step("Measure stability")
def write_stability(
    run: Run[Any],
    models: Sequence[SweptModel],
    bins: Sequence[pl.DataFrame],
    roles: Roles,
    baselines: Sequence[Baseline],
) -> pl.DataFrame:
    def shifts_of(model: SweptModel, its_bins: pl.DataFrame) -> pl.DataFrame:
        own, summary = turned(run, model.name, its_bins), model.swept.summary
        earlier = [
            replace(b, distribution=turned(run, model.name, b.distribution)) for b in baselines
        ]
        asked = stability.reference_bins(model.name, own, earlier, summary, roles)
        counted = counts_at(run.shards, model.scored, model.index, asked, summary)
        return model.named(stability.stability(counted, summary))

    shifts = pl.concat(map(shifts_of, models, bins))
    run.write(tables.STABILITY, shifts)
    return shifts


def earlier_baselines(run: Run[Any], scored: Scored) -> list[Baseline]:
    found: dict[str, Baseline] = {}
    for reference, read in (("previous_run", run.previous), ("first_run", run.anchor)):
        evaluation, bins = read(tables.EVALUATION), read(tables.SCORE_DISTRIBUTION)
        if evaluation is not None and bins is not None:
            baseline = Baseline.of(
                reference, evaluation, bins, scored.models, run.settings.date_order
            )
            found.setdefault(evaluation["run_id"][0], baseline)
    return list(found.values())
