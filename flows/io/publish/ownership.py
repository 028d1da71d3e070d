"""Making sure that an output folder is this job's, and that no other run is using it."""

import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain, islice, takewhile

import polars as pl
from filelock import BaseFileLock, FileLock, Timeout

from liftmark.flows.io.publish.ledger import Ledger, OutputPaths, files_in, refuse_newer_format
from liftmark.transforms.common.errors import InputError

logger = logging.getLogger(__name__)


@contextmanager
def taking_turns(layout: OutputPaths) -> Iterator[None]:
    """Hold the folder. The system frees the lock of a killed run.

    If nothing has ever been published, the folders made for the lock are removed afterwards.
    """
    made = list(takewhile(lambda folder: not folder.exists(), layout.private.parents))
    lock = _acquired(layout)
    try:
        with suppress(OSError):  # Not every share has modes.
            layout.private.chmod(0o700)  # It holds copies of the sources.
        yield
    finally:
        unused = not layout.ledger.exists()
        if unused:
            for folder in (layout.warehouse, layout.manifests):
                shutil.rmtree(folder, ignore_errors=True)
            with suppress(OSError):  # Before the release, so that nobody holds a removed lock.
                layout.lock.unlink()
        lock.release()
        if unused:
            with suppress(OSError):
                for folder in (layout.private, *made):
                    folder.rmdir()


def _acquired(layout: OutputPaths) -> BaseFileLock:
    patience = 0.5
    while True:
        lock = FileLock(layout.lock)
        try:
            lock.acquire(timeout=patience)
        except Timeout:
            logger.warning("Waiting for another run in %s to finish.", layout.root)
            patience = -1
        except OSError as error:
            # A first run that fails takes its folder along, while others may be waiting for it.
            if isinstance(error, FileNotFoundError) and _could_be_made(layout):
                continue
            raise InputError(
                f"The output folder {layout.root} cannot be written: {error.strerror}. "
                "Choose another --out."
            ) from None
        else:
            return lock


def _could_be_made(layout: OutputPaths) -> bool:
    with suppress(OSError):
        layout.private.mkdir(parents=True, exist_ok=True)
        layout.lock.touch()
        return True
    return False


def claim(layout: OutputPaths, job: str, name: str) -> Ledger:
    """The folder's ledger. A folder of another job is refused."""
    ledger = Ledger.read(layout) if layout.ledger.exists() else _ledger_from_tables(layout)
    if ledger is None:
        _refuse_foreign_files(layout)
        return Ledger(job, name)
    if (ledger.job, ledger.name) != (job, name):
        way_out = f", or give --name '{ledger.name}' to continue it" if ledger.job == job else ""
        raise InputError(
            f"{layout.root} holds the reports of the {ledger.job} job '{ledger.name}', and this is "
            f"the {job} job '{name}'. Choose another --out{way_out}."
        )
    return ledger


def _ledger_from_tables(layout: OutputPaths) -> Ledger | None:
    """Recognise a folder that was copied without its hidden part."""
    in_runs = islice(layout.runs.glob("*/run.parquet"), 1)
    for path in chain([layout.history / "run.parquet"], in_runs):
        with suppress(OSError, pl.exceptions.PolarsError, IndexError):
            run = pl.read_parquet(path.read_bytes(), columns=["job", "name", "format_version"])
            job, name, format_version = run.row(-1)
            refuse_newer_format(layout, format_version)
            shown = layout.pointed_run()
            numbers = (int(path.name.partition("-")[0]) for path in layout.manifests.glob("*.json"))
            return Ledger(
                job,
                name,
                format_version,
                run_count=max(numbers, default=0),
                latest_files=files_in(shown) if shown else [],
            )
    return None


def _refuse_foreign_files(layout: OutputPaths) -> None:
    for path in (layout.latest, layout.history, layout.pointer, layout.runs):
        is_taken = path.exists() and (not path.is_dir() or any(path.iterdir()))
        # An empty runs/ may be a link to a larger disk.
        if is_taken or (path.is_symlink() and path != layout.runs):
            raise InputError(
                f"{path} exists, and Liftmark did not write it. Move it, or choose another --out."
            )
