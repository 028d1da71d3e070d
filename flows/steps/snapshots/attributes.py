"""The columns that --customers adds."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

import numpy as np
import polars as pl
from polars import col

from liftmark.config.snapshots import SnapshotsSettings
from liftmark.flows.io.warehouse.dataset import Dataset
from liftmark.flows.io.warehouse.views import ViewColumn, typed_column
from liftmark.flows.runtime.run import Run, step
from liftmark.flows.steps.snapshots.roster import Roster
from liftmark.transforms.common.errors import InputError
from liftmark.transforms.common.findings import Finding
from liftmark.transforms.common.time import TIME
from liftmark.transforms.snapshots.attributes import find_leaks
from liftmark.transforms.tables.declaration import NUMBER, TEXT, WHOLE

SCREENED_CUSTOMERS = 30_000


@step("Read the customers")
def read_attributes(run: Run[SnapshotsSettings], roster: Roster, table: Dataset) -> pl.DataFrame:
    """A row for each of the roster's ids, which this source is the last to add to."""
    id_field, columns = roster.id_field(table), dict[str, ViewColumn]()
    for name in table.columns:
        with suppress(InputError):  # One that no job can read, such as a list.
            columns |= {name: typed_column(table, name)} if name != id_field.column else {}
    fields = {f"column_{n}": one.field for n, one in enumerate(columns.values()) if one.field}
    rows = roster.numbered(table, table.read({"id": id_field, **fields}, required=["id"]))
    rows = rows.unique(["customer", *fields], keep="first", maintain_order=True)
    for row in rows.filter(~col.customer.is_first_distinct()).head(1).to_dicts():
        raise InputError(
            f"{table.account.place(row['row_number'], id_field.column)}: --customers needs one row "
            f"for each customer, and '{roster.ids[int(roster.ranks[row['customer']])]}' has two."
        )
    places = np.full(len(roster.ids), rows.height)
    places[roster.ranks[rows["customer"].to_numpy()]] = np.arange(rows.height)
    typed = (
        _as_declared(rows[ours].cast(one.cast, strict=False) if one.cast else rows[ours]).alias(
            name
        )
        for ours, (name, one) in zip(fields, columns.items(), strict=True)
    )
    return pl.DataFrame([cells.extend_constant(None, 1).gather(places) for cells in typed])


def _as_declared(cells: pl.Series) -> pl.Series:
    if cells.dtype in (pl.Date, pl.Datetime):
        return cells.cast(TIME)
    if cells.dtype == pl.Duration:
        return cells.dt.total_days(fractional=True)
    return cells.cast(
        WHOLE if cells.dtype.is_integer() else NUMBER if cells.dtype.is_numeric() else TEXT
    )


@step("Look for leaks")
def without_leaks(
    run: Run[SnapshotsSettings], attributes: pl.DataFrame, snapshots: Iterable[pl.DataFrame]
) -> pl.DataFrame:
    every = 1 + attributes.height // SCREENED_CUSTOMERS
    sample = pl.concat(rows.filter(col.customer % every == 0) for rows in snapshots)
    leaks = find_leaks(attributes, sample, run.shards.local) if attributes.width else {}
    kept = {name.casefold() for name in run.settings.keep}
    run.findings.extend(_findings(leaks, kept))
    return attributes.select(
        c for c in attributes if c.name not in leaks or c.name.casefold() in kept
    )


def _findings(leaks: dict[str, str], kept: set[str]) -> Iterator[Finding]:
    for name, why in leaks.items():
        message = f"Left out '{name}' of --customers: {why}. --keep uses it all the same."
        if name.casefold() in kept:
            message = f"'{name}' of --customers is used as --keep asks, although {why}."
        yield Finding("leak", "warning", message)
