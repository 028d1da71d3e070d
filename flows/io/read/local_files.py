"""The files that a path, a folder or a glob on this machine stands for."""

import glob
import os
from pathlib import Path

from liftmark.flows.io.publish.ledger import OutputPaths
from liftmark.flows.io.read.lakes import Store, current_files
from liftmark.flows.io.read.locations import WILDCARD, File, Found, chosen, partitions
from liftmark.transforms.common.errors import InputError, suggestion


def local_files(source: str, own_output: Path) -> Found:
    path = Path(source).expanduser()
    if _exists(path) and not path.is_dir():
        if _is_report(path, own_output):
            raise InputError(f"{source} is this job's own output. Choose another --out.")
        return Found([_local(source, path)])
    root, pattern = (path, "") if _exists(path) else _split_glob(path)
    if not _exists(root) or not (pattern or root.is_dir()):
        raise _missing(source, path)

    def below(pattern: str) -> list[str]:
        # Unlike Path.glob, this passes over hidden folders.
        return glob.glob(pattern, root_dir=root, recursive=True)  # noqa: PTH207

    def is_input(name: str) -> bool:
        is_report = _is_report(root / name, own_output) or _strays_into_reports(root, name, pattern)
        return not is_report and not (root / name).is_dir()

    named = below(pattern) if pattern else []
    folders = [name for name in named if (root / name).is_dir()] if pattern else [""]
    inside = [name for one in folders for name in below(str(Path(glob.escape(one), "**", "*")))]
    found = chosen(
        source,
        filter(is_input, named),
        list(filter(is_input, inside)),
        lambda name: _local(str(root / name), root / name, name),
    )
    return current_files(found, Store(_resolved, _exists, _names_in))


def _resolved(name: str) -> str:
    return Path(name).resolve().as_posix()


def _names_in(folder: str) -> list[str]:
    return glob.glob("*", root_dir=folder)  # noqa: PTH207


def _exists(path: Path | str) -> bool:
    return os.path.exists(path)  # noqa: PTH110 - Path.exists raises for a name that is too long.


def _split_glob(path: Path) -> tuple[Path, str]:
    """The part that exists as it is written, brackets and all, and the pattern below it."""
    root = next(parent for parent in path.parents if _exists(parent) or parent == parent.parent)
    pattern = str(path.relative_to(root))
    return (root, pattern) if WILDCARD.search(pattern) else (path, "")


def _strays_into_reports(root: Path, name: str, pattern: str) -> bool:
    """Whether a search went into some job's reports, though the pattern did not name them."""
    steps = [root / step for step in (Path(name), *Path(name).parents[:-1])]
    return any(
        step.name not in Path(pattern).parts
        and OutputPaths(step.parent).is_report(root / name)
        and OutputPaths(step.parent).private.is_dir()
        for step in steps
    )


def _is_report(path: Path, output: Path) -> bool:
    path, output = path.resolve(), output.resolve()
    return path.is_relative_to(output) and OutputPaths(output).is_report(path)


def _missing(source: str, path: Path) -> InputError:
    hint = suggestion(path.name, _names_in(str(path.parent)))
    return InputError(
        f"There is no file or folder {source}. {hint if hint.startswith('Did') else ''}".strip()
    )


def _local(name: str, path: Path, below_root: str = "") -> File:
    # Resolved once, so that a link such as another job's latest/ cannot move between two passes.
    resolved = path.resolve()
    is_empty = resolved.is_file() and not resolved.stat().st_size
    return File(name, lambda _: resolved, resolved, None, partitions(below_root), is_empty)
