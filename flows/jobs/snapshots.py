"""The snapshots job: event logs, to a training table with a row for each customer and date."""

from liftmark.config.snapshots import SnapshotsSettings
from liftmark.flows.runtime.run import Run
from liftmark.flows.steps.snapshots import subscriptions
from liftmark.flows.steps.snapshots.attributes import read_attributes
from liftmark.flows.steps.snapshots.logs import read_log, settle_dates
from liftmark.flows.steps.snapshots.roster import Roster
from liftmark.flows.steps.snapshots.writing import write_snapshots, write_totals
from liftmark.transforms.snapshots.building import Plan
from liftmark.transforms.tables import snapshots as tables

TABLES = tables.TABLES


def steps(run: Run[SnapshotsSettings]) -> None:
    settings = run.settings
    logs = {"": run.load(settings.sources)}
    logs |= {name: run.load(sources, f"log {name}") for name, sources in settings.logs.items()}
    terms = run.load(settings.subscriptions, "subscriptions") if settings.subscriptions else None
    customers = run.load(settings.customers, "customers") if settings.customers else None
    calendar = settle_dates(run, logs[""])
    roster = Roster(run, [*logs.values(), *filter(None, [terms, customers])])
    shapes = [read_log(run, roster, log, name, calendar) for name, log in logs.items()]
    spells = subscriptions.read_subscriptions(run, roster, terms, calendar) if terms else None
    attributes = read_attributes(run, roster, customers) if customers else None
    roster.check_matches()
    table = tables.SNAPSHOTS.with_columns(subscriptions.COLUMNS if terms else {})
    plan = Plan(calendar, shapes, frozenset(table.columns))
    totals = write_snapshots(run, roster, plan, table.with_columns(plan.columns), attributes)
    write_totals(run, roster, calendar, totals, spells)
