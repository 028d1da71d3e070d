"""Whether the models still hold, period by period."""

from itertools import takewhile

from liftmark.transforms.common.errors import counted, listing
from liftmark.transforms.common.time import period_name
from liftmark.transforms.evaluation.judgement import against_chance
from liftmark.transforms.evaluation.periods import PENDING, latest_finished
from liftmark.transforms.report import charts
from liftmark.transforms.report.content import (
    Grid,
    Heading,
    Headline,
    Panel,
    Row,
    Section,
    section,
    words,
)
from liftmark.transforms.report.review import SIGNIFICANCE
from liftmark.transforms.report.tables import RunTables
from liftmark.transforms.report.wording import amount, decimal, excerpt, p_clause, percent, shown

HEADLINE_MODELS, HEADLINE_PERIODS, MOST_PERIODS = 4, 6, 60
GRAVEST_FIRST = ("red", "amber", "green", PENDING)
_STATUS = {"field": "status", "type": "nominal", "title": "Status"}


def _by_model(tables: RunTables) -> list[list[Row]]:
    """Each model's periods, the model in most trouble first."""
    found: dict[str, list[Row]] = {}
    for row in tables.rows("evaluation_by_period"):
        found.setdefault(row["model"], []).append(row)
    return sorted(
        found.values(),
        key=lambda rows: GRAVEST_FIRST.index((latest_finished(rows) or rows[-1])["status"]),
    )


def periods_headline(tables: RunTables) -> Headline:
    if not (models := _by_model(tables)):
        return Headline()
    every, leading = tables.given["every"], models[:HEADLINE_MODELS]
    latest = [(rows, row) for rows in models if (row := latest_finished(rows))]
    told = [rows for n, (rows, row) in enumerate(latest) if not n or row["status"] != "green"]
    verdict = [_standing(tables, rows) for rows in told[:HEADLINE_MODELS]]
    if green := [shown(row["model"]) for _, row in latest[1:] if row["status"] == "green"]:
        verdict.append(f"{listing(green)} {'is' if len(green) == 1 else 'are'} green.")
    verdict += _leader(tables, [row for _, row in latest])
    periods = sorted({row["period"] for rows in leading for row in rows})
    if pending := [row for row in models[0] if row["status"] == PENDING]:
        last = pending[-1]
        expected = f", where an AUC of {decimal(last['expected_auc'])} is expected"
        verdict.append(
            f"Outcomes are awaited for {counted(len(pending), 'period')}, "
            f"up to {period_name(last['period'], every)}"
            f"{expected * (last['expected_auc'] is not None)}."
        )
    cells = {(row["model"], row["period"]): row for rows in leading for row in rows}
    names = [rows[0]["model"] for rows in leading]

    def figures(row: Row) -> tuple[str, ...]:
        return decimal(row.get("auc")), decimal(row.get("psi")), row.get("status", "")

    grid = Grid(
        [
            words("Period"),
            *(Heading(title, n) for n in names for title in ("AUC", "PSI", "Status")),
        ],
        [
            [str(period), *(cell for n in names for cell in figures(cells.get((n, period), {})))]
            for period in periods[-HEADLINE_PERIODS:]
        ],
        note=excerpt(len(names), len(models), "models", "evaluation_by_period")
        or excerpt(HEADLINE_PERIODS, len(periods), "periods", "evaluation_by_period"),
    )
    return Headline(verdict, [], grid)


def _leader(tables: RunTables, latest: list[Row]) -> list[str]:
    """The model that no other beats on the rows that they share, against its nearest rival."""
    ranked = {r["model"] for r in latest if r["auc"] is not None and against_chance(r) != "below"}
    leads: dict[str, list[tuple[float, str, float | None]]] = {}
    for test in tables.rows("latest_comparisons"):
        a, b, lead = test["model_a"], test["model_b"], test["auc_difference"]
        if {a, b} <= ranked and lead is not None:
            leads.setdefault(a, []).append((lead, b, test["p_value"]))
            leads.setdefault(b, []).append((-lead, a, test["p_value"]))
    for model, rivals in leads.items():
        lead, rival, p = min(rivals, key=lambda one: one[0])
        if lead >= 0:
            is_clear = p is not None and p < SIGNIFICANCE
            how = "clearly ahead of" if is_clear else "but by no more than chance ahead of"
            evidence = "" if p is None else f" {p_clause(p)}"
            return [f"In that period {shown(model)} ranks best, {how} {shown(rival)}{evidence}."]
    return []


def _standing(tables: RunTables, rows: list[Row]) -> str:
    every, latest = tables.given["every"], latest_finished(rows)
    assert latest
    finished = [r for r in rows if r["status"] != PENDING and r["period"] <= latest["period"]]
    start = (
        f"In {period_name(latest['period'], every)}, the latest finished period, "
        f"{shown(latest['model'])}"
    )
    if len(finished) == 1 and latest["auc"] == latest["baseline_auc"]:
        return f"{start} has an AUC of {decimal(latest['auc'])}, with no earlier one to hold it to."
    spell = list(takewhile(lambda row: row["status"] != "green", reversed(finished)))
    if not spell:
        off = sum(row["status"] != "green" for row in finished)
        trend = (
            f"after {counted(off, 'period')} in which it did not" if off else "as it has throughout"
        )
        trend = f"It holds, {trend}."
    elif len(spell) > 1:
        trend = f"It has not been green since {period_name(spell[-1]['period'], every)} began."
    else:
        trend = "The period before was green." * (len(finished) > 1)
    return (
        f"{start} is {latest['status']}: AUC {decimal(latest['auc'])} against "
        f"{decimal(latest['baseline_auc'])} in {shown(tables.settings['baseline'])}, and PSI "
        f"{decimal(latest['psi'], 2)}. {trend}"
    ).strip()


def periods_section(tables: RunTables) -> Section:
    models = _by_model(tables)[: len(charts.COLOURS)]
    return section(
        "Over time",
        _chart(models, "auc", "AUC", "A red ring marks a period that is red against the baseline."),
        _chart(
            models,
            "psi",
            "Drift",
            "The PSI of the scores against the baseline. Above 0.25 is large.",
        ),
        _table(models[0]) if models else None,
    )


def _chart(models: list[list[Row]], field: str, title: str, reading: str) -> Panel | None:
    known = list(filter(None, ([r for r in rows if r[field] is not None] for rows in models)))
    if all(len(rows) < 2 for rows in known):
        return None
    series = [
        {"name": rows[0]["model"], "time": charts.instants([row["period"] for row in rows])}
        | {name: [row[name] for row in rows] for name in (field, "status")}
        for rows in known
    ]
    x = charts.time_axis("Period", known[0][-1]["period"] - known[0][0]["period"] + charts.WEEK)
    y = charts.axis(field, field.upper(), ".2f", zero=field == "psi")
    legend = charts.colours([rows[0]["model"] for rows in models])
    chart = charts.lines(series, x, y, legend, dots=True, hints=[_STATUS])
    charts.ring(chart, "datum.status === 'red'")
    return Panel(f"{title} by period", reading, chart)


def _table(rows: list[Row]) -> Panel:
    titles = ("Rows", "AUC", "Low", "High", "Expected AUC", "Mean score", "Observed", "PSI")
    cells = [
        [
            str(row["period"]),
            amount(row["row_count"]),
            *(
                decimal(row[n])
                for n in ("auc", "auc_low", "auc_high", "expected_auc", "mean_score")
            ),
            percent(row["observed_rate"], 1),
            decimal(row["psi"]),
            row["status"],
        ]
        for row in rows[-MOST_PERIODS:]
    ]
    return Panel(
        f"Each period of {rows[0]['model']}",
        "The expected AUC needs no outcomes. It is what the scores would reach if they were true.",
        Grid([words("Period"), *map(Heading, titles), words("Status")], cells),
        wide=True,
        note=excerpt(len(cells), len(rows), "periods", "evaluation_by_period"),
    )
