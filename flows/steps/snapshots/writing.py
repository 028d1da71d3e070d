"""Building the snapshots range by range, and writing them as they come."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import polars as pl
from polars import col

from liftmark.config.snapshots import SnapshotsSettings
from liftmark.flows.runtime.run import Run, step
from liftmark.flows.steps.snapshots.attributes import without_leaks
from liftmark.flows.steps.snapshots.roster import Roster
from liftmark.transforms.common.errors import InputError
from liftmark.transforms.common.findings import Finding
from liftmark.transforms.common.shards import Handle
from liftmark.transforms.common.text import folded
from liftmark.transforms.common.time import TIME, day_numbers
from liftmark.transforms.snapshots.attributes import at_dates
from liftmark.transforms.snapshots.building import Built, Plan, build
from liftmark.transforms.snapshots.calendar import Calendar
from liftmark.transforms.snapshots.features import unique_name
from liftmark.transforms.snapshots.log_checks import repeat_findings
from liftmark.transforms.snapshots.totals import churn_by_date, cohorts, counts_by_cohort
from liftmark.transforms.tables.declaration import Column, Table
from liftmark.transforms.tables.snapshots import CHURN_BY_DATE, COHORTS, SPELLS

MANY_RETURN = 0.5


@dataclass
class RangeTotals:
    """What is kept of each range beside its rows."""

    counts: list[pl.DataFrame] = field(default_factory=list)
    spells: list[Handle] = field(default_factory=list)
    repeats: Counter[str] = field(default_factory=Counter)


def _midnight(day: pl.Expr) -> pl.Expr:
    return day.cast(pl.Date).cast(TIME)


@step("Take the snapshots")
def write_snapshots(
    run: Run[SnapshotsSettings],
    roster: Roster,
    plan: Plan,
    table: Table,
    attributes: pl.DataFrame | None,
) -> RangeTotals:
    totals, store = RangeTotals(), run.shards.store

    def noted(built: Built) -> pl.DataFrame:
        totals.counts.append(counts_by_cohort(built.rows))
        ends = {"starts_at": _midnight(col.first), "ends_at": _midnight(col.last + 1)}
        totals.spells.append(store.put(built.spells.select("customer", **ends)))
        totals.repeats.update(built.repeats)
        return built.rows

    pieces: Iterable[pl.DataFrame] = map(
        noted, build(run.shards, plan, roster.blocks, roster.ranks, roster.rows_each())
    )
    if attributes is not None:
        kept = [store.put(rows) for rows in pieces]
        attributes = without_leaks(run, attributes, (one.load() for one in kept))
        taken = {"run_id", *map(folded, table.columns)}
        attributes.columns = [unique_name(name, taken) for name in attributes.columns]
        pieces = (one.load() for one in kept)

    def finished(rows: pl.DataFrame) -> pl.DataFrame:
        ids = roster.ids.gather(rows["customer"])
        own = rows.with_columns(id=ids, as_of=_midnight(col.day)).select(list(table.columns))
        return own if attributes is None else own.hstack(at_dates(attributes, rows).get_columns())

    added = {} if attributes is None else {one.name: _attribute(one.dtype) for one in attributes}
    run.write(table.with_columns(added), map(finished, pieces))
    return totals


def _attribute(dtype: pl.DataType) -> Column:
    when = "blank until it has passed" if dtype == TIME else "as it is today"
    return Column(dtype, f"From --customers, {when}.", nullable=True)


@step("Count the churners")
def write_totals(
    run: Run[SnapshotsSettings],
    roster: Roster,
    calendar: Calendar,
    totals: RangeTotals,
    subscribed: pl.DataFrame | None,
) -> None:
    counts = pl.concat(totals.counts)
    by_date = churn_by_date(counts, calendar)
    if not by_date["customers"][:-1].sum():
        raise InputError("Nobody was a customer on any finished date. Check --first and --horizon.")
    run.write(CHURN_BY_DATE, by_date)
    if subscribed is not None:
        ranked = subscribed.with_columns(customer=roster.ranks[subscribed["customer"].to_numpy()])
        totals.spells = [run.shards.store.put(ranked.sort("customer", "starts_at"))]
    spells = (one.load() for one in totals.spells)
    run.write(SPELLS, (one.with_columns(id=roster.ids.gather(one["customer"])) for one in spells))
    first = day_numbers(col.starts_at.filter(col.customer.is_first_distinct()))
    joined = pl.concat(one.load().select(first).to_series() for one in totals.spells)
    run.write(COHORTS, cohorts(counts, joined, calendar))
    for name, repeats in totals.repeats.items():
        role, title = (f"log {name}", f"--log {name}") if name else ("sources", "The log")
        run.findings.extend(repeat_findings(title, repeats, int(roster.rows_each(role).sum())))
    run.findings.extend(_horizon_findings(by_date.drop_nulls("came_back")))


def _horizon_findings(by_date: pl.DataFrame) -> Iterator[Finding]:
    churners, came_back = (int(by_date[name].sum()) for name in ("churners", "came_back"))
    if came_back > MANY_RETURN * churners:
        message = (
            f"{came_back / churners:.0%} of the churners came back later, so at this --horizon "
            "churn is mostly a pause. A longer one tells better who is lost."
        )
        yield Finding("short_horizon", "warning", message)
