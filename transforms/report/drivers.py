"""What trained models have learned: importance, the tree, coefficients and drift."""

from math import floor, log10

from polars import col

from liftmark.transforms.common.errors import counted
from liftmark.transforms.report import charts
from liftmark.transforms.report.content import (
    Grid,
    Heading,
    Panel,
    Row,
    Section,
    Widget,
    section,
    words,
)
from liftmark.transforms.report.tables import RunTables
from liftmark.transforms.report.wording import amount, excerpt, percent, shown, significant

MOST_BARS = 12
MOST_NODES = 255
MOST_TERMS = 7
MOST_LEAVES = 6
SMALLEST_LEAF = 0.01
MOST_LEFT_OUT = 30


def drivers_sections(tables: RunTables) -> list[Section]:
    learned = (_importance, _coefficients, _tree, _riskiest_leaves, _left_out)
    return [
        section("Drivers", *(panel(tables) for panel in learned)),
        section("Drift", _drift(tables)),
    ]


def _importance(tables: RunTables) -> Panel | None:
    selected = tables.row("models", selected=True)
    features = tables.rows("importance", model=selected["model"]) if selected else []
    if not selected or not features:
        return None
    top = sorted(features, key=lambda row: row["rank"])[:MOST_BARS]
    return Panel(
        f"What {selected['model']} relies on",
        "Each column's share of how far the scores move. It shows association, not cause.",
        charts.bars(
            [row | {"name": row["feature"]} for row in top],
            charts.axis("importance", "Importance", ".0%"),
        ),
        note=excerpt(len(top), len(features), "columns", "importance"),
    )


def _coefficients(tables: RunTables) -> Panel | None:
    """The terms of the most important columns, since units make coefficients incomparable."""
    terms = [row for row in tables.rows("coefficients") if row["feature"] is not None]
    if not terms:
        return None
    ranks = {row["feature"]: row["rank"] for row in tables.rows("importance", model="logistic")}
    terms.sort(key=lambda row: (row["term"].endswith(" is blank"), ranks.get(row["feature"], 0)))
    rows = [[row["term"], _odds_ratio(row["odds_ratio"])] for row in terms[:MOST_TERMS]]
    return Panel(
        "The logistic model",
        "What a value, or one more unit, multiplies the odds by. Above 1 raises the risk.",
        Grid([words("Term"), Heading("Odds ratio")], rows),
        note=excerpt(len(rows), len(terms), "terms", "coefficients"),
    )


def _odds_ratio(ratio: float | None) -> str:
    """One more unit of a large amount moves the odds only slightly: show two digits of that."""
    if ratio is None or not 0 < abs(ratio - 1) < 0.01:
        return significant(ratio)
    return f"{ratio:.{1 - floor(log10(abs(ratio - 1)))}f}"


_RATE = (col.positives / (col.positives + col.negatives)).fill_nan(0)


def _tree(tables: RunTables) -> Panel | None:
    # Nodes are numbered level by level, two to a split, so an odd count ends on a whole split.
    nodes = tables.query(
        "tree_nodes", lambda rows: rows.filter(col.node < MOST_NODES).with_columns(rate=_RATE)
    )
    if len(nodes) < 2:
        return None
    return Panel(
        "The decision tree",
        "Follow the rules from the left. A box gives its share of positives; + opens more.",
        Widget("tree", [_node(row) for row in sorted(nodes, key=lambda row: row["node"])]),
        wide=True,
        note=excerpt(len(nodes), tables.count("tree_nodes"), "nodes", "tree_nodes"),
    )


def _node(row: Row) -> Row:
    return {
        "node": row["node"],
        "parent": row["parent"],
        "depth": row["depth"],
        "rule": shown(row["rule"]),
        "rate": round(row["rate"], 4),
        "share": percent(row["rate"]),
        "rows": counted(row["row_count"], "row"),
    }


def _riskiest_leaves(tables: RunTables) -> Panel | None:
    is_sizeable = col.row_count >= SMALLEST_LEAF * col.row_count.max()
    leaves = tables.query(
        "tree_nodes",
        lambda rows: (
            rows.filter(col.is_leaf, col.parent.is_not_null(), is_sizeable)
            .sort(-col.score, "node")
            .head(MOST_LEAVES)
            .select("path", "row_count", rate=_RATE)
        ),
    )
    if not leaves:
        return None
    rows = [[row["path"], amount(row["row_count"]), percent(row["rate"], 1)] for row in leaves]
    return Panel(
        "The tree's riskiest groups",
        f"Whole paths through the tree that hold {SMALLEST_LEAF:.0%} of its rows or more.",
        Grid([words("Who"), Heading("Rows"), Heading("Positive")], rows),
        wide=True,
    )


def _left_out(tables: RunTables) -> Panel | None:
    unused = tables.rows("features", used=False)
    if not unused:
        return None
    rows = [[row["feature"], row["note"] or ""] for row in unused[:MOST_LEFT_OUT]]
    return Panel(
        "Columns left out",
        "The models did not learn from these.",
        Grid([words("Column"), words("Why")], rows),
        wide=True,
        note=excerpt(len(rows), len(unused), "columns", "features"),
    )


def _drift(tables: RunTables) -> Panel | None:
    features = tables.query(
        "feature_drift", lambda rows: rows.select("psi", name=col.feature).sort(-col.psi, "name")
    )
    if not features:
        return None
    top = features[:MOST_BARS]
    x = charts.axis("psi", "Population stability index", ".2f", (0, max(0.25, top[0]["psi"])))
    return Panel(
        "Have the customers changed since training?",
        "Under 0.1 a column looks as it did in training. Above 0.25, consider training again.",
        charts.bars(top, x),
        note=excerpt(len(top), len(features), "columns", "feature_drift"),
    )
