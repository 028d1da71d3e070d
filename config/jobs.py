"""The kinds of job."""

from importlib import import_module

from liftmark.config.job import JobSettings
from liftmark.transforms.common.errors import InputError, suggestion

JOBS = ("evaluate", "snapshots", "train", "score", "similar", "recommend")


def settings_model(job: str) -> type[JobSettings]:
    """A job's settings are `<Job>Settings` in `config/<job>.py`, imported only when needed."""
    if job not in JOBS:
        raise InputError(f"There is no job '{job}'. {suggestion(job, JOBS)}")
    model: type[JobSettings] = getattr(
        import_module(f"liftmark.config.{job}"), f"{job.title()}Settings"
    )
    return model
