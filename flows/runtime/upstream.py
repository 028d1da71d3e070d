"""Another job's output folder as a source."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import polars as pl

from liftmark.config.evaluate import EvaluateSettings
from liftmark.config.job import JobSettings
from liftmark.config.review import NO_LABEL
from liftmark.flows.io.publish.issued_lists import issued_lists
from liftmark.flows.io.publish.ledger import OutputPaths
from liftmark.flows.io.publish.output import latest_run
from liftmark.flows.runtime.result import Result
from liftmark.transforms.common.errors import InputError

LISTING_JOBS = ("score", "train")


def upstream_run(sources: list[str], *jobs: str) -> Result | None:
    """The last run that passed, if the sources are just an output folder of such a job."""
    with suppress(InputError, OSError, pl.exceptions.PolarsError):
        if len(sources) == 1 and (folder := Path(sources[0]).expanduser()).is_dir():
            found = Result(latest_run(folder))
            return found if found.run["job"].item() in jobs else None
    return None


def with_upstream(
    settings: JobSettings, frames: Mapping[str, Any]
) -> tuple[JobSettings, Mapping[str, Any]]:
    """The settings, with what such folders say in place of those that were not given."""
    known: dict[str, Any] = {}
    given = settings.model_dump(exclude_defaults=True)
    if snapshots := upstream_run(settings.sources, "snapshots"):
        known = {"id": "id", "time": "as_of", **_labels_of(snapshots)}
        given |= {"name": settings.job_name, "sources": [str(snapshots.path("snapshots"))]}
    if isinstance(settings, EvaluateSettings):
        if snapshots := upstream_run(settings.outcomes, "snapshots"):
            known |= _labels_of(snapshots)
        if listing := upstream_run(settings.sources, *LISTING_JOBS):
            lists, columns = _lists_of(listing, settings)
            frames, known = {**frames, settings.sources[0]: lists}, known | columns
        if not (settings.label or known.get("label")):
            raise InputError(f"{NO_LABEL}.")
    if known:
        fields = type(settings).model_fields
        settings = type(settings).parse({n: v for n, v in known.items() if n in fields} | given)
    settings.check_complete()
    return settings, frames


def _labels_of(snapshots: Result) -> dict[str, Any]:
    as_of = snapshots.run["as_of"].item()
    return {"label": "churn", "horizon": snapshots.settings["horizon"], "as_of": as_of}


def _lists_of(listing: Result, settings: EvaluateSettings) -> tuple[pl.LazyFrame, dict[str, Any]]:
    """The lists, with their columns named as the outcomes are likely to name them."""
    if not settings.outcomes:
        raise InputError(
            f"{settings.sources[0]} holds call lists. Give what happened as --outcomes."
        )
    folder, made = listing.folder.resolve(), listing.settings
    only = folder.name if Path(settings.sources[0]).name == folder.name else None
    lists = issued_lists(OutputPaths(folder.parents[1]), only)
    names = {
        "id": settings.id or made.get("id") or "id",
        "as_of": settings.time or made.get("time") or "as_of",
    }
    columns = {"id": names["id"], "time": names["as_of"], "score": "score", "treatment": "group"}
    if not settings.customer_value and lists.select(pl.col.value.count()).collect().item():
        columns["value"] = "value"
    return lists.rename(names), columns
