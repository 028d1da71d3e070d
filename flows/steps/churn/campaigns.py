"""What a campaign did, and the rows that still show how well the model ranks."""

from collections.abc import Sequence

import polars as pl
from polars import col

from liftmark.config.evaluate import EvaluateSettings
from liftmark.flows.runtime.run import Run, step
from liftmark.flows.steps.churn.kept_rows import KeptRows
from liftmark.transforms.common.errors import InputError, counted
from liftmark.transforms.common.findings import Finding
from liftmark.transforms.evaluation import campaign
from liftmark.transforms.evaluation.rows import categories
from liftmark.transforms.evaluation.uplift import qini_curves
from liftmark.transforms.tables.monitoring import CAMPAIGN_EFFECT, UPLIFT, UPLIFT_EVALUATION

NO_CONTROL = (
    "Nobody was held back from {}, so the calls cannot be measured there, and those that worked "
    "count against the model. Issue lists with --control."
)


def review_campaign(
    run: Run[EvaluateSettings], rows: KeptRows, models: Sequence[str], are_issued: bool
) -> KeptRows:
    """Gives the rows without the treated, for whom the untreated then stand."""
    settings = run.settings
    weight = col.weight if settings.weight else pl.lit(1.0)
    finished = rows.where(col.is_finished).adding(weight=weight)
    counts = (
        b.group_by("period", "treatment").agg(col.weight.sum(), rows=pl.len()) for b in finished
    )
    sizes = (
        pl.concat(counts)
        .group_by("period", "treatment")
        .agg(col.weight.sum(), col.rows.cast(pl.Int64).sum())
    )
    sizes = sizes.filter(col.weight > 0)
    groups = categories(sizes.schema["treatment"])
    if sizes.is_empty():
        return rows
    if are_issued and "control" not in sizes["treatment"].cast(pl.String):
        run.findings.append(Finding("no_control", "warning", NO_CONTROL.format("these lists")))
        return rows
    untreated = campaign.untreated_group(groups, settings.untreated, settings.treatment or "")
    run.decisions["untreated"] = untreated
    in_groups, is_untreated = sizes.drop_nulls("treatment"), col.treatment == untreated
    for group in sorted(set(groups) - set(in_groups["treatment"])):
        raise InputError(
            f"The group '{group}' is empty: none of its rows has a score and an outcome."
        )
    tested = in_groups.filter(is_untreated.any().over("period"))
    if lacking := in_groups["period"].n_unique() - tested["period"].n_unique():
        message = NO_CONTROL.format(counted(lacking, "period"))
        run.findings.append(Finding("no_control", "warning", message))
    if tested["treatment"].n_unique() < 2:
        raise InputError("No period has both a treated and an untreated row with an outcome.")
    is_tested = col.period.is_in(tested["period"].implode()) & col.treatment.is_not_null()
    experiment = finished.where(is_tested)
    if (factors := campaign.balancing_weights(tested)) is not None:
        experiment = _reweighted(experiment, factors)
        message = (
            "The groups' shares differ by period, so each is weighted to the same mix of periods."
        )
        run.findings.append(Finding("groups_reweighted", "info", message))
    write_effects(run, experiment, len(models), untreated)
    if run.wants(UPLIFT) or run.wants(UPLIFT_EVALUATION):
        treated = sorted(set(tested["treatment"]) - {untreated})
        is_weighted = settings.weight or factors is not None
        plain = experiment if is_weighted else experiment.then(lambda batch: batch.drop("weight"))
        write_uplift(run, plain, models, treated, untreated)

    message = (
        f"The models are reviewed on the customers who were not treated, such as '{untreated}'."
    )
    run.findings.append(Finding("untreated_only", "info", message))
    left_alone = rows.where(~(col.is_finished & is_tested & ~is_untreated))
    if not sizes["treatment"].has_nulls():
        return left_alone
    whole = col.weight.sum().over("period")
    factors = tested.with_columns(factor=whole / col.weight).filter(is_untreated)
    return _reweighted(left_alone.adding(weight=weight), factors)


def _reweighted(rows: KeptRows, factors: pl.DataFrame) -> KeptRows:
    def reweighted(batch: pl.DataFrame) -> pl.DataFrame:
        found = batch.select(keys := ["period", "treatment"]).join(
            factors, keys, "left", maintain_order="left"
        )
        return batch.with_columns(col.weight * found["factor"].fill_null(1))

    return rows.then(reweighted)


@step("Measure the campaign")
def write_effects(
    run: Run[EvaluateSettings], rows: KeptRows, model_count: int, untreated: str
) -> None:
    settings, outcome = run.settings, col.is_positive.cast(pl.Float64)
    added = {"outcome": outcome}
    if settings.value:
        added["money"] = outcome * col.value.fill_null(0)
    rows, measures = rows.adding(**added), [*added, *(f"score_{n}" for n in range(model_count))]
    means = campaign.group_means(rows, measures, settings.frequency_weights)
    clustered = {}
    if settings.time and "id" in run.decisions and not settings.frequency_weights:
        run.warehouse.database.add("pulls", (campaign.pulls(batch, means) for batch in rows))
        leads = run.warehouse.database.read("clustered_leads", untreated=untreated)
        clustered = {(group, measure): max(0, v or 0) for group, measure, v in leads.rows()}
    found = campaign.effects(means, untreated, lambda *key: clustered.get(key))
    table = pl.DataFrame(list(found), CAMPAIGN_EFFECT.schema)
    if worth := settings.customer_value:
        ends = {"": "effect", "_low": "effect_high", "_high": "effect_low"}
        table = table.with_columns(
            **{f"value_saved{n}": -col(e) * col.customers * worth for n, e in ends.items()}
        )
    run.write(CAMPAIGN_EFFECT, table)
    for group in table.filter(~col.looks_random)["group"]:
        message = (
            f"The scores of '{group}' differ from those of '{untreated}' beyond chance, so the "
            "groups were not drawn at random, and their difference is no effect of the campaign."
        )
        run.findings.append(Finding("groups_not_random", "warning", message))


@step("Trace the Qini curves")
def write_uplift(
    run: Run[EvaluateSettings],
    rows: KeptRows,
    models: Sequence[str],
    treated: Sequence[str],
    untreated: str,
) -> None:
    found = pl.concat(
        c for one in treated for c in qini_curves(run.shards, rows, models, one, untreated)
    )
    run.write(UPLIFT, found)
    run.write(UPLIFT_EVALUATION, found.filter(percent=100))
