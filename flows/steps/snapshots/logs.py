"""Reading event logs, and settling the dates that they can label."""

from contextlib import suppress
from datetime import time as clock

import polars as pl
from polars import col

from liftmark.config.snapshots import SnapshotsSettings
from liftmark.flows.io.warehouse.dataset import Dataset
from liftmark.flows.runtime.run import Run, step
from liftmark.flows.steps.snapshots.roster import Roster
from liftmark.flows.steps.timeline import follow_time, late_strays
from liftmark.transforms.common.errors import InputError, counted, listing
from liftmark.transforms.common.findings import Finding
from liftmark.transforms.common.time import (
    Timeline,
    day_number,
    day_numbers,
    midnight_of,
    spelled_day,
)
from liftmark.transforms.parsing.fields import Field
from liftmark.transforms.snapshots.calendar import Calendar, is_blind
from liftmark.transforms.snapshots.features import LogShape
from liftmark.transforms.snapshots.log_checks import find_gaps, gap_words, last_day_findings

MOST_EVENT_KINDS = 50


@step("Check the log")
def settle_dates(run: Run[SnapshotsSettings], log: Dataset) -> Calendar:
    settings, horizon = run.settings, run.settings.horizon
    timeline = _timeline(run, log)
    days = timeline.usual["day"].to_physical()
    as_of = day_number(settings.as_of) if settings.as_of else days[-1] + 1
    run.latest_time = midnight_of(as_of)
    if as_of - days[0] < horizon and not settings.subscriptions:
        raise InputError(
            f"--horizon {horizon}d is longer than the log, which runs from {spelled_day(days[0])} "
            f"to {spelled_day(days[-1])}."
        )
    first = days[0] + horizon
    if settings.first:
        first = day_number(settings.first) + (settings.first.time() != clock())
    gaps = find_gaps(timeline, as_of)
    # Terms say who left, whatever the log misses.
    blinding = [] if settings.subscriptions else gaps
    known_until = next((gap.start for gap in blinding if gap.stop == as_of), as_of)
    calendar = Calendar.of(first, as_of, known_until, horizon, settings.every)
    blind = [day for day in calendar.finished if is_blind(day, horizon, blinding)]
    if gaps:
        dropped = f" No snapshot is taken on {listing(map(spelled_day, blind))}." * bool(blind)
        effect = "look quieter, or gone" if blinding else "look quieter"
        message = f"{gap_words('The log', gaps)} If rows are missing, customers {effect}.{dropped}"
        if len(blind) == len(calendar.finished):
            raise InputError(message)
        run.findings.append(Finding("gap_in_log", "warning", message))
    run.findings.extend(last_day_findings("the log", timeline, as_of))
    run.decisions["known_from"] = spelled_day(min(days[0], first))
    run.decisions["known_until"] = spelled_day(known_until)
    run.decisions |= {"gaps": [list(map(spelled_day, gap)) for gap in blinding]}
    return calendar.without(blind)


def _check_further_log(run: Run[SnapshotsSettings], log: Dataset, calendar: Calendar) -> None:
    time = _time_field(run, log)
    log.end_at(time, midnight_of(calendar.as_of))
    timeline = Timeline.of(batch["time"] for batch in log.batches({"time": time}))
    if gaps := find_gaps(timeline, calendar.as_of):
        message = f"{gap_words(f'--{log.account.role}', gaps)} Its features miss those days."
        run.findings.append(Finding("gap_in_log", "warning", message))


@step("Read the events")
def read_log(
    run: Run[SnapshotsSettings], roster: Roster, log: Dataset, name: str, calendar: Calendar
) -> LogShape:
    """Put a log in the store. A further one has those of the amounts and kinds that it has."""
    settings = run.settings
    if name:
        _check_further_log(run, log, calendar)
    amounts = [log.find(one, "--amount") for one in settings.amount if not name or log.has(one)]
    fields = {"id": roster.id_field(log), "time": _time_field(run, log)}
    fields |= {f"amount_{n}": Field(column, "number") for n, column in enumerate(amounts)}
    kinds = []
    if settings.event and (not name or log.has(settings.event)):
        fields["event"] = Field(log.find(settings.event, "--event"), "category")
        kinds = log.categories(fields["event"].column, MOST_EVENT_KINDS, "--event")
    kept = [
        col("^amount_.*$").fill_null(0),
        col("^event$").to_physical().cast(pl.Int32).fill_null(-1),
    ]
    blanks = 0
    for batch in log.batches(
        fields | _others(log, fields), required=["id", "time"], last_pass=True
    ):
        blanks += sum(batch[f"amount_{n}"].null_count() for n in range(len(amounts)))
        rows = batch.select("id", *kept, day=day_numbers(col.time))
        hashes = batch.drop("row_number").hash_rows()
        roster.keep(name, roster.numbered(log, rows).with_columns(hash=hashes))
    if blanks:
        message = f"A blank in {listing(amounts)} counts as 0, in {counted(blanks, 'cell')}."
        run.findings.append(Finding("blank_amounts", "info", message))
    return LogShape(name, settings.horizon, amounts, kinds)


def _others(log: Dataset, fields: dict[str, Field]) -> dict[str, Field]:
    """The columns that are read only to tell a repeated row from a similar one."""
    used, others = {field.column for field in fields.values()}, {}
    for place, column in enumerate(log.columns):
        with suppress(InputError):
            if column not in used:
                is_uniform = len(log.stored_types(column)) == 1
                others[f"other_{place}"] = Field(column, "stored" if is_uniform else "text")
    return others


def _time_field(run: Run[SnapshotsSettings], log: Dataset) -> Field:
    return Field(log.find(run.settings.time, "--time"), "time")


def _timeline(run: Run[SnapshotsSettings], log: Dataset) -> Timeline:
    time, as_of = _time_field(run, log), run.settings.as_of
    if as_of and as_of.time() != clock():
        raise InputError(f"Snapshots are taken at midnight UTC. Give --as-of {as_of.date()}.")
    timeline = follow_time(run, log, time, events=True)
    timeline.need_dates(time.column, "snapshots")
    if not timeline.latest:
        raise InputError(f"'{time.column}' is blank in every row.")
    if strays := late_strays(log, time, timeline):
        fate = "It counts, as --as-of is later." if as_of else "What lies beyond is left out."
        run.findings.append(Finding("stray_dates", "warning", f"{strays} {fate}"))
        if not as_of:
            log.end_at(time, midnight_of(day_number(timeline.latest) + 1))
    if early := int(timeline.days.filter(col.day < timeline.usual["day"][0])["rows"].sum()):
        message = (
            f"The log starts on {timeline.usual['day'][0]}, but for {counted(early, 'row')} as "
            f"early as {timeline.days['day'][0]}. They only add to their customers' past."
        )
        run.findings.append(Finding("stray_dates", "warning", message))
    return timeline
