"""Telling whether a run that was cancelled had already gone live."""

import threading
import time
from contextlib import suppress
from typing import Any

from prefect import Flow, State, get_client
from prefect.client.schemas.objects import FlowRun
from prefect.logging.handlers import APILogHandler
from prefect.logging.loggers import flow_run_logger
from prefect.states import Cancelled

from liftmark.config.jobs import settings_model
from liftmark.flows.orchestration.form import settings_from_form
from liftmark.transforms.common.errors import InputError

PATIENCE_SECONDS = 60


def say_what_is_live(flow: Flow[..., Any], flow_run: FlowRun, state: State[Any]) -> None:
    """A hook, which the runner calls once the run's process has ended."""
    if _was_published(flow.name.removeprefix("liftmark-"), flow_run):
        words = "Cancelled too late: this run was already published, and latest/ holds it."
        truth: State[Any] = Cancelled(name="CancelledTooLate", message=words)
    else:
        truth = Cancelled(message="Cancelled before publishing: latest/ is as it was.")
    flow_run_logger(flow_run, flow).warning(truth.message)
    APILogHandler().flush()  # The server may be about to stop.
    threading.Thread(target=_restate, args=[flow_run, truth], daemon=True).start()


def _was_published(job: str, flow_run: FlowRun) -> bool:
    from liftmark.flows.io.publish.output import latest_run
    from liftmark.flows.runtime.result import Result

    with suppress(InputError):
        folder = settings_from_form(settings_model(job), flow_run.parameters).out_folder
        started_at = Result(latest_run(folder)).run["started_at"].item()
        return bool(flow_run.start_time and started_at >= flow_run.start_time)
    return False


def _restate(flow_run: FlowRun, truth: State[Any]) -> None:
    """After its hooks, the runner writes a message of its own over any other."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    with get_client(sync_client=True) as client:
        while time.monotonic() < deadline:
            if (state := client.read_flow_run(flow_run.id).state) and state.is_cancelled():
                client.set_flow_run_state(flow_run.id, truth, force=True)
                return
            time.sleep(0.1)
