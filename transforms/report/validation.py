"""The tables that a model's validator looks for: deciles, calibration and the groups' rates."""

from itertools import pairwise

from polars import col

from liftmark.transforms.evaluation.judgement import Judgement
from liftmark.transforms.report.content import Grid, Heading, Panel, words
from liftmark.transforms.report.tables import RunTables
from liftmark.transforms.report.wording import amount, decimal, excerpt, percent, shown, significant

MOST_ROWS = 30


def deciles_panel(tables: RunTables, focus: Judgement) -> Panel | None:
    cuts = tables.query(
        "gains",
        lambda rows: rows.filter(
            col.percent % 10 == 0,
            col.gain.is_not_null(),
            model=focus.model,
            partition=focus.partition,
        ),
    )
    if not cuts:
        return None
    tenth, cells = (focus.row["positives"] + focus.row["negatives"]) / 10, []
    for before, row in pairwise([dict.fromkeys(("row_count", "positives", "gain"), 0), *cuts]):
        found = row["positives"] - before["positives"]
        cells.append(
            [
                str(row["percent"] // 10),
                significant(row["threshold"]),
                amount(row["row_count"] - before["row_count"]),
                amount(found),
                percent(found / tenth, 1),
                decimal(10 * (row["gain"] - before["gain"]), 2),
                percent(row["gain"], 1),
                decimal(row["lift"], 2),
            ]
        )
    headings = [
        words("Decile"),
        *map(Heading, ("Score at its end", "Rows", "Positives", "Rate", "Lift")),
    ]
    headings += [Heading(title, "Cumulative") for title in ("Positives", "Lift")]
    reading = f"{shown(focus.model)} on {shown(focus.partition)}, likeliest first. A tie is shared."
    return Panel("Deciles", reading, Grid(headings, cells), wide=True)


def calibration_panel(tables: RunTables, focus: Judgement) -> Panel | None:
    if not (rows := tables.rows("calibration_summary", partition=focus.partition)):
        return None
    figures = ("observed_over_expected", "ratio_low", "ratio_high", "slope", "intercept")
    headings = [words("Model"), Heading("Predicted"), Heading("Observed")]
    headings += [Heading(title, "Observed / expected") for title in ("Ratio", "Low", "High")]
    cells = [
        [
            row["model"],
            percent(row["mean_score"], 1),
            percent(row["observed_rate"], 1),
            *(decimal(row[name], 2) for name in figures),
        ]
        for row in rows[:MOST_ROWS]
    ]
    return Panel(
        "Are the probabilities right?",
        "For true ones the ratio and the slope are 1, and the intercept is 0.",
        Grid([*headings, Heading("Slope"), Heading("Intercept")], cells),
        wide=True,
        note=excerpt(len(cells), len(rows), "models", "calibration_summary"),
    )


def flagged_panel(tables: RunTables, focus: Judgement) -> Panel | None:
    own = {"model": focus.model, "partition": focus.partition}
    rows = tables.query(
        "evaluation_by_segment",
        lambda rows: (
            rows.filter(**own).top_k(MOST_ROWS, by="row_count").sort("segment_by", "segment")
        ),
    )
    if not rows:
        return None
    shares = {"observed_rate": "Observed", "flagged_share": "Flagged", "tpr": "TPR", "fpr": "FPR"}
    cells = [
        [
            f"{shown(row['segment_by'], 60)} = {shown(row['segment'], 60)}",
            amount(row["row_count"]),
            significant(row["mean_score"]),
            *(percent(row[name], 1) for name in shares),
        ]
        for row in rows
    ]
    count = tables.count("evaluation_by_segment", *(col(name) == one for name, one in own.items()))
    return Panel(
        "Who is flagged",
        "Each group at the chosen threshold. A higher FPR means more of its stayers are flagged.",
        Grid([words("Group"), *map(Heading, ("Rows", "Mean score", *shares.values()))], cells),
        wide=True,
        note=excerpt(len(cells), count, "segments, the largest", "evaluation_by_segment"),
    )
