"""Terms of subscription, merged into spells and set against the dates."""

from collections.abc import Iterator

import polars as pl
from polars import col

from liftmark.config.snapshots import SnapshotsSettings
from liftmark.flows.io.warehouse.dataset import Dataset
from liftmark.flows.runtime.run import Run, step
from liftmark.flows.steps.snapshots.roster import Roster
from liftmark.transforms.common.errors import InputError
from liftmark.transforms.common.time import DAY_MICROSECONDS, TIME, spelled_time
from liftmark.transforms.parsing.fields import Field
from liftmark.transforms.snapshots.building import SUBSCRIBED
from liftmark.transforms.snapshots.calendar import Calendar
from liftmark.transforms.tables.declaration import WHOLE, Column

OPEN = 2**62
COLUMNS = {
    "days_subscribed": Column(WHOLE, "Days since the subscription began, without a break."),
    "days_since_first_subscribed": Column(WHOLE, "Days since the customer's first term began."),
    "days_since_term_start": Column(WHOLE, "Days since the last renewal or change of plan."),
    "terms_total": Column(WHOLE, "The terms that have started so far."),
    "earlier_cancellations": Column(WHOLE, "How often the customer has left and come back."),
}
"""The features of sql/subscribed.sql."""


@step("Merge the terms")
def read_subscriptions(
    run: Run[SnapshotsSettings], roster: Roster, terms: Dataset, calendar: Calendar
) -> pl.DataFrame:
    """Put the subscribed customers of each date in the store, and give their spells."""
    database = run.warehouse.database
    database.add("terms", _terms(run, roster, terms, calendar))
    database.add("spells", spells := database.read("subscription_spells"))
    values = {"horizon": calendar.horizon, "as_of": calendar.as_of, "day": DAY_MICROSECONDS}
    for rows in database.batches("subscribed", dates=calendar.dates.tolist(), **values):
        roster.keep(SUBSCRIBED, rows)
    is_over = col.ends_at <= calendar.as_of * DAY_MICROSECONDS
    return spells.select(
        "customer", col.starts_at.cast(TIME), pl.when(is_over).then(col.ends_at).cast(TIME)
    )


def _terms(
    run: Run[SnapshotsSettings], roster: Roster, terms: Dataset, calendar: Calendar
) -> Iterator[pl.DataFrame]:
    start = Field(terms.find(run.settings.start or "", "--start"), "time")
    end = Field(terms.find(run.settings.end or "", "--end"), "time")
    at_midnight = col.end == col.end.dt.truncate("1d")
    # Typed files and workbooks can only keep a day as its first moment.
    are_days = all(batch.select(at_midnight.all()).item() for batch in terms.batches({"end": end}))
    lasts_the_day = at_midnight & (are_days | ~col.written.str.contains(":", literal=True))
    ends_at = col.end.to_physical() + lasts_the_day.cast(pl.Int64) * DAY_MICROSECONDS
    fields = {"id": roster.id_field(terms), "start": start, "end": end}
    fields["written"] = Field(end.column, "text")
    for batch in terms.batches(fields, required=["id", "start"], last_pass=True):
        rows = batch.with_columns(
            starts_at=col.start.to_physical(), ends_at=ends_at.fill_null(OPEN)
        )
        for row in rows.filter(col.ends_at < col.starts_at + lasts_the_day).head(1).to_dicts():
            raise InputError(
                f"{terms.account.place(row['row_number'], end.column)}: the term ends on "
                f"{spelled_time(row['end'])}, before its start on {spelled_time(row['start'])}."
            )
        is_known = col.starts_at <= calendar.as_of * DAY_MICROSECONDS
        terms.leave_out(rows.filter(~is_known)["row_number"])
        yield roster.numbered(terms, rows.filter(is_known).select("id", "starts_at", "ends_at"))
