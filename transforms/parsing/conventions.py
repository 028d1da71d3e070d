"""The two things that writers of numbers and dates disagree on."""

from collections.abc import Callable
from typing import NamedTuple

import polars as pl

from liftmark.transforms.parsing import numbers, times
from liftmark.transforms.parsing.readings import Choice, Readings


class Convention(NamedTuple):
    read: Callable[[pl.Series], Readings]
    evidence: Callable[[pl.Series], set[Choice]]
    setting: str
    choices: tuple[str, str]
    doubt: str
    options: str


DECIMAL_MARK = Convention(
    numbers.number_readings,
    numbers.evidence,
    "decimal",
    (".", ","),
    "a decimal mark or a thousands separator",
    "--decimal . if the decimal mark is a point, or --decimal , if it is a comma",
)
DATE_ORDER = Convention(
    times.time_readings,
    times.evidence,
    "date_order",
    ("dmy", "mdy"),
    "the day or the month first",
    "--date-order dmy or --date-order mdy",
)
