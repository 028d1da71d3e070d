"""The recommenders against the baseline, and a few of the lists."""

from polars import col

from liftmark.transforms.common.errors import counted
from liftmark.transforms.common.partitions import NEW_USERS, TESTING, VALIDATION
from liftmark.transforms.report import charts
from liftmark.transforms.report.content import (
    Chart,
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
from liftmark.transforms.report.similar import size_figures
from liftmark.transforms.report.tables import RunTables
from liftmark.transforms.report.wording import amount, decimal, percent, titled

BASELINE = "popular"
METRICS = ("ndcg", "precision", "recall", "map", "hit_rate", "coverage")
SAMPLE_ROWS = 12
_FAIREST_FIRST = (TESTING, VALIDATION, NEW_USERS)
_CHARTS = {
    ("ndcg", ".2f"): (
        "Quality against the baseline",
        "nDCG rewards hits near the top of a list. The grey bar is the one to beat.",
    ),
    ("hit_rate", ".0%"): (
        "Users with a hit",
        "The share of users whose list holds something that they really chose.",
    ),
    ("recall", ".0%"): (
        "Choices foreseen",
        "The share of a user's held-back items that their list holds.",
    ),
    ("coverage", ".0%"): (
        "Variety",
        "The share of all items that reach somebody's list.",
    ),
}


def full_lists(tables: RunTables) -> list[Row]:
    """Each method's result for whole lists, best first, on the partition that is fairest."""
    for partition in _FAIREST_FIRST:
        if rows := tables.rows("recommender_evaluation", partition=partition):
            k = max((row["k"] for row in rows), key=lambda k: (k == tables.settings["top"], k))
            return sorted((row for row in rows if row["k"] == k), key=lambda r: -r["ndcg"])
    return []


def recommender_headline(tables: RunTables) -> Headline:
    results = full_lists(tables)
    served = tables.count("recommendations", col.rank == 1)
    published = f"{counted(served, 'user')} got a list, in recommendations.parquet."
    if not results:
        untested = "Nothing was held back to test them on, so their quality is unknown."
        return Headline([published, untested], size_figures(tables))
    chosen = next((row for row in results if row["selected"]), results[0])
    baseline = next((row for row in results if row["method"] == BASELINE), None)
    verdict = [_main_sentence(chosen, baseline), _hits(chosen, baseline), published]
    if chosen["partition"] == VALIDATION:
        verdict.insert(2, "The same pairs chose the settings, which flatters the result.")
    elif tables.settings.get("split") == "share" and not tables.settings.get("test"):
        verdict[1] += (
            " Those items were hidden at random, so this does not measure what users choose next."
        )
    figures = [
        Figure(percent(chosen["hit_rate"]), "of users get a hit"),
        Figure(decimal(chosen["ndcg"]), f"nDCG@{chosen['k']} of {chosen['method']}"),
        Figure(percent(chosen["coverage"]), "of items get recommended"),
        Figure(amount(served), "users with a list"),
    ]
    return Headline(verdict, figures, _wide_table(tables, results, chosen))


def _main_sentence(chosen: Row, baseline: Row | None) -> str:
    if chosen["method"] == BASELINE:
        return "The lists offer the most popular items; no personal method was chosen over that."
    name, measure = f"The selected method, {chosen['method']},", f"nDCG@{chosen['k']}"
    if baseline is None:
        return f"{name} reaches {measure} {decimal(chosen['ndcg'])}."
    evidence = f"({measure} {decimal(chosen['ndcg'])} against {decimal(baseline['ndcg'])})"
    if chosen["ndcg"] <= baseline["ndcg"]:
        return f"{name} does no better than offering the most popular items {evidence}."
    ratio = chosen["ndcg"] / baseline["ndcg"] if baseline["ndcg"] else None
    if ratio is None:
        margin = "better than"
    else:
        margin = (
            f"{ratio:.1f} times as well as" if ratio >= 1.5 else f"{percent(ratio - 1)} better than"
        )
    return f"{name} does {margin} offering the most popular items {evidence}."


def _hits(chosen: Row, baseline: Row | None) -> str:
    sentence = (
        f"In a test on {counted(chosen['user_count'], 'user')}, {percent(chosen['hit_rate'])} had "
        f"at least one of their held-back items in a list of {chosen['k']}"
    )
    if baseline is None or baseline is chosen:
        return f"{sentence}."
    return f"{sentence}, against {percent(baseline['hit_rate'])} with the most popular items."


def _wide_table(tables: RunTables, results: list[Row], chosen: Row) -> Grid:
    k = chosen["k"]
    cells = {(r["method"], r["partition"]): r for r in tables.rows("recommender_evaluation", k=k)}
    partitions = [p for p in (TESTING, VALIDATION) if any(p == found for _, found in cells)]
    columns = [
        (p, metric) for p in partitions or [NEW_USERS] for metric in ("ndcg", "recall", "hit_rate")
    ]
    methods = list(dict.fromkeys([*(row["method"] for row in results), *(m for m, _ in cells)]))
    return Grid(
        [words("Method"), *(Heading(titled(metric), p) for p, metric in columns)],
        [
            [method, *(decimal(cells.get((method, p), {}).get(metric)) for p, metric in columns)]
            for method in methods
        ],
        marked=methods.index(chosen["method"]),
        note=f"For lists of {k}. The baseline is {BASELINE}: the same best sellers for everyone.",
    )


def recommender_sections(tables: RunTables) -> list[Section]:
    return [
        section("Methods", *_against_the_baseline(tables), _ratings(tables)),
        section("Lists", _sample(tables)),
    ]


def _against_the_baseline(tables: RunTables) -> list[Panel]:
    results = full_lists(tables)
    if not results:
        return []
    k, partition = results[0]["k"], results[0]["partition"]
    colours = {
        row["method"]: charts.COLOURS[0] if row["selected"] else charts.PALE for row in results
    }
    named = [row | {"name": row["method"]} for row in results]

    def bars(metric: str, format: str) -> Chart:
        x = charts.axis(metric, f"{titled(metric)} of lists of {k}, on {partition}", format)
        return charts.bars(named, x, colours | {BASELINE: charts.GREY})

    return [
        *(Panel(title, reading, bars(*measure)) for measure, (title, reading) in _CHARTS.items()),
        _all_metrics(tables, k),
    ]


def _all_metrics(tables: RunTables, k: int) -> Panel:
    results = sorted(
        tables.rows("recommender_evaluation", k=k), key=lambda row: (row["partition"], -row["ndcg"])
    )
    rows = [
        [
            row["method"],
            row["partition"],
            amount(row["user_count"]),
            *(decimal(row[m]) for m in METRICS),
        ]
        for row in results
    ]
    headings = [
        words("Method"),
        words("Partition"),
        *map(Heading, ["Users", *map(titled, METRICS)]),
    ]
    return Panel(
        f"All metrics, for lists of {k}",
        f"Quote {TESTING}: {VALIDATION} chose the settings. Higher is better.",
        Grid(headings, rows),
        wide=True,
    )


def _ratings(tables: RunTables) -> Panel | None:
    rows = [
        [
            r["method"],
            r["partition"],
            amount(r["pair_count"]),
            decimal(r["rmse"]),
            decimal(r["mae"]),
        ]
        for r in tables.rows("rating_evaluation")
    ]
    if not rows:
        return None
    return Panel(
        "Predicted ratings",
        "How far predictions miss, in points of the rating scale. The mean method is the baseline.",
        Grid(
            [words("Method"), words("Partition"), *map(Heading, ("Ratings", "RMSE", "MAE"))], rows
        ),
        wide=True,
    )


def _sample(tables: RunTables) -> Panel | None:
    top = tables.query("recommendations", lambda rows: rows.head(5000).filter(col.rank <= 3))
    rows = [
        [
            row["user_id"] if row["rank"] == 1 else "",
            str(row["rank"]),
            row.get("item_name") or row["item_id"],
            row.get("because_names")
            or row["because"]
            or ("It is popular" if row["method"] == BASELINE else ""),
        ]
        for row in top[:SAMPLE_ROWS]
    ]
    if not rows:
        return None
    return Panel(
        "A few of the lists",
        "The top three for the first users, with the items or similar users behind each pick.",
        Grid([words("User"), Heading("Rank"), words("Item"), words("Because of")], rows),
        wide=True,
    )
