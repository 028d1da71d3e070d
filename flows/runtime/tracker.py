"""Who watches a run: nobody, the terminal or Prefect."""

from collections.abc import Callable
from typing import TypeVar

Outcome = TypeVar("Outcome")


class Tracker:
    """Runs steps unwatched. Subclasses show them."""

    def step(self, title: str, work: Callable[[], Outcome]) -> Outcome:
        return work()

    def progress(self, title: str, done: int, total: int) -> None:
        """Hear that `done` of `total` shards of the current step are finished."""
