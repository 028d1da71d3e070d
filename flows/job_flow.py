"""Each job's Prefect flow. A deployment's entry point is `liftmark.flows.job_flow.<job>`."""

from collections.abc import Callable, Mapping
from functools import cache
from importlib.metadata import version
from inspect import getdoc
from typing import TYPE_CHECKING, Any

from prefect import Flow, State, Task
from prefect.cache_policies import NO_CACHE
from prefect.runtime import flow_run
from prefect.states import Completed, Failed

from liftmark.config.job import JobSettings
from liftmark.config.jobs import JOBS, settings_model
from liftmark.flows.orchestration.cancellation import say_what_is_live
from liftmark.flows.orchestration.form import form_signature, settings_from_form
from liftmark.flows.orchestration.logs import hide_closing_traceback, off_the_console, plain_log
from liftmark.flows.runtime.tracker import Tracker
from liftmark.transforms.common.errors import InputError, UnavailableError

if TYPE_CHECKING:
    from liftmark.flows.runtime.result import Result

RETRY_SECONDS = (2, 10, 30, 120)


def __getattr__(job: str) -> Flow[..., State[Any]]:
    if job not in JOBS:
        raise AttributeError(job)
    return deployed_flow(job)


@cache
def deployed_flow(job: str) -> Flow[..., State[Any]]:
    def work(given: Mapping[str, Any]) -> "Result":
        hide_closing_traceback()
        return _run(settings_from_form(settings_model(job), given), {}, Tracker())

    return _flow(job, work)


def run_as_flow(settings: JobSettings, frames: Mapping[str, Any], tracker: Tracker) -> "Result":
    """Run the flow in this process. Frames and the result go around Prefect, which stores JSON."""
    outcomes: list[Result | Exception] = []

    def work(_given: Mapping[str, Any]) -> "Result":
        try:
            result = _run(settings, frames, tracker)
        except Exception as error:
            outcomes.append(error)
            raise
        outcomes.append(result)
        return result

    flow = _flow(settings.job, work, run_name=settings.job_name)
    with off_the_console():
        state = flow(**settings.model_dump(mode="json"), return_state=True)
    if not outcomes:
        raise InputError(f"Prefect did not start the run: {state.name}. {state.message or ''}")
    if isinstance(outcomes[-1], Exception):
        raise outcomes[-1]
    return outcomes[-1]


def _flow(
    job: str, work: Callable[[Mapping[str, Any]], "Result"], run_name: str | None = None
) -> Flow[..., State[Any]]:
    def run_job(**given: Any) -> State[Any]:
        # Imported here, so that the run shows as started while polars loads.
        from liftmark.flows.runtime.result import GateError

        try:
            return Completed(message=f"The reports are in {work(given).folder}")
        except GateError as failure:
            return Failed(message=f"{failure} The reports are in {failure.result.folder}")
        except InputError as error:
            return Failed(message=str(error))

    model = settings_model(job)
    run_job.__name__ = run_job.__qualname__ = job
    vars(run_job)["__signature__"] = form_signature(model)
    return Flow(
        run_job,
        name=f"liftmark-{job}",
        description=getdoc(model),
        version=version("liftmark"),
        flow_run_name=(lambda: run_name) if run_name else _name_and_time,
        validate_parameters=False,  # The settings model does, in the words of the command line.
        persist_result=False,
        retries=0,
        on_cancellation=[say_what_is_live],
    )


def _name_and_time() -> str:
    name = flow_run.get_parameters().get("name")
    return f"{name} {flow_run.get_scheduled_start_time():%Y-%m-%d %H:%M} UTC"


def _run(settings: JobSettings, frames: Mapping[str, Any], tracker: Tracker) -> "Result":
    from liftmark.flows.orchestration.artifacts import show_result
    from liftmark.flows.orchestration.connection import read_secret
    from liftmark.flows.orchestration.tracking import prefect_tracker
    from liftmark.flows.runtime.result import GateError
    from liftmark.flows.runtime.runner import execute

    try:
        with plain_log(), prefect_tracker(tracker) as in_prefect:
            result = _retrying(lambda: execute(settings, frames, in_prefect, read_secret))
    except GateError as failure:
        show_result(failure.result)
        raise
    show_result(result)
    return result


def _retrying(attempt: Callable[[], "Result"]) -> "Result":
    """After an outage, a task repeats the whole run, so the output folder is free meanwhile."""
    try:
        return attempt()
    except UnavailableError as error:
        outages, results = [error], []

    def try_again() -> None:
        if outages:  # Prefect waits only after a failure.
            raise outages.pop()
        results.append(attempt())

    Task(
        try_again,
        name="Wait and try again",
        task_run_name="Wait and try again",
        retries=len(RETRY_SECONDS),
        retry_delay_seconds=list(RETRY_SECONDS),
        retry_condition_fn=lambda task, task_run, state: isinstance(state.data, UnavailableError),
        cache_policy=NO_CACHE,
        persist_result=False,
    )()
    return results[0]
