"""Showing a run in Prefect as it goes: a task for each step, and a progress bar."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import copy_context
from uuid import UUID

import httpx
from prefect import Task
from prefect.artifacts import create_progress_artifact, update_progress_artifact
from prefect.cache_policies import NO_CACHE

from liftmark.flows.runtime.result import GateError
from liftmark.flows.runtime.tracker import Outcome, Tracker

SECONDS_BETWEEN_UPDATES = 1.0
FINISHED = (100.0, "Finished")


class PrefectTracker(Tracker):
    """Passes everything on to another tracker, such as the terminal's."""

    def __init__(self, other: Tracker) -> None:
        self._other = other
        self.status = (0.0, "Starting")
        """The percent of the current step that is done, and its title."""

    def step(self, title: str, work: Callable[[], Outcome]) -> Outcome:
        # Frames go around the task: Prefect would walk through its arguments and its result.
        outcomes: list[Outcome] = []

        def run_step() -> None:
            outcomes.append(self._other.step(title, work))

        self.status = (0.0, title)
        Task(
            run_step,
            name=title,
            task_run_name=lambda: title,
            cache_policy=NO_CACHE,
            persist_result=False,
            retries=0,
        )()
        return outcomes[0]

    def progress(self, title: str, done: int, total: int) -> None:
        # Prefect reads Markdown here, and a title may hold the name of a user's column.
        literal = " ".join(title.replace("`", "'").split())
        self.status = (100 * done / total, f"`{literal}`: {done:,} of {total:,}")
        self._other.progress(title, done, total)


@contextmanager
def prefect_tracker(other: Tracker) -> Iterator[Tracker]:
    """Track the current flow run. A thread moves the bar, so that no shard waits for the API."""
    tracker = PrefectTracker(other)
    bar = create_progress_artifact(0, key="progress", description=tracker.status[1])
    assert isinstance(bar, UUID)
    finished = threading.Event()

    def show() -> None:
        with suppress(httpx.HTTPError):  # A bar that lags is no reason to fail the job.
            update_progress_artifact(bar, *tracker.status)

    def follow() -> None:
        shown = tracker.status
        while not finished.wait(SECONDS_BETWEEN_UPDATES):
            if tracker.status != shown:
                shown = tracker.status
                show()

    follower = threading.Thread(target=copy_context().run, args=[follow], daemon=True)
    follower.start()
    try:
        yield tracker
        tracker.status = FINISHED
    except GateError:
        tracker.status = FINISHED
        raise
    finally:
        finished.set()
        follower.join()
        show()
