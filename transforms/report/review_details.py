"""The sections of a review after the curves: thresholds, comparisons, segments and stability."""

import polars as pl
from polars import col

from liftmark.transforms.evaluation.checks import reference_name
from liftmark.transforms.evaluation.judgement import Judgement
from liftmark.transforms.report import charts
from liftmark.transforms.report.content import Grid, Heading, Panel, Row, Section, section, words
from liftmark.transforms.report.curves import Curves, ranking_section, rule_title, slider_panel
from liftmark.transforms.report.review import SIGNIFICANCE, judge
from liftmark.transforms.report.tables import RunTables
from liftmark.transforms.report.validation import calibration_panel, deciles_panel, flagged_panel
from liftmark.transforms.report.wording import (
    NO_VALUE,
    amount,
    decimal,
    excerpt,
    p_value,
    percent,
    shown,
    threshold_text,
    titled,
)

MOST_ROWS = 60
MOST_INTERVALS = 30
MOST_SEGMENT_COLUMNS = 8
MOST_SEGMENTS = 20


def review_sections(tables: RunTables) -> list[Section]:
    focus = judge(tables)
    if focus is None:
        return []
    curves = Curves(tables, focus)
    return [
        ranking_section(curves),
        curves.switchable("Threshold", slider_panel(curves), _operating_points(tables, focus)),
        section("Segments", *_segments(tables, focus), flagged_panel(tables, focus)),
    ]


def evidence_section(tables: RunTables) -> Section:
    focus = judge(tables)
    makers = (_intervals, _comparisons, deciles_panel, calibration_panel, _all_metrics)
    panels = [panel(tables, focus) for panel in makers if focus]
    return section("Evidence", *panels, _stability(tables))


def _operating_points(tables: RunTables, focus: Judgement) -> Panel | None:
    points = tables.query(
        "operating_points", lambda rows: rows.filter(model=focus.model, partition=focus.partition)
    )
    if not points:
        return None
    has_profit = any(point["profit"] is not None for point in points)
    titles = ["Threshold", "Flagged", "Positives caught", "Precision", *["Profit"] * has_profit]
    rows = [
        [
            rule_title(point["rule"]),
            threshold_text(point["threshold"]),
            amount(point["tp"] + point["fp"]),
            percent(point["tpr"], 1),
            percent(point["precision"], 1),
            *[amount(point["profit"])] * has_profit,
        ]
        for point in points
    ]
    source = f"chosen on {shown(points[0]['chosen_on'])}"
    if points[0]["in_sample"]:
        source = "chosen on these same rows, which flatters them"
    else:
        source += ", so here another may happen to do a little better"
    return Panel(
        f"Suggested thresholds for {focus.model}",
        f"What each would do on {shown(focus.partition)}. They were {source}.",
        Grid([words("Aim"), *map(Heading, titles)], rows),
        wide=True,
    )


def _intervals(tables: RunTables, focus: Judgement) -> Panel | None:
    rows = [r for r in tables.rows("evaluation", partition=focus.partition) if r["auc"] is not None]
    if len(rows) < 2:
        return None
    best = sorted(rows, key=lambda row: focus.models.index(row["model"]))[:MOST_INTERVALS]
    return Panel(
        f"AUC on {focus.partition}",
        "The bar is the 95% interval: where the AUC would likely fall with many more customers.",
        charts.auc_intervals(best, "model", charts.colours(focus.models)),
        note=excerpt(len(best), len(rows), "models", "evaluation"),
    )


def _comparisons(tables: RunTables, focus: Judgement) -> Panel | None:
    tests = tables.query(
        "comparisons",
        lambda pairs: (
            pairs.filter(
                (col.model_a == focus.model) | (col.model_b == focus.model),
                partition=focus.partition,
            )
            .select(
                "p_value",
                rival=pl.when(model_a=focus.model).then(col.model_b).otherwise(col.model_a),
                lead=col.auc_difference * pl.when(model_a=focus.model).then(1).otherwise(-1),
            )
            .sort("lead", "rival", nulls_last=True)
        ),
    )
    if not tests:
        return None
    rows = [
        [test["rival"], decimal(test["lead"]), p_value(test["p_value"]), _conclusion(test)]
        for test in tests[:MOST_INTERVALS]
    ]
    return Panel(
        f"Is {focus.model} really better?",
        "DeLong's paired test. A p-value under 0.05 means that a gap is unlikely to be chance.",
        Grid([words("Against"), Heading("AUC lead"), Heading("p-value"), words("Answer")], rows),
        note=excerpt(len(rows), len(tests), "rivals", "comparisons"),
    )


def _conclusion(test: Row) -> str:
    if test["p_value"] is None:
        return "Cannot be tested"
    if test["p_value"] >= SIGNIFICANCE:
        return "Could be chance"
    return "Yes" if test["lead"] > 0 else "No, it is worse"


def _all_metrics(tables: RunTables, focus: Judgement) -> Panel:
    """Every number in `evaluation`, so that a new metric appears here by itself."""
    rows = every = tables.rows("evaluation")
    if len(every) > MOST_ROWS:
        rows = tables.rows("evaluation", partition=focus.partition)[:MOST_ROWS]
    schema = tables.scans["evaluation"].collect_schema()
    counts = ("row_count", "positives", "negatives")
    metrics = [name for name in schema if schema[name] == pl.Float64 and name not in counts]
    cells = [
        [
            row["model"],
            row["partition"],
            amount(row["row_count"]),
            amount(row["positives"]),
            *(decimal(row[metric]) for metric in metrics),
        ]
        for row in rows
    ]
    titles = ["Rows", "Positives", *map(titled, metrics)]
    notes = " ".join(dict.fromkeys(row["note"] for row in rows if row["note"]))
    return Panel(
        "All metrics",
        "Higher is better, except for Brier and log loss. dictionary.parquet defines each one.",
        Grid([words("Model"), words("Partition"), *map(Heading, titles)], cells, note=notes),
        wide=True,
        note=excerpt(len(rows), len(every), "rows", "evaluation"),
    )


def _segments(tables: RunTables, focus: Judgement) -> list[Panel]:
    """The largest segments of each column, since a small one's AUC is mostly noise."""
    size_rank = col.row_count.rank("ordinal", descending=True).over("segment_by")
    segments = tables.query(
        "evaluation_by_segment",
        lambda rows: (
            rows.filter(model=focus.model, partition=focus.partition)
            .with_columns(segment_count=pl.len().over("segment_by"))
            .filter(col.auc.is_not_null())
            .filter(size_rank <= MOST_SEGMENTS)
            .sort("auc", descending=True, maintain_order=True)
        ),
    )
    panels = []
    for column in sorted({row["segment_by"] for row in segments})[:MOST_SEGMENT_COLUMNS]:
        rows = [row for row in segments if row["segment_by"] == column]
        count = rows[0]["segment_count"]
        panels.append(
            Panel(
                f"AUC by {column}",
                f"How well {shown(focus.model)} ranks within each group, on "
                f"{shown(focus.partition)}. Bars are 95% intervals; tiny groups have none.",
                charts.auc_intervals(rows, "segment", charts.colours(focus.models)),
                note=excerpt(
                    len(rows), count, "segments, the largest with an AUC", "evaluation_by_segment"
                ),
            )
        )
    return panels


def _stability(tables: RunTables) -> Panel | None:
    shifts = tables.query(
        "stability",
        lambda rows: rows.sort("psi", descending=True, nulls_last=True, maintain_order=True).head(
            12
        ),
    )
    if not shifts:
        return None
    rows = [
        [
            shift["model"],
            shift["partition"],
            reference_name(shift),
            decimal(shift["psi"]),
            shift["shift"] or NO_VALUE,
        ]
        for shift in shifts
    ]
    headings = [*map(words, ("Model", "Partition", "Against")), Heading("PSI"), words("Shift")]
    return Panel(
        "Have the scores shifted?",
        "The population stability index, largest first. Above 0.25, the scores have moved a lot.",
        Grid(headings, rows),
        wide=True,
        note=excerpt(len(rows), tables.count("stability"), "rows", "stability"),
    )
