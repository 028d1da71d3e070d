"""Signs that a log is not whole."""

from collections.abc import Iterator
from datetime import timedelta

import numpy as np
from polars import col

from liftmark.transforms.common.errors import counted
from liftmark.transforms.common.findings import Finding
from liftmark.transforms.common.time import Timeline, spelled_day, spelled_time
from liftmark.transforms.snapshots.calendar import Gap

MISSED_EVENTS = 20
"""A log that usually has fewer in a span can be silent there by chance."""
MOST_NAMED = 3
MANY_REPEATS = 0.02
EARLY = timedelta(hours=3)


def find_gaps(timeline: Timeline, as_of: int) -> list[Gap]:
    """Silences, up to the as-of date, that are far longer than this log's weekends."""
    days = timeline.usual["day"].to_physical().to_numpy()
    if len(days) < 3:
        return []
    steps = np.diff(days, append=as_of)
    usual = np.quantile(steps[:-1], 0.9, method="lower")
    # The days around a silence tell how busy the log was then.
    padded = np.pad(timeline.usual["rows"].to_numpy() / np.minimum(steps, usual), 7, "edge")
    rates = np.median(np.lib.stride_tricks.sliding_window_view(padded, 15), axis=1)
    is_gap = (steps > 2 * usual + 1) & ((steps - 1) * rates >= MISSED_EVENTS * usual)
    return [
        Gap(int(d) + 1, int(d + step)) for d, step in zip(days[is_gap], steps[is_gap], strict=True)
    ]


def gap_words(log: str, gaps: list[Gap]) -> str:
    longest = sorted(sorted(gaps, key=lambda gap: gap.start - gap.stop)[:MOST_NAMED])
    spans = [f"from {spelled_day(start)} to {spelled_day(stop - 1)}" for start, stop in longest]
    more = [f"in {counted(len(gaps) - len(longest), 'shorter span')}"] * (len(gaps) > len(longest))
    return f"{log} has no event at all {', or '.join(spans + more)}."


def last_day_findings(log: str, timeline: Timeline, as_of: int) -> Iterator[Finding]:
    days = timeline.usual.with_columns(clock=col.last - col.last.dt.truncate("1d"))
    last, earlier = days.row(-1, named=True), days[:-1].tail(28)
    alike = earlier.filter(col.day.dt.weekday() == last["day"].isoweekday())
    if alike.height < 2 or days["day"].to_physical()[-1] + 1 != as_of:
        return
    rows, clock = alike.select(col.rows.median(), col.clock.min()).row(0)
    if rows >= MISSED_EVENTS and (last["rows"] < rows / 3 or last["clock"] < clock - EARLY):
        message = (
            f"The last day of {log} looks cut short: it ends at {spelled_time(last['last'])} with "
            f"{counted(last['rows'], 'row')}, where {rows:,.0f} are usual. To leave that day out, "
            f"pass --as-of {last['day']}."
        )
        yield Finding("last_day_cut_short", "warning", message)


def repeat_findings(log: str, repeats: int, row_count: int) -> Iterator[Finding]:
    if repeats:
        message = (
            f"{log} has {counted(repeats, 'row')} ({repeats / row_count:.1%}) that repeat another "
            "in every column. Each adds to counts and amounts, though not to active days or churn. "
            "If exports overlap, pass --query 'select distinct * from source'."
        )
        yield Finding(
            "repeated_rows", "warning" if repeats > MANY_REPEATS * row_count else "info", message
        )
