"""The gate that keeps an export that was cut off from going live."""

from typing import Any

import polars as pl

from liftmark.flows.runtime.run import Run
from liftmark.transforms.common.findings import Finding
from liftmark.transforms.tables.declaration import Table
from liftmark.transforms.tables.sources import SOURCES

USUAL_LIMIT = 0.5


def check_row_drop(run: Run[Any]) -> None:
    used = pl.col("rows_used").filter(role="sources").sum()
    check_drop(run, SOURCES, run.warehouse.sources(), used, "rows were used")


def check_drop(run: Run[Any], table: Table, rows: pl.DataFrame, count: pl.Expr, what: str) -> None:
    """Hold a count over a table of history/ to --max-row-drop. `what` follows the number."""
    given = run.settings.max_row_drop
    limit = USUAL_LIMIT if given is None else given
    now = rows.select(count).item()
    for which, earlier in (("last", run.earlier.last(table)), ("first", run.earlier.first(table))):
        if earlier is None or not set(count.meta.root_names()) <= set(earlier.columns):
            continue
        before = earlier.select(count).item()
        if before and (before - now) / before > limit:
            fails = given is not None or run.settings.fails_on_row_drop
            verdict = f"--max-row-drop {100 * limit:g}% failed: " if fails else ""
            message = (
                f"{verdict}{now:,} {what}, against {before:,} in the {which} run that passed. "
                "Is an input cut off? If the drop is right, run once with --new-baseline."
            )
            run.findings.append(Finding("max_row_drop", "error" if fails else "warning", message))
            return
