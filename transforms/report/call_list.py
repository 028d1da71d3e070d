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
from liftmark.transforms.report.review import judge
from liftmark.transforms.report.tables import RunTables
from liftmark.transforms.report.wording import amount, excerpt, percent, shown, threshold_text
from liftmark.transforms.tables.models import REASONS

HEADLINE_CUSTOMERS = 5
TOP_CUSTOMERS = 10
MOST_BARS = 10
BANDS = 10
# A number's reason has the customer's own value in it; those of one column count together.
_OWN_NUMBER = r" = [^=]*, typically [^=()]*[^=() ]"


def call_list_headline(tables: RunTables, stands_alone: bool = False) -> Headline:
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
        return Headline([look_back, *_against_risk(tables)])
    who = "current customer" if tables.run["job"] == "train" else "customer"
    summary = tables.row("call_list_summary") or {}
    profit = summary.get("expected_profit")
    why = "at high enough risk to contact"
    if profit is not None:
        why = f"worth a call, which should earn {amount(profit)} in all"
    elif summary.get("held_back"):
        why = "to be contacted"
    verdict = [f"{flagged:,} of {counted(count, who)} {'is' if flagged == 1 else 'are'} {why}."]
    if held := summary.get("held_back"):
        verdict.append(f"Another {held:,} are held back, to show later what the calls did.")
    if tables.rows("evaluation") and not stands_alone:
        return Headline([*verdict, *_against_risk(tables)])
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


def _is_priced(tables: RunTables) -> bool:
    return (tables.row("call_list_summary") or {}).get("expected_profit") is not None


def _against_risk(tables: RunTables) -> list[str]:
    focus = judge(tables)
    rows = tables.rows("earnings", partition=focus.partition) if focus else []
    if not rows or not rows[0]["contacts"]:
        return []
    by_profit, by_risk = rows
    return [
        f"On the labelled rows of {shown(by_risk['partition'])}, "
        f"{amount(by_profit['contacts'])} calls in this order would have made "
        f"{amount(by_profit['profit'])}, against {amount(by_risk['profit'])} in the order of risk."
    ]


def _earnings(tables: RunTables) -> Panel | None:
    if not (rows := tables.rows("earnings")[-2 * MOST_BARS :]):
        return None
    grid = Grid(
        [words("Partition"), Heading("Calls"), Heading("By profit"), Heading("By risk")],
        [
            [a["partition"], amount(a["contacts"]), amount(a["profit"]), amount(b["profit"])]
            for a, b in zip(rows[::2], rows[1::2], strict=True)
        ],
    )
    reading = (
        "The value of the churners who are saved, less the cost of as many calls in each order."
    )
    return Panel("What each order would have earned", reading, grid)


def _top_of_the_list(tables: RunTables, most: int, count: int, reasons: tuple[str, ...]) -> Grid:
    """Carried columns, such as phone numbers, stay out of a report that gets passed around."""
    is_priced = _is_priced(tables)
    is_tested = tables.given.get("control")
    top = tables.query(
        "predictions",
        lambda rows: (
            rows.filter(col.group.ne_missing("control") if is_tested else True)
            .select("id", "row_number", "score", *["expected_profit"] * is_priced, *reasons)
            .head(most)
        ),
    )
    titles = ("Main reason", "Second reason", "Third reason")[: len(reasons)]
    return Grid(
        [words("Customer"), Heading("Risk"), *[Heading("Profit")] * is_priced, *map(words, titles)],
        [
            [
                row["id"] or f"row {row['row_number']:,}",
                percent(row["score"], 1),
                *[amount(row.get("expected_profit"))] * is_priced,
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
        f"The top of the list, with what moves each one's score most.{_chosen_by(tables)}",
        _top_of_the_list(tables, TOP_CUSTOMERS, count, REASONS),
        wide=True,
    )
    title = "Look back" if looks_back else "Call list"
    return section(title, top, _earnings(tables), _risk_bands(tables), _common_reasons(tables))


def _chosen_by(tables: RunTables) -> str:
    if not (model := tables.row("models", selected=True)):
        return ""
    rule = f"a threshold of {threshold_text(model['threshold'])}"
    if _is_priced(tables):
        rule = "a call to each customer for whom it pays"
    return f" The model is {model['model']}, with {rule}."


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
