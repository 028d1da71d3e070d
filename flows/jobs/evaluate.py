"""The evaluate job: scores that exist already, to a full review."""

from collections.abc import Iterable, Sequence
from datetime import date

import polars as pl
from polars import col

from liftmark.config.evaluate import EvaluateSettings
from liftmark.flows.runtime.run import Run
from liftmark.flows.runtime.upstream import LISTING_JOBS, upstream_run
from liftmark.flows.steps.churn import review
from liftmark.flows.steps.churn.campaigns import review_campaign
from liftmark.flows.steps.churn.kept_rows import KeptRows
from liftmark.flows.steps.churn.periods import settle_periods, without_outcome, write_periods
from liftmark.flows.steps.churn.score_rows import ScoreRows, find_rows
from liftmark.transforms.common.errors import InputError, suggestion
from liftmark.transforms.common.text import folded
from liftmark.transforms.common.time import period_starts
from liftmark.transforms.evaluation.rows import store_scores
from liftmark.transforms.tables import monitoring
from liftmark.transforms.tables.evaluation import EVALUATION

TABLES = (*review.TABLES, *monitoring.TABLES)
READ = "Read the labels and scores"


def steps(run: Run[EvaluateSettings]) -> None:
    settings = run.settings
    found = find_rows(run, run.load(settings.sources))
    if settings.time or settings.treatment:
        _through_time(run, found)
    else:
        _review(run, found.batches, found.models, gated=True)
        if found.join:
            found.join.account(0)


def _through_time(run: Run[EvaluateSettings], found: ScoreRows) -> None:
    """With no time, a campaign is one finished period."""
    settings, models, periods = run.settings, found.models, None
    period = period_starts(col.time, settings.every) if settings.time else pl.lit(date.min)
    batches = (batch.with_columns(period=period) for batch in found.batches)
    rows = run.do(READ, lambda: KeptRows.of(run.shards.store, batches))
    is_finished = pl.lit(True)
    if settings.time:
        periods = settle_periods(run, rows)
        is_finished = col.period.is_in(periods.filter("is_finished")["period"].implode())
    if found.join:
        found.join.account(0 if periods is None else without_outcome(periods))
    rows = rows.adding(is_finished=is_finished).where(
        ~col.is_finished | col.is_positive.is_not_null()
    )
    if settings.treatment:
        are_issued = upstream_run(settings.sources, *LISTING_JOBS) is not None
        rows = review_campaign(run, rows, models, are_issued)
    is_gated = periods is not None and write_periods(
        run, rows, periods, models, _judged(settings.gate_model, models) or models
    )
    if periods is None or periods["is_finished"].any():
        spent = pl.exclude("period", "is_finished", "treatment", "value")
        _review(
            run,
            (batch.select(spent) for batch in rows.where(col.is_finished)),
            models,
            gated=not is_gated,
        )
    else:
        run.write(EVALUATION, pl.DataFrame(schema=EVALUATION.schema))


def _review(
    run: Run[EvaluateSettings], batches: Iterable[pl.DataFrame], models: Sequence[str], gated: bool
) -> None:
    settings = run.settings
    scored = run.do(READ, lambda: store_scores(run.shards, batches, models, settings.date_order))
    if settings.calibrate:
        from liftmark.flows.steps.churn.calibrate import add_probabilities  # Slow to import.

        scored = add_probabilities(run, scored, settings.calibrate)
    review.review(run, scored, _judged(settings.gate_model, scored.models), gated=gated)


def _judged(wanted: Sequence[str], models: Sequence[str]) -> list[str]:
    by_folded = {folded(model): model for model in models}
    for name in wanted:
        if folded(name) not in by_folded:
            raise InputError(
                f"--gate-model: there is no model '{name}'. {suggestion(name, models)}"
            )
    return [by_folded[folded(name)] for name in wanted]
