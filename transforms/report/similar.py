"""What goes with what: the verdict on a similarity table, and its search box."""

import json
from dataclasses import dataclass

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
    Row,
    Section,
    Widget,
    section,
    words,
)
from liftmark.transforms.report.tables import RunTables
from liftmark.transforms.report.wording import amount, decimal, excerpt, percent, shown

EXAMPLES = 8
MOST_SEARCHABLE = 3000
SEARCH_NEIGHBORS = 10
SEARCH_BYTES = 2_000_000
MOST_BARS = 10
NAME_PIXELS = 280
SUPPORT_BANDS = (1, 2, 3, 5, 10, 30, 100)


@dataclass(frozen=True)
class Neighbors:
    """A run's similarity table, of items if it has both."""

    tables: RunTables

    @property
    def side(self) -> str:
        return "item" if "item_similarity" in self.tables else "user"

    @property
    def shared(self) -> str:
        return "user" if self.side == "item" else "item"

    @property
    def table(self) -> str:
        return f"{self.side}_similarity"

    def count(self) -> int:
        """How many have a neighbour."""
        return self.tables.count(self.table, col.rank == 1)

    def leading(self, count: int, neighbors: int) -> pl.DataFrame:
        """The lists of the most popular items, or else of the first in the table."""
        if self.table not in self.tables:
            return pl.DataFrame()
        lists = self.tables.scans[self.table].rename({f"{self.side}_id": "id"})
        if self.side == "item" and "items" in self.tables:
            ids = self.tables.scans["items"].bottom_k(count, by=["rank", "item_id"])
            ids = ids.sort("rank", "item_id").select(id="item_id")
        else:
            ids = lists.filter(rank=1).select("id").head(count)
        order = ids.with_row_index("place").collect()
        found = lists.filter(col.rank <= neighbors, col.id.is_in(order["id"].implode())).collect()
        unnamed = [name for name in ("item_name", "neighbor_name") if name not in found]
        found = found.with_columns(pl.lit(None, pl.String).alias(name) for name in unnamed)
        return found.join(order, on="id").sort("place", "rank")


def similar_headline(tables: RunTables) -> Headline:
    neighbors = Neighbors(tables)
    side, shared = neighbors.side, neighbors.shared
    size = tables.rows("interaction_summary")[0]
    basis = (
        f"Two {side}s are similar when they have many {shared}s in common. The data holds "
        f"{counted(size['user_count'], 'user')}{_user_column(tables)} and "
        f"{counted(size['item_count'], 'item')}."
    )
    if neighbors.table not in tables:
        return Headline(["No similarity table was asked for."], size_figures(tables))
    count, total = neighbors.count(), size[f"{side}_count"]
    if not count:
        advice = "A lower --min-support accepts thinner evidence."
        advice *= tables.settings.get("min_support") != 1
        main = f"No two {side}s share enough {shared}s to be called similar."
        return Headline([main, f"{basis} {advice}".strip()], size_figures(tables))
    some = f"all {total:,}" if count == total else f"{count:,} of {total:,}"
    return Headline(
        [f"Similar {side}s were found for {some} {side}s.", basis],
        [Figure(percent(count / total), f"of {side}s have a match"), *size_figures(tables)],
        _examples(neighbors, count),
    )


def size_figures(tables: RunTables) -> list[Figure]:
    size = tables.rows("interaction_summary")[0]
    users = f"users{_user_column(tables)}"
    captions = {"item_count": "items", "user_count": users, "pair_count": "user-item pairs"}
    return [Figure(amount(size[count]), caption) for count, caption in captions.items()]


def _user_column(tables: RunTables) -> str:
    """Users may be invoices or visits, which only the name of their column tells."""
    column = tables.settings["user"]
    return "" if "user" in column.casefold() else f" ({shown(column, 40)})"


def _examples(neighbors: Neighbors, count: int) -> Grid | None:
    # Two that are each other's closest match make one example.
    pairs: dict[frozenset[str], Row] = {}
    for row in neighbors.leading(2 * EXAMPLES, 1).to_dicts():
        pairs.setdefault(frozenset((row["id"], row["neighbor_id"])), row)
    rows = [
        [
            row["item_name"] or row["id"],
            row["neighbor_name"] or row["neighbor_id"],
            decimal(row["similarity"]),
            amount(row["support"]),
        ]
        for row in list(pairs.values())[:EXAMPLES]
    ]
    column = _user_column(neighbors.tables) if neighbors.side == "item" else ""
    headings = [
        words(neighbors.side.title()),
        words("Closest match"),
        Heading("Similarity"),
        Heading(f"Shared {neighbors.shared}s{column}"),
    ]
    note = excerpt(len(rows), count, f"{neighbors.side}s", neighbors.table)
    return Grid(headings, rows, note=note) if rows else None


def similar_section(tables: RunTables) -> Section:
    neighbors = Neighbors(tables)
    return section(
        f"Similar {neighbors.side}s", _search(neighbors), _popular(tables), _support(neighbors)
    )


def _search(neighbors: Neighbors) -> Panel | None:
    found = neighbors.leading(MOST_SEARCHABLE, SEARCH_NEIGHBORS)
    if found.is_empty():
        return None
    index = _search_index(found)
    things = "items, the most popular" if "items" in neighbors.tables else f"{neighbors.side}s"
    return Panel(
        f"Look up {'an item' if neighbors.side == 'item' else 'a user'}",
        f"Type a name or an id. A longer bar is a closer match; more shared {neighbors.shared}s "
        "make it surer.",
        Widget("search", index | {"side": neighbors.side, "shared": neighbors.shared}),
        wide=True,
        note=excerpt(len(index["lists"]), neighbors.count(), things, neighbors.table),
    )


def _search_index(found: pl.DataFrame) -> Row:
    """Each id and name once, and lists that point at them, for as many as fit the page."""
    lists = found.group_by("id", "item_name", maintain_order=True).agg(
        "neighbor_id", "neighbor_name", col.similarity.round_sig_figs(4), "support"
    )
    places: dict[str, int] = {}
    index: Row = {"names": [], "lists": []}
    used = 0
    for own_id, own_name, ids, names, similarities, supports in lists.iter_rows():
        for key, name in zip([own_id, *ids], [own_name, *names], strict=True):
            if key not in places:
                places[key] = len(places)
                index["names"].append([shown(key), name and shown(name)])
                used += len(json.dumps(index["names"][-1]).translate(_AS_EMBEDDED))
        index["lists"].append(
            [places[own_id], [places[key] for key in ids], similarities, supports]
        )
        used += 24 * len(ids)
        if used > SEARCH_BYTES:
            break
    return index


_AS_EMBEDDED = {ord(character): r"\u0000" for character in "<>&'"}


def _popular(tables: RunTables) -> Panel | None:
    top = tables.query(
        "items",
        lambda rows: rows.bottom_k(MOST_BARS, by=["rank", "item_id"]).sort("rank", "item_id"),
    )
    if not top:
        return None
    names = [row.get("item_name") or row["item_id"] for row in top]
    rows = [
        row | {"name": name if names.count(name) == 1 else f"{name} ({row['item_id']})"}
        for row, name in zip(top, names, strict=True)
    ]
    chart = charts.bars(rows, charts.axis("user_count", "Users", ",d"))
    for layer in chart.spec["layer"]:
        layer["encoding"]["y"] = layer["encoding"]["y"] | {"axis": {"labelLimit": NAME_PIXELS}}
    return Panel("The most popular items", "How many different users have each one.", chart)


def _support(neighbors: Neighbors) -> Panel | None:
    band = pl.sum_horizontal(col.support >= lowest for lowest in SUPPORT_BANDS[1:])
    counts = neighbors.tables.query(
        neighbors.table, lambda rows: rows.filter(rank=1).group_by(band=band).len()
    )
    if not counts:
        return None
    found = {row["band"]: row["len"] for row in counts}
    rows = [{"name": _band_name(at), "count": found.get(at, 0)} for at in range(len(SUPPORT_BANDS))]
    return Panel(
        "How solid are the matches?",
        f"How many {neighbors.shared}s each {neighbors.side} shares with its closest match. "
        "A match on one or two may be coincidence.",
        charts.bars(rows, charts.axis("count", f"{neighbors.side.title()}s", ",d")),
    )


def _band_name(band: int) -> str:
    lowest, *higher = SUPPORT_BANDS[band:]
    if not higher:
        return f"{lowest} or more"
    return str(lowest) if higher[0] == lowest + 1 else f"{lowest} to {higher[0] - 1}"
