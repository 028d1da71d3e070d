"""From what a user names, a file, folder, glob or bucket, to the files to read."""

import glob
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import unquote

from liftmark.flows.io.publish.ledger import OutputPaths
from liftmark.transforms.common.errors import InputError, UnavailableError, suggestion

DATA_FILE = re.compile(
    r"(?i)\.((csv|tsv|tab|psv|txt|dat|data|jsonl|ndjson|json)(\.(gz|bz2|xz))?"
    r"|parquet|pq|xls[xmb]?|ods|z?sav)$"
)
"""What is read in a folder. A file that is named or matched by a glob may have any name."""
_HIDDEN = re.compile(
    r"\.|~\$|_(SUCCESS|temporary|metadata|common_metadata|started|committed)|Thumbs\.db$"
)
_NOTES = re.compile(r"(?i)(^|[/\\])(read_?me|licen[cs]e|changelog)[^/\\]*\.txt$")
_WILDCARD = re.compile(r"[*?\[]")


@dataclass(frozen=True)
class File:
    name: str
    """Its path or address, as the user would write it."""
    fetch: Callable[[Path], Path]
    """Its path on this machine, given a folder that it may be downloaded to."""
    path: Path | None = None
    version: str | None = None
    """For a remote file, what the store says to tell its contents apart."""
    partitions: dict[str, str] = field(default_factory=dict)
    """The columns that folders such as day=2024-01-02 stand for."""
    is_empty: bool = False
    read_as: str | None = None
    """What it was made from, if it is no file as it stands."""


@dataclass(frozen=True)
class Found:
    files: list[File]
    passed_over: list[str] = field(default_factory=list)
    """Files in a folder whose names are not those of data."""


def driver(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        raise InputError(
            f'This needs the {extra} extra. In Liftmark\'s folder: pip install ".[{extra}]"'
        ) from None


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
    found = _chosen(
        filter(is_input, named),
        list(filter(is_input, inside)),
        lambda name: _local(str(root / name), root / name, name),
    )
    return _at_least_one(source, found)


def remote_files(source: str, secret: str | None) -> Found:
    scheme, _, path = source.partition("://")
    if scheme.lower() not in ("s3", "s3a"):
        raise InputError(
            f"Liftmark cannot read {scheme}:// addresses. It reads files, s3://, postgresql://, "
            "and SQLite and DuckDB files."
        )
    keys = {"key": os.environ.get("AWS_ACCESS_KEY_ID"), "secret": secret} if secret else {}
    store = driver("s3fs", "s3").S3FileSystem(
        **keys, use_listings_cache=False, skip_instance_cache=True
    )
    path = path.rstrip("/")
    with _explained(source):
        if store.isfile(path):
            return Found([_remote(store, store.info(path), "")])
        wildcard = _WILDCARD.search(path)
        inside = store.find(path, detail=True) if not wildcard or store.isdir(path) else {}
        named = store.glob(path, detail=True) if wildcard and not inside else {}
    root = path[: wildcard.start()].rpartition("/")[0] if wildcard and named else path
    objects = {
        key.removeprefix(f"{root}/"): about
        for key, about in (named or inside).items()
        if about["type"] == "file" and not key.endswith("/")
    }
    names = (list(objects), []) if named else ([], list(objects))
    return _at_least_one(source, _chosen(*names, lambda key: _remote(store, objects[key], key)))


def _exists(path: Path) -> bool:
    return os.path.exists(path)  # noqa: PTH110 - Path.exists raises for a name that is too long.


def _split_glob(path: Path) -> tuple[Path, str]:
    """The part that exists as it is written, brackets and all, and the pattern below it."""
    root = next(parent for parent in path.parents if _exists(parent) or parent == parent.parent)
    pattern = str(path.relative_to(root))
    return (root, pattern) if _WILDCARD.search(pattern) else (path, "")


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


def _chosen(named: Iterable[str], inside: Iterable[str], file: Callable[[str], File]) -> Found:
    def visible(names: Iterable[str]) -> set[str]:
        return {name for name in names if not any(map(_HIDDEN.match, Path(name).parts))}

    data = visible(named) | {
        name for name in visible(inside) if DATA_FILE.search(name) and not _NOTES.search(name)
    }
    return Found([file(name) for name in sorted(data)], sorted(visible(inside) - data))


def _at_least_one(source: str, found: Found) -> Found:
    if not found.files:
        others = f", only others such as {found.passed_over[0]}" if found.passed_over else ""
        raise InputError(f"There are no data files in {source}{others}.")
    return found


def _missing(source: str, path: Path) -> InputError:
    beside = glob.glob("*", root_dir=path.parent)  # noqa: PTH207
    hint = suggestion(path.name, beside)
    return InputError(
        f"There is no file or folder {source}. {hint if hint.startswith('Did') else ''}".strip()
    )


def _partitions(below_root: str) -> dict[str, str]:
    pairs = (
        part.partition("=") for part in PurePosixPath(below_root.replace(os.sep, "/")).parts[:-1]
    )
    return {
        unquote(key): unquote(value).replace("__HIVE_DEFAULT_PARTITION__", "")
        for key, equals, value in pairs
        if key and equals
    }


def _local(name: str, path: Path, below_root: str = "") -> File:
    # Resolved once, so that a link such as another job's latest/ cannot move between two passes.
    resolved = path.resolve()
    is_empty = resolved.is_file() and not resolved.stat().st_size
    return File(name, lambda _: resolved, resolved, None, _partitions(below_root), is_empty)


def _remote(store: Any, about: dict[str, Any], below_root: str) -> File:
    name = f"s3://{about['name']}"

    def fetch(folder: Path) -> Path:
        with _explained(name):
            store.get_file(about["name"], str(folder / "download"))
        return folder / "download"

    tag = about.get("ETag", "").strip('"')
    return File(name, fetch, None, tag or None, _partitions(below_root), about.get("size") == 0)


@contextmanager
def _explained(source: str) -> Iterator[None]:
    faults = driver("botocore.exceptions", "s3")
    try:
        yield
    except FileNotFoundError:
        raise InputError(f"There is no bucket or file {source}.") from None
    except (PermissionError, faults.NoCredentialsError, faults.PartialCredentialsError):
        raise InputError(
            f"Access to {source} was refused. Check AWS_ACCESS_KEY_ID, and AWS_SECRET_ACCESS_KEY "
            "or --password-secret."
        ) from None
    except faults.ParamValidationError:
        raise InputError(f"{source} is not the address of a bucket.") from None
    except (OSError, faults.BotoCoreError, faults.ClientError) as error:
        raise UnavailableError(f"The store of {source} did not answer: {error}") from None
