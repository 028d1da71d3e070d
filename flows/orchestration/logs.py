"""What Prefect's log says of a run: Liftmark's warnings, and a traceback only for a bug."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from prefect.exceptions import FailedRun
from prefect.logging.handlers import APILogHandler

from liftmark.transforms.common.errors import InputError

FLOW_LOG = logging.getLogger("prefect.flow_runs")
TASK_LOG = logging.getLogger("prefect.task_runs")


@contextmanager
def plain_log() -> Iterator[None]:
    ours, handler = logging.getLogger("liftmark"), APILogHandler()
    ours.addHandler(handler)
    TASK_LOG.addFilter(_plain_step_record)
    try:
        yield
    finally:
        TASK_LOG.removeFilter(_plain_step_record)
        ours.removeHandler(handler)


def hide_closing_traceback() -> None:
    """A deployment's process ends by raising its failure or Ctrl-C, which the log already shows."""
    FLOW_LOG.addFilter(_is_not_failed_state)


@contextmanager
def off_the_console() -> Iterator[None]:
    """Send the log to Prefect alone: whoever started the run here gets its result instead."""
    before = FLOW_LOG.propagate, TASK_LOG.propagate
    FLOW_LOG.propagate = TASK_LOG.propagate = False
    try:
        yield
    finally:
        FLOW_LOG.propagate, TASK_LOG.propagate = before


def _plain_step_record(record: logging.LogRecord) -> bool:
    """The timeline shows which steps are done, so the log keeps to what needs reading."""
    from liftmark.flows.runtime.result import GateError  # Needs polars, which a run loads late.

    if record.exc_info and isinstance(error := record.exc_info[1], InputError | GateError):
        record.msg, record.args, record.exc_info = str(error), (), None
    return not str(record.msg).startswith("Finished in state")


def _is_not_failed_state(record: logging.LogRecord) -> bool:
    return not (record.exc_info and isinstance(record.exc_info[1], FailedRun | KeyboardInterrupt))
