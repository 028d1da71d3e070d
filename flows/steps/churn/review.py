"""The steps of a model review, shared by every job that has labelled scores."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import polars as pl
from polars import col

from liftmark.config.review import ReviewSettings
from liftmark.flows.runtime.run import Run, step
from liftmark.flows.steps.churn.distributions import (
    earlier_baselines,
    write_calibration,
    write_stability,
)
from liftmark.flows.steps.churn.id_checks import id_findings
from liftmark.flows.steps.churn.segments import write_segments
from liftmark.flows.steps.churn.swept import SweptModel, swept_model, turned
from liftmark.transforms.common.kernels import Array
from liftmark.transforms.evaluation import operating_points
from liftmark.transforms.evaluation.checks import review_findings
from liftmark.transforms.evaluation.clusters import clustered_covariance
from liftmark.transforms.evaluation.comparisons import comparisons, matches
from liftmark.transforms.evaluation.confusion import (
    confusion_points,
    counts_at,
    curve_points,
    with_outcomes,
)
from liftmark.transforms.evaluation.gains import bin_parts, gain_cuts, gains
from liftmark.transforms.evaluation.gates import GATES, Evidence, Gate, gate_findings
from liftmark.transforms.evaluation.judgement import Judgement
from liftmark.transforms.evaluation.metrics import measured
from liftmark.transforms.evaluation.probabilities import odds_cells
from liftmark.transforms.evaluation.rankings import rankings
from liftmark.transforms.evaluation.roles import Roles, partition_roles
from liftmark.transforms.evaluation.rows import Scored
from liftmark.transforms.evaluation.sweep import Extract
from liftmark.transforms.tables import evaluation as tables

if TYPE_CHECKING:
    from liftmark.config.evaluate import EvaluateSettings
    from liftmark.config.score import ScoreSettings
    from liftmark.config.train import TrainSettings

TABLES = tables.TABLES


def review(
    run: Run[Any],
    scored: Scored,
    judged: Sequence[str] | None = None,
    thresholds: pl.DataFrame | None = None,
    *,
    gated: bool = True,
) -> None:
    """Write the review's tables, and add its checks and gates to the findings.

    Gates judge the `judged` models, or all. `thresholds` come from `choose_thresholds`; without
    them they are chosen on these rows. Where periods are judged, this review is not `gated`.
    """
    models = sweep_models(run, scored)
    with_rows = pl.concat(model.swept.summary for model in models).filter(col.row_count > 0)
    roles = roles_of(run.settings, with_rows.unique("group").sort("group")["partition"].to_list())
    run.latest_time = run.latest_time or max(roles.order.starts.values(), default=None)
    covariance = allow_for_repeats(run, scored, models) if _is_clustered(run, scored) else None
    evaluation = write_evaluation(run, models, roles, covariance)
    selected = judged if judged and thresholds is not None else ()
    judgement = Judgement(evaluation.to_dicts(), roles, selected=selected)
    write_curves(run, scored, models)
    points = pl.DataFrame()
    if _needs_thresholds(run):
        points = write_operating_points(run, scored, models, roles, thresholds)
    baselines = earlier_baselines(run, scored)
    bins = write_calibration(run, models, judgement, judged or scored.models)
    shifts = write_stability(run, models, bins, roles, baselines)
    if _compares(run, scored):
        write_comparisons(run, scored, models, judgement, covariance)
    if run.wants(tables.RANKINGS):
        write_rankings(run, scored, models)
    run.shards.store.release(k for m in models for one in m.swept.places for k in one.kept)
    if run.settings.segment and run.wants(tables.EVALUATION_BY_SEGMENT):
        write_segments(run, scored, points, judgement, judged or scored.models)
    check(
        run,
        scored,
        Evidence(judgement, shifts, baselines),
        (judged or scored.models) if gated else None,
    )


def choose_thresholds(run: Run[Any], scored: Scored, chosen_on: str) -> pl.DataFrame:
    """Each model's threshold by each rule, on rows that are all in one partition."""
    extracts = {"best": _best_by(run.settings, scored)}
    models = [swept_model(run, scored, index, extracts) for index in range(len(scored.models))]
    return pl.concat(
        _best_thresholds(model).with_columns(model=pl.lit(model.name), chosen_on=pl.lit(chosen_on))
        for model in models
    )


def roles_of(
    settings: "EvaluateSettings | TrainSettings | ScoreSettings", partitions: Sequence[str]
) -> Roles:
    return partition_roles(
        partitions,
        settings.training_partition,
        settings.validation_partition,
        settings.testing_partition,
        settings.date_order,
    )


@step("Sort and count the scores")
def sweep_models(run: Run[Any], scored: Scored) -> list[SweptModel]:
    extracts: dict[str, Extract] = {"bins": bin_parts, "odds": odds_cells}
    if run.wants(tables.CONFUSION):
        extracts["curve"] = partial(curve_points, keep_all=run.settings.all_thresholds)
    if run.wants(tables.GAINS):
        extracts["gains"] = gain_cuts
    if _needs_thresholds(run):
        extracts["best"] = _best_by(run.settings, scored)
    with_places = run.wants(tables.RANKINGS) or _compares(run, scored) or _is_clustered(run, scored)
    return [
        swept_model(run, scored, index, extracts, with_places=with_places)
        for index in range(len(scored.models))
    ]


@step("Allow for customers with several rows")
def allow_for_repeats(run: Run[Any], scored: Scored, models: Sequence[SweptModel]) -> Array:
    return clustered_covariance(run.shards, scored, [model.swept for model in models])


def _needs_thresholds(run: Run[Any]) -> bool:
    return run.wants(tables.OPERATING_POINTS) or bool(run.settings.segment)


def _is_clustered(run: Run[Any], scored: Scored) -> bool:
    return scored.is_panel and not run.settings.frequency_weights


@step("Measure AUC and Gini")
def write_evaluation(
    run: Run[Any], models: Sequence[SweptModel], roles: Roles, covariance: Array | None
) -> pl.DataFrame:
    def summary(model: SweptModel) -> pl.DataFrame:
        if covariance is None:
            return model.swept.summary
        variance = pl.Series(covariance[:, model.index, model.index], nan_to_null=True)
        return model.swept.summary.with_columns(clustered_variance=variance)

    counts_rows = not run.settings.frequency_weights
    evaluation = (
        pl.concat(model.named(summary(model).with_columns(measured())) for model in models)
        .filter(col.partition.is_in(list(roles.of)))
        .with_columns(
            role=col.partition.replace_strict(roles.of, return_dtype=pl.String),
            positive_cases=col.positive_rows if counts_rows else col.positives,
            negative_cases=col.row_count - col.positive_rows if counts_rows else col.negatives,
        )
    )
    run.write(tables.EVALUATION, evaluation)
    return evaluation


@step("Trace the ROC and gains curves")
def write_curves(run: Run[Any], scored: Scored, models: Sequence[SweptModel]) -> None:
    def confusion(model: SweptModel) -> Iterator[pl.DataFrame]:
        summary = model.swept.summary
        given = pl.Series("threshold", [None, *set(run.settings.threshold)], pl.Float64)
        thresholds = turned(run, model.name, given.to_frame())
        groups = summary.filter(col.row_count > 0).select("group")
        added = _counts_at(run, scored, model, groups.join(thresholds, how="cross"))
        for points in confusion_points(model.swept, added, keep_all=run.settings.all_thresholds):
            yield _with_outcomes(run, model, points)

    run.write(tables.CONFUSION, (piece for model in models for piece in confusion(model)))
    run.write(tables.GAINS, (m.named(gains(m.swept.extracted("gains"))) for m in models))


@step("Choose thresholds")
def write_operating_points(
    run: Run[Any],
    scored: Scored,
    models: Sequence[SweptModel],
    roles: Roles,
    thresholds: pl.DataFrame | None,
) -> pl.DataFrame:
    def points(model: SweptModel) -> pl.DataFrame:
        summary = model.swept.summary
        if thresholds is None:
            asked = operating_points.on_partitions(
                _best_thresholds(model), summary, roles.for_tuning
            )
        else:
            its_own = thresholds.filter(model=model.name)
            asked = operating_points.on_partitions(its_own, summary, its_own["chosen_on"].to_list())
        return _with_outcomes(run, model, _counts_at(run, scored, model, asked))

    chosen = pl.concat(map(points, models))
    run.write(tables.OPERATING_POINTS, chosen)
    run.findings.extend(campaign_of(run.settings).findings(chosen))
    return chosen


@step("Compare the models")
def write_comparisons(
    run: Run[Any],
    scored: Scored,
    models: Sequence[SweptModel],
    judgement: Judgement,
    covariance: Array | None,
) -> None:
    sweeps = [model.swept for model in models]
    tests = comparisons(
        run.shards,
        scored,
        sweeps,
        frequencies=run.settings.frequency_weights,
        covariance=covariance,
    )
    run.write(tables.COMPARISONS, tests.filter(col.partition.is_in(list(judgement.roles.of))))
    if uneven := matches(tests, judgement):
        run.decisions["shared_rows"] = uneven


@step("Rank the rows")
def write_rankings(run: Run[Any], scored: Scored, models: Sequence[SweptModel]) -> None:
    run.write(
        tables.RANKINGS,
        (
            turned(run, m.name, piece)
            for m in models
            for piece in rankings(run.shards, scored, m.index, m.swept)
        ),
    )


@step("Run the checks and gates")
def check(run: Run[Any], scored: Scored, evidence: Evidence, judged: Sequence[str] | None) -> None:
    for name in GATES:
        if judged and (limit := getattr(run.settings, name)) is not None:
            run.findings.extend(gate_findings(Gate(name, limit), evidence, judged))
    run.findings.extend(review_findings(evidence.judgement, evidence.stability))
    run.findings.extend(id_findings(run, scored, evidence.judgement.roles))


def _compares(run: Run[Any], scored: Scored) -> bool:
    """Models that scored different rows can be ranked only by comparing them."""
    is_needed = len(set(scored.blank_marks)) > 1
    return is_needed or (len(scored.models) > 1 and run.wants(tables.COMPARISONS))


def campaign_of(settings: ReviewSettings) -> operating_points.Campaign:
    return operating_points.Campaign(
        settings.customer_value, settings.contact_cost, settings.success_rate, settings.budget
    )


def _best_by(settings: ReviewSettings, scored: Scored) -> Extract:
    campaign = replace(campaign_of(settings), weight_unit=scored.weight_unit)
    return partial(operating_points.best_in_range, rules=campaign.rules)


def _best_thresholds(model: SweptModel) -> pl.DataFrame:
    return operating_points.best_thresholds(model.swept.extracted("best"), model.swept.summary)


def _counts_at(
    run: Run[Any], scored: Scored, model: SweptModel, asked: pl.DataFrame
) -> pl.DataFrame:
    return counts_at(run.shards, scored, model.index, asked, model.swept.summary)


def _with_outcomes(run: Run[Any], model: SweptModel, points: pl.DataFrame) -> pl.DataFrame:
    outcomes = with_outcomes(points, model.swept.summary)
    return model.named(outcomes).with_columns(profit=campaign_of(run.settings).profit)
