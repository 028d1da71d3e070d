"""The steps of a model review, shared by every job that has labelled scores."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import polars as pl
from polars import col

from liftmark.config.review import ReviewSettings
from liftmark.flows.runtime.run import Run, step
from liftmark.flows.steps.churn.id_checks import id_findings
from liftmark.transforms.common.kernels import Array
from liftmark.transforms.evaluation import operating_points, stability
from liftmark.transforms.evaluation.baseline import Baseline
from liftmark.transforms.evaluation.checks import review_findings
from liftmark.transforms.evaluation.clusters import clustered_covariance
from liftmark.transforms.evaluation.comparisons import comparisons, matches
from liftmark.transforms.evaluation.confusion import (
    confusion_points,
    counts_at,
    curve_points,
    with_outcomes,
)
from liftmark.transforms.evaluation.gains import bin_parts, calibration, gain_cuts, gains
from liftmark.transforms.evaluation.gates import GATES, Evidence, Gate, gate_findings
from liftmark.transforms.evaluation.judgement import Judgement
from liftmark.transforms.evaluation.metrics import measured
from liftmark.transforms.evaluation.rankings import rankings
from liftmark.transforms.evaluation.roles import Roles, partition_roles
from liftmark.transforms.evaluation.rows import Scored, View
from liftmark.transforms.evaluation.sweep import Extract, Sweep, sweep
from liftmark.transforms.tables import evaluation as tables

if TYPE_CHECKING:
    from liftmark.config.evaluate import EvaluateSettings
    from liftmark.config.score import ScoreSettings
    from liftmark.config.train import TrainSettings

TABLES = tables.TABLES


@dataclass(frozen=True)
class SweptModel:
    """One model, swept."""

    index: int
    name: str
    swept: Sweep
    scored: Scored

    def named(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Spell out the model, each row's partition and its weighted counts."""
        partition = self.swept.summary["partition"].gather(rows["group"])
        return self.scored.weighed(rows).with_columns(partition, model=pl.lit(self.name))


def review(
    run: Run[Any],
    scored: Scored,
    judged: Sequence[str] | None = None,
    thresholds: pl.DataFrame | None = None,
) -> None:
    """Write the review's tables, and add its checks and gates to the findings.

    Gates judge the `judged` models, or all. `thresholds` come from `choose_thresholds`; without
    them they are chosen on these rows.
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
    if run.wants(tables.OPERATING_POINTS):
        write_operating_points(run, scored, models, roles, thresholds)
    baselines = _baselines(run, scored)
    shifts = write_stability(run, scored, models, roles, baselines)
    if _compares(run, scored):
        write_comparisons(run, scored, models, judgement, covariance)
    if run.wants(tables.RANKINGS):
        write_rankings(run, scored, models)
    run.shards.store.release(k for m in models for one in m.swept.places for k in one.kept)
    if run.settings.segment and run.wants(tables.EVALUATION_BY_SEGMENT):
        write_segments(run, scored)
    check(run, scored, Evidence(judgement, shifts, baselines), judged or scored.models)


def choose_thresholds(run: Run[Any], scored: Scored, chosen_on: str) -> pl.DataFrame:
    """Each model's threshold by each rule, on rows that are all in one partition."""
    extracts = {"best": _best_by(run.settings, scored)}
    models = [_sweep(run, scored, index, extracts) for index in range(len(scored.models))]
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
    extracts: dict[str, Extract] = {"bins": bin_parts}
    if run.wants(tables.CONFUSION):
        extracts["curve"] = partial(curve_points, keep_all=run.settings.all_thresholds)
    if run.wants(tables.GAINS):
        extracts["gains"] = gain_cuts
    if run.wants(tables.OPERATING_POINTS):
        extracts["best"] = _best_by(run.settings, scored)
    with_places = run.wants(tables.RANKINGS) or _compares(run, scored) or _is_clustered(run, scored)
    return [
        _sweep(run, scored, index, extracts, with_places=with_places)
        for index in range(len(scored.models))
    ]


@step("Allow for customers with several rows")
def allow_for_repeats(run: Run[Any], scored: Scored, models: Sequence[SweptModel]) -> Array:
    return clustered_covariance(run.shards, scored, [model.swept for model in models])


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
        thresholds = pl.Series("threshold", [None, *set(run.settings.threshold)], pl.Float64)
        groups = summary.filter(col.row_count > 0).select("group")
        added = _counts_at(run, scored, model, groups.join(thresholds.to_frame(), how="cross"))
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
) -> None:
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


@step("Measure calibration and stability")
def write_stability(
    run: Run[Any],
    scored: Scored,
    models: Sequence[SweptModel],
    roles: Roles,
    baselines: Sequence[Baseline],
) -> pl.DataFrame:
    bins = [model.named(calibration(model.swept.extracted("bins"))) for model in models]
    run.write(tables.CALIBRATION, pl.concat(bins))
    run.write(tables.SCORE_DISTRIBUTION, pl.concat(bins))

    def shifts_of(model: SweptModel, its_bins: pl.DataFrame) -> pl.DataFrame:
        asked = stability.reference_bins(
            model.name, its_bins, baselines, model.swept.summary, roles
        )
        counted = _counts_at(run, scored, model, asked)
        return model.named(stability.stability(counted, model.swept.summary))

    shifts = pl.concat(map(shifts_of, models, bins))
    run.write(tables.STABILITY, shifts)
    return shifts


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
        (piece for m in models for piece in rankings(run.shards, scored, m.index, m.swept)),
    )


@step("Evaluate by segment")
def write_segments(run: Run[Any], scored: Scored) -> None:
    def by_segment(model: int, segment: int) -> pl.DataFrame:
        view = View(model, segment=f"segment_{segment}")
        summary = sweep(
            run.shards, scored, view, frequencies=run.settings.frequency_weights
        ).summary
        return scored.weighed(
            summary.filter(col.row_count > 0).with_columns(measured())
        ).with_columns(
            model=pl.lit(scored.models[model]),
            segment_by=pl.lit(run.settings.segment[segment]),
        )

    models, segments = range(len(scored.models)), range(len(run.settings.segment))
    run.write(tables.EVALUATION_BY_SEGMENT, (by_segment(m, s) for m in models for s in segments))


@step("Run the checks and gates")
def check(run: Run[Any], scored: Scored, evidence: Evidence, judged: Sequence[str]) -> None:
    for name in GATES:
        if (limit := getattr(run.settings, name)) is not None:
            run.findings.extend(gate_findings(Gate(name, limit), evidence, judged))
    run.findings.extend(review_findings(evidence.judgement, evidence.stability))
    run.findings.extend(id_findings(run, scored, evidence.judgement.roles))


def _baselines(run: Run[Any], scored: Scored) -> list[Baseline]:
    found: dict[str, Baseline] = {}
    for reference, read in (("previous_run", run.previous), ("first_run", run.anchor)):
        evaluation, bins = read(tables.EVALUATION), read(tables.SCORE_DISTRIBUTION)
        if evaluation is not None and bins is not None:
            baseline = Baseline.of(
                reference, evaluation, bins, scored.models, run.settings.date_order
            )
            found.setdefault(evaluation["run_id"][0], baseline)
    return list(found.values())


def _compares(run: Run[Any], scored: Scored) -> bool:
    """Models that scored different rows can be ranked only by comparing them."""
    is_needed = len(set(scored.blank_marks)) > 1
    return is_needed or (len(scored.models) > 1 and run.wants(tables.COMPARISONS))


def _sweep(
    run: Run[Any],
    scored: Scored,
    index: int,
    extracts: dict[str, Extract],
    *,
    with_places: bool = False,
) -> SweptModel:
    swept = sweep(
        run.shards,
        scored,
        View(index),
        frequencies=run.settings.frequency_weights,
        with_places=with_places,
        extracts=extracts,
    )
    return SweptModel(index, scored.models[index], swept, scored)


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
