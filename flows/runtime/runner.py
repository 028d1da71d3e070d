"""Running a job from its settings to its published reports."""

import json
import secrets
import sys
import time
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from functools import partial
from importlib import import_module
from importlib.metadata import version
from types import MappingProxyType
from typing import Any

import polars as pl

from liftmark.config.job import JobSettings
from liftmark.flows.io.publish.output import open_output
from liftmark.flows.io.warehouse.warehouse import open_warehouse
from liftmark.flows.runtime.earlier_runs import EarlierRuns
from liftmark.flows.runtime.report import write_report
from liftmark.flows.runtime.resources import memory_limit, open_shards
from liftmark.flows.runtime.result import GateError, Result
from liftmark.flows.runtime.row_drop import check_row_drop
from liftmark.flows.runtime.run import Run, step
from liftmark.flows.runtime.tracker import Tracker
from liftmark.flows.runtime.upstream import with_upstream
from liftmark.transforms.common.errors import InputError, suggestion
from liftmark.transforms.common.findings import Finding
from liftmark.transforms.tables import run as run_tables
from liftmark.transforms.tables import sources as source_tables
from liftmark.transforms.tables.declaration import Table

NO_FRAMES: Mapping[str, Any] = MappingProxyType({})
NO_SECRETS: Mapping[str, str] = MappingProxyType({})
UNWATCHED = Tracker()
ALWAYS_WRITTEN = (*source_tables.TABLES, *run_tables.TABLES)
BACK_FILLED = Finding(
    "back_filled",
    "warning",
    "--as-of lies before the date of the last run, so only runs up to it are compared. As latest/ "
    "shows the last run that passed, end a back-fill with a run for today.",
)
LIBRARIES = ("duckdb", "lightgbm", "numba", "numpy", "polars", "prefect", "sklearn")


def execute(
    settings: JobSettings,
    frames: Mapping[str, Any] = NO_FRAMES,
    tracker: Tracker = UNWATCHED,
    read_secret: Callable[[str], str] = NO_SECRETS.__getitem__,
) -> Result:
    """Run `steps` of `flows/jobs/<job>.py`, and publish what they wrote."""
    settings, frames = with_upstream(settings, frames)
    job = import_module(f"liftmark.flows.jobs.{settings.job}")
    _check_table_names(settings, (*job.TABLES, *ALWAYS_WRITTEN))
    with (
        open_output(settings.out_folder, settings.job, settings.job_name) as output,
        open_shards(settings, output.scratch, tracker.progress) as shards,
        open_warehouse(
            output.warehouse,
            output.scratch,
            settings,
            frames=frames,
            ignore=settings.out_folder,
            memory=memory_limit(settings) // 4,
            secrets=read_secret,
        ) as warehouse,
    ):
        started_at = datetime.now(UTC)
        # Ids sort by time, also for runs within one second.
        run_id = f"{started_at:%Y%m%dT%H%M%S.%f}Z-{secrets.token_hex(2)}"
        draft = output.draft(run_id)
        earlier = EarlierRuns(settings, output.history)
        run = Run(settings, run_id, started_at, draft, earlier, warehouse, shards, tracker)
        job.steps(run)
        check_row_drop(run)
        if earlier.back_filled:
            run.findings.append(BACK_FILLED)
        run.findings += output.history_findings([*run.written.values(), *ALWAYS_WRITTEN])
        describe_run(run)
        history = partial(output.history_with, draft, alone=settings.stands_alone)
        run.do("Write the report", partial(write_report, draft, history))
        publish = partial(
            output.publish,
            draft,
            run.written.values(),
            started_at=started_at,
            passed=run.passed,
            trial=settings.trial,
            keep_runs=settings.keep_runs,
        )
        result = Result(run.do("Publish" if run.passed else "Keep the failed run", publish))
    if not run.passed:
        tracker.step("Pass the gates", partial(_fail, result))
    return result


def _fail(result: Result) -> None:
    """A step of its own, so that Prefect shows where the run failed."""
    raise GateError(result)


@step("Describe the run")
def describe_run(run: Run[JobSettings]) -> None:
    run.write(source_tables.SOURCES, run.warehouse.sources())
    run.write(source_tables.REJECTS, run.warehouse.rejects())
    findings = dict.fromkeys([*run.warehouse.findings, *run.findings])
    gravest_first = sorted(findings, key=lambda f: ("error", "warning", "info").index(f.severity))
    checks = pl.DataFrame(gravest_first, schema=run_tables.CHECKS.schema, orient="row")
    run.write(run_tables.CHECKS, checks)
    run.write(run_tables.RUN, pl.DataFrame([_run_row(run)]))
    described = (*run.written.values(), run_tables.DICTIONARY)
    run.write(run_tables.DICTIONARY, pl.concat(table.dictionary() for table in described))


def _run_row(run: Run[JobSettings]) -> dict[str, object]:
    as_json = partial(json.dumps, ensure_ascii=False, default=str)
    used = {name: sys.modules[name].__version__ for name in LIBRARIES if name in sys.modules}
    return {
        "job": run.settings.job,
        "name": run.settings.job_name,
        "started_at": run.started_at,
        "as_of": run.as_of,
        "seconds": time.time() - run.started_at.timestamp(),
        "passed": run.passed,
        "trial": run.settings.trial,
        "back_filled": run.earlier.back_filled,
        "new_baseline": run.settings.new_baseline,
        "baseline_key": run.baseline_key,
        "query": run.warehouse.query,
        "format_version": run_tables.FORMAT_VERSION,
        "settings": run.settings.model_dump_json(),
        "decisions": as_json({**run.warehouse.decisions, **run.decisions}),
        "versions": as_json({"liftmark": version("liftmark"), **used}),
        "timings": as_json(run.timings),
    }


def _check_table_names(settings: JobSettings, tables: tuple[Table, ...]) -> None:
    known = {table.name: table for table in tables}
    for name in (*settings.tables, *settings.skip_tables):
        if name not in known:
            raise InputError(f"{settings.job} has no table '{name}'. {suggestion(name, known)}")
    for name in settings.skip_tables:
        if not known[name].optional:
            raise InputError(f"--skip-tables cannot leave out '{name}': every run needs it.")
