"""Job files as Prefect deployments, for `liftmark serve` or for a team's work pool."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING
from uuid import UUID

from liftmark.config.job_file import JobFile, read_job_file
from liftmark.flows.orchestration.setup import import_prefect, prefect_is_configured
from liftmark.transforms.common.errors import InputError

if TYPE_CHECKING:
    from prefect.deployments.runner import RunnerDeployment

TAG = "liftmark"
NOT_JOBS = ("pyproject.toml", "prefect.toml")


def deploy(*jobs: str | os.PathLike[str], work_pool: str) -> list[UUID]:
    """Make a deployment of each job file, or of each in a folder, on the configured Prefect API."""
    read = read_jobs(map(Path, jobs))
    if not prefect_is_configured():
        raise InputError("Set PREFECT_API_URL to the Prefect server that has the work pool.")
    import_prefect()
    from prefect.exceptions import ObjectNotFound

    from liftmark.flows.orchestration.connection import check_api

    check_api()
    from prefect import get_client

    with get_client(sync_client=True) as client:
        try:
            client.read_work_pool(work_pool)
        except ObjectNotFound:
            raise InputError(f"The Prefect server has no work pool '{work_pool}'.") from None
    return [UUID(str(deployment(job, work_pool).apply())) for job in read.values()]


def read_jobs(paths: Iterable[Path]) -> dict[Path, JobFile]:
    """Read job files and folders of them. Two jobs may not share a name or an output folder."""
    files = (file.absolute() for path in paths for file in _job_files(path))
    jobs = {file: read_job_file(file) for file in files}
    _refuse_twins("name", {file: _deployed_name(job) for file, job in jobs.items()})
    _refuse_twins("out", {file: job.settings.out_folder.resolve() for file, job in jobs.items()})
    return jobs


def _job_files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    found = sorted(
        file
        for file in path.glob("*.toml")
        if file.name not in NOT_JOBS and not file.name.startswith(".")
    )
    if not found:
        raise InputError(f"The folder {path} holds no job file. Their names end in .toml.")
    return found


def _refuse_twins(setting: str, values: Mapping[Path, object]) -> None:
    first_with: dict[object, Path] = {}
    for file, value in values.items():
        if (first := first_with.setdefault(value, file)) != file:
            raise InputError(f"{first} and {file} have the same `{setting}`. Change it in one.")


def _deployed_name(job: JobFile) -> tuple[str, str]:
    # Prefect refuses these characters in names.
    return job.settings.job, re.sub(r"[%&<>]", "-", job.settings.job_name)


def deployment(job: JobFile, work_pool: str | None = None) -> "RunnerDeployment":
    from prefect.deployments.runner import RunnerDeployment
    from prefect.schedules import Cron
    from prefect.types.entrypoint import EntrypointType

    from liftmark.flows.job_flow import deployed_flow
    from liftmark.flows.orchestration.form import form_values

    kind, name = _deployed_name(job)
    flow = deployed_flow(kind)
    try:
        schedules = (
            [Cron(job.schedule.cron, timezone=job.schedule.timezone)] if job.schedule else []
        )
    except ValueError as error:
        raise InputError(f"Prefect cannot use the [schedule] of '{name}'. {error}") from None
    return RunnerDeployment.from_flow(
        flow,
        name=name,
        parameters=form_values(job.settings, flow.parameters.properties),
        enforce_parameter_schema=False,  # A share's box is text, and programs send it a number.
        schedules=schedules,
        paused=False,
        tags=[TAG],
        work_pool_name=work_pool,
        entrypoint_type=EntrypointType.MODULE_PATH,
    )
