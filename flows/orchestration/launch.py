"""Choosing whether a run goes through Prefect."""

from collections.abc import Mapping
from typing import Any

from liftmark.config.job import JobSettings
from liftmark.flows.orchestration.connection import connected, read_secret
from liftmark.flows.orchestration.setup import prefect_is_configured
from liftmark.flows.runtime.resources import refuse_forked_child
from liftmark.flows.runtime.result import Result
from liftmark.flows.runtime.runner import NO_FRAMES, UNWATCHED, execute
from liftmark.flows.runtime.tracker import Tracker


def launch(
    settings: JobSettings,
    frames: Mapping[str, Any] = NO_FRAMES,
    tracker: Tracker = UNWATCHED,
    *,
    track: bool = False,
) -> Result:
    """Run as a Prefect flow when asked to, or when a Prefect API is configured.

    Otherwise run the same steps directly: starting a server would add 10 s to a one-second job.
    """
    refuse_forked_child()
    if not (track or prefect_is_configured()):
        return execute(settings, frames, tracker, read_secret)
    with connected(tracker):
        from liftmark.flows.job_flow import run_as_flow

        return run_as_flow(settings, frames, tracker)
