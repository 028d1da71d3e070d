"""Where a run's figures came from."""

import json
import re

from liftmark.transforms.report.content import Grid, Heading, Panel, Section, section, words
from liftmark.transforms.report.tables import RunTables
from liftmark.transforms.report.wording import amount, excerpt, threshold_text

MOST_SOURCES = 12
MOST_SETTINGS = 60
_FOLDER = re.compile(r"^(\w+:|~)?[/\\]([^?]*[/\\])?(?=[^?])")
_COUNTS = {
    "rows_read": "Rows read",
    "rows_used": "Used",
    "rows_left_out": "Left out",
    "rows_rejected": "Rejected",
}


def about_section(tables: RunTables) -> Section:
    return section("About this run", _sources(tables), _settings(tables), _tables(tables))


def _file_name(source: str) -> str:
    """A report gets passed around, and its readers have no use for our folders or servers."""
    return _FOLDER.sub("", source)


def _sources(tables: RunTables) -> Panel:
    sources = tables.rows("sources")
    rows = [
        [_file_name(row["source"]), *(amount(row[count]) for count in _COUNTS)]
        for row in sources[:MOST_SOURCES]
    ]
    note = excerpt(len(rows), len(sources), "sources", "sources")
    if len(sources) > 1:
        rows.append(["All", *(amount(sum(row[count] for row in sources)) for count in _COUNTS)])
    return Panel(
        "Data",
        "Every row that was read was used, left out for a reason in the findings, or rejected.",
        Grid([words("Source"), *map(Heading, _COUNTS.values())], rows, note=note),
        wide=True,
    )


def _settings(tables: RunTables) -> Panel:
    rows = [
        [name.replace("_", " "), _as_text(value)]
        for name, value in tables.settings.items()
        if name not in ("sources", "out", "name", "shared_rows")
        and value not in (None, [], {}, "")
        and value is not False
    ]
    return Panel(
        "Settings",
        "As given, or as the run inferred them.",
        Grid([words("Setting"), words("Value")], rows[:MOST_SETTINGS]),
    )


def _as_text(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(map(_as_text, value))
    if isinstance(value, dict):
        return "; ".join(f"{_file_name(key)}: {_as_text(inner)}" for key, inner in value.items())
    if isinstance(value, float):
        return threshold_text(value)
    return _file_name(value) if isinstance(value, str) else json.dumps(value)


def _tables(tables: RunTables) -> Panel:
    grains = tables.query(
        "dictionary", lambda rows: rows.select("table", "grain").unique().sort("table")
    )
    return Panel(
        "Tables",
        "The parquet files beside this report, for BI tools.",
        Grid([words("Table"), words("One row per")], [list(row.values()) for row in grains]),
    )
