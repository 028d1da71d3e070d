"""What a campaign did, or that its test cannot tell."""

import re

from polars import col

from liftmark.transforms.report import charts
from liftmark.transforms.report.content import (
    Figure,
    Grid,
    Heading,
    Headline,
    Panel,
    Row,
    Section,
    section,
    words,
)
from liftmark.transforms.report.tables import RunTables
from liftmark.transforms.report.wording import amount, decimal, p_value, percent, shown

MOST_GROUPS = 4
_LEAVING = re.compile(
    r"churn|le(ft|av)|cancel|attrit|laps|exit|lost|quit|default|流失", re.IGNORECASE
)


def campaign_headline(tables: RunTables) -> Headline:
    untreated, *treated = tables.rows("campaign_effect") or [{}]
    if not treated:
        return Headline()
    label = f"{tables.settings['label']} = {tables.settings['positive']}"
    verdict = [s for row in treated[:MOST_GROUPS] for s in _finding(row, untreated, shown(label))]
    first, figures = treated[0], []
    if _LEAVING.search(label) and first["looks_random"] and first["effect_high"] < 0:
        figures = [Figure(amount(round(-first["effect"] * first["customers"])), "customers saved")]
    return Headline(verdict, figures, _effects([untreated, *treated]))


def _finding(row: Row, untreated: Row, label: str) -> list[str]:
    group = f"'{shown(row['group'])}'"
    rates = (
        f"{percent(row['rate'], 1)} of {group} have {label}, against "
        f"{percent(untreated['rate'], 1)} of '{shown(untreated['group'])}'"
    )
    if not row["looks_random"]:
        return ["The groups were not drawn at random, so this proves no effect.", f"{rates}."]
    change, low, high = (
        round(row[n] * row["customers"]) for n in ("effect", "effect_low", "effect_high")
    )
    if row["effect_low"] <= 0 <= row["effect_high"]:
        return [
            "The test cannot tell whether the campaign had an effect.",
            f"{rates}, which could mean anything from {-low:,} fewer to {high:,} more.",
        ]
    least, most = sorted(map(abs, (low, high)))
    size = f"about {abs(change):,} customers (95% interval: {least:,} to {most:,})"
    if row["effect"] < 0:
        outcome = (
            f"The campaign saved {size}"
            if _LEAVING.search(label)
            else f"The campaign kept {size} from {label}"
        )
    elif _LEAVING.search(label):
        outcome = f"The campaign did harm: it lost {size}"
    else:
        outcome = f"The campaign brought {size} to {label}, which is harm if that means leaving"
    return [f"{outcome}.", f"{rates}.{_money(row)}"]


def _money(row: Row) -> str:
    if (saved := row["value_saved"]) is None:
        return ""
    ends = sorted(row[f"value_saved_{end}"] * (1 if saved >= 0 else -1) for end in ("low", "high"))
    return (
        f" The value {'saved' if saved >= 0 else 'lost'} is about {amount(abs(saved))} "
        f"({amount(ends[0])} to {amount(ends[1])}), before the cost of the calls."
    )


def _effects(rows: list[Row]) -> Grid:
    def points(effect: float | None) -> str:
        return "" if effect is None else f"{100 * effect:+.1f}"

    ends = ("effect", "effect_low", "effect_high")
    return Grid(
        [
            words("Group"),
            *map(Heading, ("Rows", "Rate")),
            *(Heading(title, "Difference in points") for title in ("Found", "Low", "High")),
            Heading("p-value"),
        ],
        [
            [
                row["group"],
                amount(row["row_count"]),
                percent(row["rate"], 1),
                *(points(row[end]) for end in ends),
                "" if row["p_value"] is None else p_value(row["p_value"]),
            ]
            for row in rows
        ],
    )


def campaign_section(tables: RunTables) -> Section:
    groups = [row["group"] for row in tables.rows("campaign_effect")[1:]]
    return section("Campaign", *(_qini(tables, group) for group in groups[:MOST_GROUPS]))


def _qini(tables: RunTables, group: str) -> Panel | None:
    areas = tables.rows("uplift_evaluation", group=group)[: len(charts.COLOURS)]
    models = [row["model"] for row in areas]
    curves = tables.query(
        "uplift",
        lambda rows: (
            rows.filter(col.model.is_in(models), group=group)
            .group_by(name=col.model, maintain_order=True)
            .agg(contacted=col.percent / 100, extra=col.extra_positives.round_sig_figs(6))
        ),
    )
    if not curves:
        return None
    series = [row | {n: [0, *row[n]] for n in ("contacted", "extra")} for row in curves]
    x = charts.share_axis("contacted", "Share of the customers, from the highest score down")
    y = charts.axis("extra", "Extra positives", ",f")
    chart = charts.lines(
        series, x, y, charts.colours(models), dashed=((0, 0), (1, curves[0]["extra"][-1]))
    )
    qini = ", ".join(f"{shown(row['model'])} {decimal(row['qini'], 1)}" for row in areas)
    reading = "Below 0, churners were saved. Where the curve is steepest, the campaign did most."
    return Panel(f"Qini curve of {group}", reading, chart, wide=True, note=f"Qini: {qini}.")
