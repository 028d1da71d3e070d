"""The job's main figure over its runs."""

from collections.abc import Mapping

import polars as pl
from polars import col

from liftmark.transforms.evaluation.judgement import Judgement
from liftmark.transforms.evaluation.roles import Roles
from liftmark.transforms.report import charts
from liftmark.transforms.report.content import Panel, Section, section
from liftmark.transforms.report.recommenders import BASELINE, full_lists
from liftmark.transforms.report.review import judge
from liftmark.transforms.report.tables import History, RunTables
from liftmark.transforms.report.wording import shown

MOST_RUNS = 200
_GATES = {"field": "gates", "type": "nominal", "title": "Gates"}


def trend_section(tables: RunTables, history: History) -> Section:
    return section("Trend", _trend(tables, history), _of_lists(tables, history))


def _of_lists(tables: RunTables, history: History) -> Panel | None:
    if "call_list_summary" not in tables:
        return None
    return _panel(
        history("call_list_summary").with_columns(name=pl.lit("mean risk")),
        charts.axis("mean_score", "Mean risk of the customers", ".0%"),
        charts.colours(["mean risk"]),
        "A jump means that the customers, or their export, have changed.",
        "Risk over the last {} lists",
    )


def _judged_aucs(tables: RunTables, history: History, focus: Judgement) -> pl.DataFrame:
    """Of each run, the period or partition that it was judged on, which may be a new one."""
    if "evaluation_by_period" in tables:
        periods = history("evaluation_by_period").drop_nulls("auc")
        return periods.filter(col.period == col.period.max().over("run_id"))

    def judged(rows: pl.DataFrame) -> pl.DataFrame:
        roles = dict(rows.select("partition", "role").rows())
        earlier = Roles.recorded(roles, tables.given.get("date_order"))
        name = earlier.judged[-1] if earlier.series and earlier.judged else focus.partition
        return rows.filter(partition=name)

    return pl.concat(map(judged, history("evaluation").partition_by("run_id")[-MOST_RUNS:]))


def _trend(tables: RunTables, history: History) -> Panel | None:
    if focus := judge(tables):
        models = focus.models[: len(charts.COLOURS)]
        rows = _judged_aucs(tables, history, focus).filter(col.model.is_in(models))
        is_timed = focus.roles.series or "evaluation_by_period" in tables
        where = "each run's latest period" if is_timed else shown(focus.partition)
        return _panel(
            rows.with_columns(name="model"),
            charts.axis("auc", "AUC", ".3f", zero=False),
            charts.colours(models),
            f"AUC on {where}. A steady fall means that a model is going stale.",
        )
    if results := full_lists(tables):
        k, partition = results[0]["k"], results[0]["partition"]
        rows = history("recommender_evaluation").filter(k=k, partition=partition)
        selected = rows.filter("selected").with_columns(name=pl.lit("the selected method"))
        return _panel(
            pl.concat([rows.filter(method=BASELINE).with_columns(name="method"), selected]),
            charts.axis("ndcg", f"nDCG@{k}", ".3f"),
            charts.colours(["the selected method"]) | {BASELINE: charts.GREY},
            "The gap between the lines is what personal lists add over the most popular items.",
        )
    if drifts := sorted(tables.rows("feature_drift"), key=lambda row: -row["psi"])[:5]:
        features = [row["feature"] for row in drifts]
        return _panel(
            history("feature_drift")
            .filter(col.feature.is_in(features))
            .with_columns(name="feature"),
            charts.axis("psi", "Population stability index", ".3f"),
            charts.colours(features),
            "How far the most changed columns are from training. Above 0.25, train again.",
        )
    if "interaction_summary" in tables:
        return _panel(
            history("interaction_summary").with_columns(name=pl.lit("pairs")),
            charts.axis("pair_count", "Pairs of a user and an item", ",f"),
            charts.colours(["pairs"]),
            "How much data each run had. A sudden drop suggests a missing file.",
        )
    return None


def _panel(
    rows: pl.DataFrame,
    y: charts.Spec,
    legend: Mapping[str, str],
    reading: str,
    title: str = "Over the last {} runs",
) -> Panel | None:
    is_rerun = col.started_at < col.started_at.max().over("as_of")
    is_recent = col.as_of.rank("dense", descending=True) <= MOST_RUNS
    rows = rows.drop_nulls(y["field"]).filter(~is_rerun, is_recent)
    run_count = rows["run_id"].n_unique()
    if run_count < 2:
        return None
    series = (
        rows.sort("as_of")
        .group_by("name", maintain_order=True)
        .agg(
            y["field"],
            time=col.as_of.dt.epoch("ms"),
            gates=pl.when("passed").then(pl.lit("passed")).otherwise(pl.lit("failed")),
        )
    )
    x = charts.time_axis("As of (UTC)", rows.select(col.as_of.max() - col.as_of.min()).item())
    chart = charts.lines(series.to_dicts(), x, y, legend, dots=True, hints=[_GATES])
    if not rows["passed"].all():
        charts.ring(chart, "datum.gates === 'failed'")
        reading += " A red ring marks a run that failed a gate."
    return Panel(title.format(run_count), reading, chart, wide=True)
