"""The job's main figure over its runs."""

from collections.abc import Mapping

import polars as pl
from polars import col

from liftmark.transforms.report import charts
from liftmark.transforms.report.content import Panel, Section, section
from liftmark.transforms.report.recommenders import BASELINE, full_lists
from liftmark.transforms.report.review import judge
from liftmark.transforms.report.tables import History, RunTables
from liftmark.transforms.report.wording import shown

MOST_RUNS = 200
_GATES = {"field": "gates", "type": "nominal", "title": "Gates"}


def trend_section(tables: RunTables, history: History) -> Section:
    return section("Trend", _trend(tables, history))


def _trend(tables: RunTables, history: History) -> Panel | None:
    if focus := judge(tables):
        models = focus.models[: len(charts.COLOURS)]
        rows = history("evaluation").filter(col.model.is_in(models), partition=focus.partition)
        return _panel(
            rows.with_columns(name="model"),
            charts.axis("auc", "AUC", ".3f", zero=False),
            charts.colours(models),
            f"AUC on {shown(focus.partition)}. A steady fall means that a model is going stale.",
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
    rows: pl.DataFrame, y: charts.Spec, legend: Mapping[str, str], reading: str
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
    title = f"Over the last {run_count} runs"
    return Panel(title, reading, chart, wide=True)
