"""`liftmark serve`: job files on their schedules and in the Prefect UI, until it is stopped."""

import asyncio
import logging
import os
import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from liftmark.config.job_file import JobFile
from liftmark.flows.deployments import TAG, deployment, read_jobs
from liftmark.flows.orchestration.own_server import (
    USERS_LOGIN,
    bypass_proxies,
    client_settings,
    login_file,
    served,
)
from liftmark.flows.orchestration.setup import API_URL, import_prefect

POLL_SECONDS = 0.5
POLL_SECONDS_OF_A_GUEST = 1.0
MOST_RUNS_AT_ONCE = 8
DEMO_FOLDER = Path("liftmark-demo")
STOP_SIGNALS = [
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)
]

Announce = Callable[[str], None]


def serve(job_files_or_folders: Sequence[Path], port: int, announce: Announce) -> None:
    """Serve these jobs, or the demo's. It takes over the process: its signals and environment."""
    jobs = list(read_jobs(job_files_or_folders or _demo_jobs()).values())
    for number in STOP_SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:  # As under nohup.
            signal.signal(number, signal.default_int_handler)
    # A run must not import a stray random.py from the folder that serve was started in.
    os.environ["PYTHONSAFEPATH"] = "1"
    is_own = not os.environ.get(API_URL)
    with suppress(KeyboardInterrupt), _server(port, announce, is_own=is_own) as welcome:
        import_prefect()
        from liftmark.flows.orchestration.connection import check_api

        check_api()
        if is_own:
            _clear_up_after_a_kill()
        poll_seconds = POLL_SECONDS if is_own else POLL_SECONDS_OF_A_GUEST
        asyncio.run(_run(jobs, poll_seconds, lambda: announce(_overview(jobs, welcome))))
    announce("Stopped. The schedules are paused until the jobs are served again.")


def _demo_jobs() -> list[Path]:
    from liftmark.flows.jobs.demo import prepare_demo

    return prepare_demo(DEMO_FOLDER)


@contextmanager
def _server(port: int, announce: Announce, *, is_own: bool) -> Iterator[str]:
    """Point this process and its runs at a server, and say how people get to it."""
    if not is_own:
        import_prefect()
        from prefect.settings import get_current_settings

        yield f"The Prefect UI is at {get_current_settings().ui_url}"
        return
    announce("Starting the Prefect server.")
    with served(port) as address:
        for name in ("PREFECT_PROFILE", "PREFECT_PROFILES_PATH", "PREFECT_API_KEY"):
            os.environ.pop(name, None)
        os.environ.update(client_settings(address))
        bypass_proxies()
        login = USERS_LOGIN if os.environ.get(USERS_LOGIN) else f"the line in {login_file()}"
        yield f"The Prefect UI is at {address}\nLog in with {login}"


def _overview(jobs: Sequence[JobFile], welcome: str) -> str:
    def line(job: JobFile) -> str:
        when = f"{job.schedule.cron} ({job.schedule.timezone})" if job.schedule else "on request"
        return (
            f"  {job.settings.job_name}: {job.settings.job}, {when}, to {job.settings.out_folder}"
        )

    return "\n".join(["Serving", *map(line, jobs), welcome, "Press Ctrl-C to stop."])


def _clear_up_after_a_kill() -> None:
    """Leave the server as a clean stop would have: no run going, and no backlog of missed ones."""
    from prefect import get_client
    from prefect.client.schemas.filters import DeploymentFilter, FlowRunFilter
    from prefect.states import Crashed

    ours = DeploymentFilter.model_validate({"tags": {"all_": [TAG]}})
    going = {"state": {"type": {"any_": ["PENDING", "RUNNING", "CANCELLING"]}}}
    late = {"state": {"type": {"any_": ["SCHEDULED"]}}, "tags": {"all_": ["auto-scheduled"]}}
    with get_client(sync_client=True) as client:
        for earlier in client.read_deployments(deployment_filter=ours):
            client.pause_deployment(earlier.id)
        for run in client.read_flow_runs(
            deployment_filter=ours, flow_run_filter=FlowRunFilter.model_validate(going)
        ):
            reason = "liftmark serve was killed while this run was going."
            client.set_flow_run_state(run.id, Crashed(message=reason), force=True)
        for run in client.read_flow_runs(
            deployment_filter=ours, flow_run_filter=FlowRunFilter.model_validate(late)
        ):
            client.delete_flow_run(run.id)


async def _run(jobs: Sequence[JobFile], poll_seconds: float, ready: Callable[[], None]) -> None:
    from prefect.runner import Runner

    runner = Runner(
        name="liftmark",
        query_seconds=poll_seconds,
        prefetch_seconds=1,
        limit=max(MOST_RUNS_AT_ONCE, len(jobs)),
    )
    logging.getLogger("prefect.runner").setLevel(logging.WARNING)
    for job in jobs:
        await runner.aadd_deployment(deployment(job))
    for number in STOP_SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, runner.handle_sigterm)
    ready()
    await runner.start()
