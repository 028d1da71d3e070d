"""The scored customers of `train` and `score`."""

import polars as pl
from polars import col

from liftmark.transforms.common.errors import counted
from liftmark.transforms.report import charts
from liftmark.transforms.report.content import (
    Figure,
    Grid,
    Heading,
    Headline,
    Panel,
    Section,
    section,
    words,
)
from liftmark.transforms.report.tables import RunTables
from liftmark.transforms.report.wording import excerpt, percent
from liftmark.transforms.tables.models import REASONS

HEADLINE_CUSTOMERS = 5
TOP_CUSTOMERS = 10
MOST_BARS = 10
BANDS = 10
# A number's reason has the customer's own value in it; those of one column count together.
_OWN_NUMBER = r" = [^=]*, typically [^=()]*[^=() ]"


def call_list_headline(tables: RunTables) -> Headline:
    totals = tables.query(
        "predictions",
        lambda rows: rows.select(
            count=pl.len(),
            flagged=col.above_threshold.cast(pl.Int64).sum(),
            expected=col.score.sum(),
            expected_flagged=(col.score * col.above_threshold).sum(),
            labelled=col.label.count(),
        ).filter(col.count > 0),
    )
    if not totals:
        return Headline()
    count, flagged, expected, expected_flagged, labelled = totals[0].values()
    if labelled:
        look_back = (
            "Every customer's outcome is known, so this is a look back, not a call list: "
            f"{flagged:,} of {count:,} would have been contacted."
        )
        return Headline([look_back])
    who = "current customer" if tables.run["job"] == "train" else "customer"
    verdict = [
        f"{flagged:,} of {counted(count, who)} "
        f"{'is' if flagged == 1 else 'are'} at high enough risk to contact."
    ]
    if tables.rows("evaluation"):
        return Headline(verdict)
    if flagged and expected:
        verdict.append(
            f"They are {percent(flagged / count)} of the customers and carry "
            f"{percent(expected_flagged / expected)} of the risk, by the model's own estimate."
        )
    verdict.append("The call list, with the reasons for each score, is predictions.parquet.")
    figures = [
        Figure(f"{flagged:,}", "to contact"),
        Figure(f"{count:,}", "customers scored"),
        Figure(percent(expected / count), "average risk"),
    ]
    return Headline(
        verdict, figures, _top_of_the_list(tables, HEADLINE_CUSTOMERS, count, REASONS[:2])
    )


def _top_of_the_list(tables: RunTables, most: int, count: int, reasons: tuple[str, ...]) -> Grid:
    """Carried columns, such as phone numbers, stay out of a report that gets passed around."""
    top = tables.query(
        "predictions",
        lambda rows: rows.select("id", "row_number", "score", *reasons).head(most),
    )
    titles = ("Main reason", "Second reason", "Third reason")[: len(reasons)]
    return Grid(
        [words("Customer"), Heading("Risk"), *map(words, titles)],
        [
            [
                row["id"] or f"row {row['row_number']:,}",
                percent(row["score"], 1),
                *(row[reason] or "" for reason in reasons),
            ]
            for row in top
        ],
        note=excerpt(len(top), count, "customers", "predictions"),
    )


def call_list_section(tables: RunTables) -> Section:
    count = tables.count("predictions")
    if not count:
        return section("Call list")
    looks_back = tables.count("predictions", col.label.is_not_null())
    top = Panel(
        "Who scored highest" if looks_back else "Whom to contact first",
        "The customers at the highest risk, with what moves each one's score most.",
        _top_of_the_list(tables, TOP_CUSTOMERS, count, REASONS),
        wide=True,
    )
    # With no review, the headline has the top of the list.
    reviewed = top if tables.rows("evaluation") else None
    title = "Look back" if looks_back else "Call list"
    return section(title, reviewed, _risk_bands(tables), _common_reasons(tables))


def _risk_bands(tables: RunTables) -> Panel:
    band = (col.score * BANDS).floor().clip(0, BANDS - 1).cast(pl.Int64)
    found = tables.query("predictions", lambda rows: rows.group_by(band=band).len())
    counts = {row["band"]: row["len"] for row in found}
    rows = [
        {"name": f"{at / BANDS:.0%} to {(at + 1) / BANDS:.0%}", "count": counts.get(at, 0)}
        for at in range(max(counts), -1, -1)
    ]
    return Panel(
        "Customers by risk",
        "How many customers fall in each band of estimated risk.",
        charts.bars(rows, charts.axis("count", "Customers", ",d")),
    )


def _common_reasons(tables: RunTables) -> Panel | None:
    reasons = tables.query(
        "predictions",
        lambda rows: (
            rows.filter(col.above_threshold, col.reason_1.is_not_null())
            .group_by(name=col.reason_1.str.replace(_OWN_NUMBER, ""))
            .len("count")
            .sort(-col.count.cast(pl.Int64), "name")
            .head(MOST_BARS)
        ),
    )
    if not reasons:
        return None
    return Panel(
        "Why they are on the list",
        "The most common main reasons among the customers above the threshold.",
        charts.bars(reasons, charts.axis("count", "Customers", ",d")),
    )
