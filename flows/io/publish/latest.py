"""`latest/`: a link to one run where the system has links, and copies of its files elsewhere."""

import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from liftmark.flows.io.publish.ledger import Manifest, OutputPaths, files_in


def stage_latest(
    layout: OutputPaths, run: Manifest, folder: Path, ours: list[str]
) -> dict[Path, Path]:
    """Prepare the pointer and `latest/` for a run, and say where each piece belongs."""
    target = f"{layout.runs.name}/{run.run_id}"
    pointer, link = layout.scratch / "pointer", layout.scratch / "link"
    pointer.write_text(f"{target}\n", "utf-8")
    staged = {pointer: layout.pointer}
    if not _holds_other_files(layout.latest, ours) and _linked(link, target):
        return staged | {link: layout.latest}
    # Copies, not hard links: on Windows a reader of runs/ would hold a linked file too.
    for number, file in enumerate(run.files):
        copy = layout.scratch / f"latest-{number}"
        shutil.copyfile(folder / file, copy)
        staged[copy] = layout.latest / file
    return staged


def make_way(layout: OutputPaths, *, for_link: bool) -> None:
    """Let `latest/` change between link and folder, as after a copy to another system."""
    if layout.latest.is_symlink():
        if not for_link:
            layout.latest.unlink()
    elif for_link and layout.latest.is_dir():
        layout.latest.rename(layout.scratch / "former-latest")


def remove_files(folder: Path, files: Iterable[str]) -> None:
    """Remove these files and the folders that they leave empty, and nothing else."""
    for file in files:
        (folder / file).unlink(missing_ok=True)
        with suppress(OSError):
            for parent in Path(file).parents:
                (folder / parent).rmdir()


def _holds_other_files(latest: Path, ours: list[str]) -> bool:
    return not latest.is_symlink() and not set(files_in(latest)) <= set(ours)


def _linked(link: Path, target: str) -> bool:
    # Even a Windows account that may make links cannot replace one in a single step.
    if os.name != "posix":
        return False
    try:
        link.unlink(missing_ok=True)
        link.symlink_to(target)
    except OSError:  # A Windows share or a memory stick.
        return False
    return True
