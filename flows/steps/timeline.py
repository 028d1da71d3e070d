"""Giving a column the role of time, in any job."""

from dataclasses import replace
from typing import Any

import polars as pl

from liftmark.flows.io.warehouse.dataset import Dataset
from liftmark.flows.runtime.run import Run
from liftmark.transforms.common.errors import InputError, counted
from liftmark.transforms.common.findings import Finding
from liftmark.transforms.common.time import Timeline, first_unknown, spelled_time
from liftmark.transforms.parsing import times
from liftmark.transforms.parsing.fields import Field


def follow_time(run: Run[Any], dataset: Dataset, time: Field, *, events: bool) -> Timeline:
    """End the dataset at --as-of, and give the times that are left. Those of the sources date the
    run. `events` tells a log, such as purchases, from a table that describes each date.

    A counter is no date: it is not cut, and does not date the run.
    """

    def read() -> Timeline:
        return Timeline.of(batch["time"] for batch in dataset.batches({"time": time}))

    timeline = whole = read()
    if counts_steps(dataset, time, timeline):
        return replace(timeline, is_counter=True)
    if as_of := run.settings.as_of:
        dataset.end_at(time, first_unknown(as_of, events=events))
        timeline = read()
        if ignored := whole.row_count - timeline.row_count:
            later = f"{'from' if events else 'after'} --as-of {spelled_time(as_of)}"
            if not timeline.row_count:
                first = spelled_time(whole.days["first"][0])
                raise InputError(f"Every row is {later}: '{time.column}' starts at {first}.")
            where = "" if dataset.account.role == "sources" else f" of {dataset.account.role}"
            message = f"Ignored {counted(ignored, 'row')}{where} with '{time.column}' {later}."
            run.findings.append(Finding("after_as_of", "info", message))
    if dataset.account.role == "sources":
        run.latest_time = timeline.latest
    return timeline


def counts_steps(dataset: Dataset, time: Field, timeline: Timeline) -> bool:
    """Whether the column is a counter. Times of these years are none, which saves a pass."""
    if not timeline.row_count or 1990 <= timeline.days["day"].dt.year()[-1] < 2200:
        return False
    ends = number_range(dataset, time)
    return bool(ends) and times.is_counter(*ends)


def number_range(dataset: Dataset, time: Field) -> tuple[float, ...]:
    cells = dataset.batches({"text": Field(time.column, "text")})
    return times.number_range(batch["text"] for batch in cells)


def late_strays(dataset: Dataset, time: Field, timeline: Timeline) -> str | None:
    """Name the first row that is dated long after the others."""
    if not (timeline.latest and (count := int(timeline.late_strays["rows"].sum()))):
        return None
    late = (b.filter(pl.col("time") > timeline.latest) for b in dataset.batches({"time": time}))
    row = next(batch for batch in late if len(batch)).row(0, named=True)
    place = dataset.account.place(row["row_number"], time.column)
    others = f" and that of {counted(count - 1, 'more row')} lie" if count > 1 else " lies"
    return (
        f"{place}: the time {spelled_time(row['time'])}{others} far beyond the rest, which end at "
        f"{spelled_time(timeline.latest)}."
    )
