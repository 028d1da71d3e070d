"""What a run noticed, in plain words: the rows of `checks`."""

from typing import Literal, NamedTuple


class Finding(NamedTuple):
    """One thing to know about a run. Only a failed gate is an `error`, and it fails the run."""

    check: str
    severity: Literal["info", "warning", "error"]
    message: str
