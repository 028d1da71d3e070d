"""The features of a log. To add one, yield a `LogFeature` from one of the functions here."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from liftmark.transforms.common.kernels import Array
from liftmark.transforms.common.text import folded
from liftmark.transforms.snapshots.past import Past, ratio
from liftmark.transforms.tables.declaration import NUMBER, WHOLE


class LogFeature(NamedTuple):
    name: str
    dtype: pl.DataType
    description: str
    values: Callable[[Past], Array]


@dataclass(frozen=True)
class LogShape:
    """What a log has, beside ids and times."""

    name: str
    """Empty for the main log."""
    horizon: int
    amounts: Sequence[str] = ()
    events: Sequence[str] = ()

    @property
    def windows(self) -> list[int]:
        return sorted({max(1, round(self.horizon * times)) for times in (1 / 3, 1, 2, 4)})

    def features(self) -> Iterator[LogFeature]:
        for feature in (*_activity(self), *_amounts(self), *_kinds(self)):
            if not self.name:
                yield feature
            else:
                about = f"In the log {self.name}: {feature.description[0].lower()}"
                yield feature._replace(
                    name=f"{self.name}_{feature.name}", description=about + feature.description[1:]
                )


def _activity(log: LogShape) -> Iterator[LogFeature]:
    horizon = log.horizon
    yield LogFeature(
        "days_since_last_activity", WHOLE, "Days since the last active day.", lambda p: p.since_last
    )
    yield LogFeature(
        "days_since_first_activity", WHOLE, "Days since the first one.", lambda p: p.since_first
    )
    for days, name, words in _spans(log.windows):
        values = partial(Past.active_days, days=days)
        yield LogFeature(f"active_days_{name}", WHOLE, f"Days with activity {words}.", values)
    for days in sorted({log.windows[0], horizon, 2 * horizon}):
        about = f"Active days, each counting half as much for every {days} days that have passed."
        values = partial(Past.faded_days, half_life=days)
        yield LogFeature(f"active_days_fading_{days}d", NUMBER, about, values)
    yield LogFeature(
        "usual_gap_days", NUMBER, "The mean time between active days.", lambda p: p.usual_gap
    )
    yield LogFeature(
        "usual_gaps_overdue",
        NUMBER,
        "The days since the last activity, divided by the usual gap.",
        lambda past: ratio(past.since_last, past.usual_gap),
    )
    yield LogFeature(
        "activity_trend",
        NUMBER,
        f"Active days in the last {horizon} days, against the customer's rate so far. 1 is steady.",
        lambda past: _trend(past, past.active_days(horizon), past.active_days(), horizon),
    )
    for days, name, words in _spans([horizon]):
        values = partial(Past.total, days=days)
        yield LogFeature(f"events_{name}", WHOLE, f"Rows of the log {words}.", values)


def _amounts(log: LogShape) -> Iterator[LogFeature]:
    for place, column in enumerate(log.amounts):
        yield from _amount(log, column, pl.col(f"amount_{place}"))
    for days, name, words in _spans([log.horizon]) if log.amounts else ():
        values = partial(Past.total, term=pl.col("amount_0") < 0, days=days)
        about = f"Rows with a negative {log.amounts[0]} {words}."
        yield LogFeature(f"refunds_{name}", WHOLE, about, values)


def _amount(log: LogShape, column: str, term: pl.Expr) -> Iterator[LogFeature]:
    title, horizon = as_name(column), log.horizon
    for days, name, words in _spans(log.windows[:-1]):
        values = partial(Past.total, term=term, days=days)
        yield LogFeature(f"{title}_{name}", NUMBER, f"The sum of {column} {words}.", values)
    yield LogFeature(
        f"{title}_per_active_day",
        NUMBER,
        f"The sum of {column} so far, divided by the active days.",
        lambda past: ratio(past.total(term), past.active_days()),
    )
    yield LogFeature(
        f"{title}_trend",
        NUMBER,
        f"{column} in the last {horizon} days, against the customer's rate so far. 1 is steady.",
        lambda past: _trend(past, past.total(term, horizon), past.total(term), horizon),
    )


def _kinds(log: LogShape) -> Iterator[LogFeature]:
    for place, kind in enumerate(log.events):
        for days, name, words in _spans(log.windows[:2]):
            values = partial(Past.total, term=pl.col("event") == place, days=days)
            about = f"Events of the kind '{kind}' {words}."
            yield LogFeature(f"{as_name(kind)}_events_{name}", WHOLE, about, values)


def _spans(windows: Sequence[int]) -> Iterator[tuple[int | None, str, str]]:
    yield from ((days, f"last_{days}d", f"in the last {days} days") for days in windows)
    yield None, "total", "so far"


def _trend(past: Past, lately: Array, ever: Array, days: int) -> Array:
    return ratio(lately * np.maximum(past.since_first, days), ever * days)


def as_name(text: str) -> str:
    return re.sub(r"\W+", "_", folded(text)).strip("_")[:60] or "other"


def unique_name(name: str, taken: set[str]) -> str:
    """Take a name that is free in any letter case, since BI tools ignore that."""
    candidates = (name if n == 1 else f"{name}_{n}" for n in range(1, len(taken) + 2))
    free = next(one for one in candidates if folded(one) not in taken)
    taken.add(folded(free))
    return free
