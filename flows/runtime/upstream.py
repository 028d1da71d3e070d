"""Another job's output folder as a source."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import polars as pl

from liftmark.config.job import JobSettings
from liftmark.flows.io.publish.output import latest_run
from liftmark.flows.runtime.result import Result
from liftmark.transforms.common.errors import InputError


def upstream_run(sources: list[str], job: str) -> Result | None:
    """The last run that passed, if the sources are just an output folder of that job."""
    with suppress(InputError, OSError, pl.exceptions.PolarsError):
        if len(sources) == 1 and (folder := Path(sources[0]).expanduser()).is_dir():
            found = Result(latest_run(folder))
            return found if found.run["job"].item() == job else None
    return None


def with_upstream(settings: JobSettings) -> JobSettings:
    """The settings, with what a snapshots folder says in place of those that were not given."""
    if snapshots := upstream_run(settings.sources, "snapshots"):
        known: dict[str, Any] = {
            "id": "id",
            "time": "as_of",
            "label": "churn",
            "horizon": snapshots.settings["horizon"],
            "as_of": snapshots.run["as_of"].item(),
        }
        given = settings.model_dump(exclude_defaults=True)
        given = {name: known[name] for name in known.keys() & type(settings).model_fields} | given
        given |= {"name": settings.job_name, "sources": [str(snapshots.path("snapshots"))]}
        settings = type(settings).parse(given)
    settings.check_complete()
    return settings
