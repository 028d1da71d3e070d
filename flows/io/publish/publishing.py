"""Moving a finished run into place, so that a kill at any moment loses nothing.

Every new file is first written in the scratch folder, so a full disk changes nothing. The ledger
then notes the run as pending, and only renames follow. Whatever is still pending when a run starts
is shown again from runs/, which does no harm if it had been shown already.
"""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from liftmark.flows.io.publish.history import stage_history
from liftmark.flows.io.publish.issued_lists import keep_list
from liftmark.flows.io.publish.latest import make_way, remove_files, stage_latest
from liftmark.flows.io.publish.ledger import Ledger, Manifest, OutputPaths, files_in, is_run
from liftmark.transforms.tables.run import FORMAT_VERSION

SECONDS_FOR_READERS = 2.0

logger = logging.getLogger(__name__)


def publish(
    layout: OutputPaths, ledger: Ledger, run: Manifest, draft: Path, *, trial: bool
) -> Path:
    update = None if trial else Update(layout, ledger, [*_pending(layout, ledger), (run, draft)])
    ledger.run_count += 1
    ledger.format_version = FORMAT_VERSION
    manifest = run.save(layout, ledger.run_count)
    if update:
        ledger.pending.append(manifest.name)
    ledger.save(layout)
    layout.runs.mkdir(exist_ok=True)
    folder = draft.rename(layout.runs / run.run_id)
    if update:
        update.apply()
    return folder


def recover(layout: OutputPaths, ledger: Ledger) -> None:
    if ledger.pending:
        Update(layout, ledger, _pending(layout, ledger)).apply()


def _pending(layout: OutputPaths, ledger: Ledger) -> list[tuple[Manifest, Path]]:
    paths = (layout.manifests / name for name in ledger.pending)
    runs = (Manifest.read(path) for path in paths if path.exists())
    return [(run, layout.runs / run.run_id) for run in runs if is_run(layout.runs / run.run_id)]


class Update:
    """New `latest/` and `history/` that show some runs, written aside until applied."""

    def __init__(
        self, layout: OutputPaths, ledger: Ledger, runs: list[tuple[Manifest, Path]]
    ) -> None:
        self._layout, self._ledger = layout, ledger
        self._moves = stage_history(layout, runs)
        self._newest: Manifest | None = None
        if passed := [(run, folder) for run, folder in runs if run.passed]:
            self._newest, folder = passed[-1]
            self._moves |= stage_latest(layout, self._newest, folder, ledger.latest_files)
            ledger.latest_files = sorted({*ledger.latest_files, *self._newest.files})

    def apply(self) -> None:
        layout, ledger = self._layout, self._ledger
        changes = {target: partial(_move, staged, target) for staged, target in self._moves.items()}
        if self._newest:
            make_way(layout, for_link=layout.latest in changes)
            if layout.latest not in changes:
                for stale in set(ledger.latest_files) - set(self._newest.files):
                    changes[layout.latest / stale] = partial(remove_files, layout.latest, [stale])
        if held := _patiently(dict(changes)):
            logger.warning(
                "Another program holds %s open. The run is complete in %s, and the next run "
                "brings what is held up to date.",
                ", ".join(path.relative_to(layout.root).as_posix() for path in held),
                layout.runs,
            )
            return
        ledger.pending = []
        if self._newest:
            ledger.latest_files = self._newest.files
        with suppress(OSError):  # The run is out. At worst the next one shows it once more.
            ledger.save(layout)


def _move(staged: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    staged.replace(target)


def _patiently(changes: dict[Path, Callable[[], None]]) -> list[Path]:
    """Make each change, and give the files that stayed open in a reader, which Windows guards."""
    deadline = time.monotonic() + SECONDS_FOR_READERS
    while True:
        for path, change in list(changes.items()):
            with suppress(PermissionError):
                change()
                del changes[path]
        if not changes or time.monotonic() > deadline:
            return list(changes)
        time.sleep(0.05)


def prune(layout: OutputPaths, ledger: Ledger, keep_runs: int) -> None:
    """Remove what old runs wrote. The run in `latest/` stays, and so does all of `history/`."""
    shown = layout.pointed_run()
    for path in sorted(layout.manifests.glob("*.json"))[:-keep_runs]:
        run = Manifest.read(path)
        folder = layout.runs / run.run_id
        if folder == shown or path.name in ledger.pending:
            continue
        with suppress(OSError):  # A reader holds it: the next run tries again.
            keep_list(layout, folder)
            if files_in(folder) == run.files:  # In one step, so that runs/ never shows half a run.
                folder.rename(layout.scratch / path.stem)
            else:
                remove_files(folder, run.files)
            path.unlink()
