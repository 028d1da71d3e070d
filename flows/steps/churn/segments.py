"""The review of each --segment."""

from collections.abc import Sequence
from typing import Any

import polars as pl
from polars import col

from liftmark.flows.runtime.run import Run, step
from liftmark.flows.steps.churn.swept import is_reversed, turned
from liftmark.transforms.evaluation.judgement import Judgement
from liftmark.transforms.evaluation.metrics import measured
from liftmark.transforms.evaluation.operating_points import GIVEN
from liftmark.transforms.evaluation.rows import Scored, View
from liftmark.transforms.evaluation.segments import fairness_findings, with_rates
from liftmark.transforms.evaluation.sweep import sweep
from liftmark.transforms.tables.evaluation import EVALUATION_BY_SEGMENT

RULES = (GIVEN, "profit_in_budget", "profit", "budget", "youden")


@step("Evaluate by segment")
def write_segments(
    run: Run[Any], scored: Scored, points: pl.DataFrame, judgement: Judgement, judged: Sequence[str]
) -> None:
    """`points` are the operating points, of which the campaign's own rule gives the threshold."""
    settings = run.settings

    def thresholds(model: str, partitions: pl.Series) -> pl.Series:
        if settings.threshold:
            given = settings.threshold[0] * (-1 if is_reversed(run, model) else 1)
            return pl.repeat(given, len(partitions), dtype=pl.Float64, eager=True)
        own = turned(run, model, points.filter(model=model))
        rules = (getattr(settings, "threshold_rule", None), *RULES, *own["rule"])
        chosen = own.filter(col.rule.is_in([next((r for r in rules if r in own["rule"]), None)]))
        return partitions.replace_strict(
            *chosen["partition", "threshold"], default=None, return_dtype=pl.Float64
        )

    def by_segment(index: int, segment: int) -> pl.DataFrame:
        view, model = View(index, segment=f"segment_{segment}"), scored.models[index]
        summary = sweep(run.shards, scored, view, frequencies=settings.frequency_weights).summary
        rows = (
            with_rates(run.shards, scored, view, summary, thresholds(model, summary["partition"]))
            .filter(col.row_count > 0)
            .with_columns(
                *measured(), model=pl.lit(model), segment_by=pl.lit(settings.segment[segment])
            )
        )
        if model in judged:
            run.findings.extend(fairness_findings(rows.filter(partition=judgement.partition)))
        return turned(run, model, scored.weighed(rows))

    models, segments = range(len(scored.models)), range(len(settings.segment))
    run.write(EVALUATION_BY_SEGMENT, (by_segment(m, s) for m in models for s in segments))
