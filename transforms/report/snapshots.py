"""What a log says of its customers: how many there were, how many left, and who came back."""

from datetime import date

from liftmark.transforms.common.errors import counted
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
from liftmark.transforms.report.wording import amount, excerpt, percent

HEADLINE_DATES = 6
MOST_COHORTS = 24
AGES = (1, 2, 3, 6, 9, 12, 18, 24)
MOST_FEATURES = 150


def snapshots_headline(tables: RunTables) -> Headline:
    if not (dates := tables.rows("churn_by_date")):
        return Headline()
    *finished, today = dates
    rows, churners = (sum(row[name] for row in finished) for name in ("customers", "churners"))
    horizon = counted(tables.given["horizon"], "day")
    who, fate = ("active", "go quiet for the next")
    if tables.given["subscriptions"]:
        who, fate = ("subscribed", "have left after")
    verdict = [
        f"{percent(churners / rows, 1)} of {who} customers {fate} {horizon}, in "
        f"{counted(rows, 'labelled row')} on {counted(len(finished), 'date')}.",
        f"On {today['date']}, {today['customers']:,} are {who}.",
        _returns(finished),
        "Give this folder to train, which needs no other option.",
    ]
    figures = [
        Figure(percent(churners / rows, 1), f"churn within {horizon}"),
        Figure(f"{rows:,}", "rows to learn from"),
        Figure(f"{today['customers']:,}", "current customers"),
    ]
    shown = dates[-HEADLINE_DATES:]
    grid = Grid(
        [words("Date"), *map(Heading, ("Customers", "Churners", "Churn rate"))],
        [
            [
                str(r["date"]),
                amount(r["customers"]),
                amount(r["churners"]),
                percent(r["churn_rate"], 1),
            ]
            for r in shown
        ],
        note=excerpt(len(shown), len(dates), "dates", "churn_by_date"),
    )
    return Headline(list(filter(None, verdict)), figures, grid)


def _returns(dates: list[Row]) -> str:
    followed = [row for row in dates if row["came_back"] is not None]
    if not (churners := sum(row["churners"] for row in followed)):
        return ""
    share = sum(row["came_back"] for row in followed) / churners
    return f"Of the churners who could be followed for another horizon, {percent(share)} came back."


def snapshots_sections(tables: RunTables) -> list[Section]:
    dates = [
        row | {"returned": row["came_back"] / row["churners"] if _is_followed(row) else None}
        for row in tables.rows("churn_by_date")
    ]
    if not dates:
        return []
    over_time = section(
        "Customers",
        _line(dates, "Customers", "Those who have a snapshot on each date.", "customers", ",d"),
        _line(dates, "Churn rate", "The share who left within the horizon.", "churn_rate", ".0%"),
        _line(
            dates,
            "Churners who came back",
            "If most return, the horizon is too short. Later dates have had less time to show it.",
            "returned",
            ".0%",
        ),
    )
    return [over_time, section("Cohorts", _cohorts(tables)), section("Features", _features(tables))]


def _is_followed(row: Row) -> bool:
    return row["came_back"] is not None and row["churners"] > 0


def _line(dates: list[Row], title: str, reading: str, field: str, format: str) -> Panel | None:
    if not (known := [row for row in dates if row[field] is not None]):
        return None
    days = [row["date"] for row in known]
    series = {"name": title, "time": charts.instants(days), field: [row[field] for row in known]}
    x, y = charts.time_axis("Date", days[-1] - days[0]), charts.axis(field, title, format)
    return Panel(title, reading, charts.lines([series], x, y, charts.colours([title]), dots=True))


def _cohorts(tables: RunTables) -> Panel | None:
    sizes: dict[date, int] = {}
    kept: dict[tuple[date, int], float] = {}
    for row in tables.rows("cohorts"):
        cohort, day = row["cohort"], row["date"]
        sizes[cohort] = row["cohort_size"]
        age = 12 * (day.year - cohort.year) + day.month - cohort.month
        kept.setdefault((cohort, age), row["retention"])
    latest = list(sizes)[-MOST_COHORTS:]
    if not (ages := [age for age in AGES if any((cohort, age) in kept for cohort in latest)]):
        return None
    grid = Grid(
        [words("First seen"), Heading("Customers"), *(Heading(str(n), "Months on") for n in ages)],
        [
            [f"{one:%Y-%m}", amount(sizes[one])]
            + [percent(kept[one, age]) if (one, age) in kept else "" for age in ages]
            for one in latest
        ],
        note=excerpt(len(latest), len(sizes), "cohorts", "cohorts"),
    )
    reading = "The share of each month's new customers who still have a snapshot later."
    return Panel("Retention by cohort", reading, grid, wide=True)


def _features(tables: RunTables) -> Panel:
    columns = [
        [row["column"], row["description"]]
        for row in tables.rows("dictionary", table="snapshots")
        if row["column"] not in ("id", "as_of", "churn", "run_id")
    ]
    note = excerpt(MOST_FEATURES, len(columns), "features", "dictionary")
    grid = Grid([words("Feature"), words("Meaning")], columns[:MOST_FEATURES], note=note)
    return Panel("What the models get", "Each sees only the time before its row.", grid, wide=True)
