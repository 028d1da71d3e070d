"""The files that a source stands for, wherever they are."""

import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import unquote

from liftmark.transforms.common.errors import InputError

DATA_FILE = re.compile(
    r"(?i)\.((csv|tsv|tab|psv|txt|dat|data|jsonl|ndjson|json)(\.(gz|bz2|xz))?"
    r"|parquet|pq|xls[xmb]?|ods|z?sav|dta|sas7bdat|xpt)$"
    # The parts that Hive, Trino and Hadoop write.
    r"|(^|[/\\])(\d{6}_\d+|\d{8}_\d{6}_\d{5}_\w{5}_|part-([mr]-)?\d{5})[\w-]*(\.gz)?$"
)
"""What is read in a folder. A file that is named or matched by a glob may have any name."""
_HIDDEN = re.compile(
    r"\.|~\$|_(SUCCESS|temporary|metadata|common_metadata|started|committed)|Thumbs\.db$"
)
_NOTES = re.compile(r"(?i)(^|[/\\])(read_?me|licen[cs]e|changelog)[^/\\]*\.txt$")
WILDCARD = re.compile(r"[*?\[]")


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


def chosen(
    source: str, named: Iterable[str], inside: Iterable[str], file: Callable[[str], File]
) -> Found:
    """The files that a glob `named`, and the data among those `inside` a folder."""

    def visible(names: Iterable[str]) -> set[str]:
        return {name for name in names if not any(map(_HIDDEN.match, Path(name).parts))}

    data = visible(named) | {
        name for name in visible(inside) if DATA_FILE.search(name) and not _NOTES.search(name)
    }
    passed_over = sorted(visible(inside) - data)
    if not data:
        others = f", only others such as {passed_over[0]}" if passed_over else ""
        raise InputError(f"There are no data files in {source}{others}.")
    return Found([file(name) for name in sorted(data)], passed_over)


def partitions(below_root: str) -> dict[str, str]:
    pairs = (
        part.partition("=") for part in PurePosixPath(below_root.replace(os.sep, "/")).parts[:-1]
    )
    return {
        unquote(key): unquote(value).replace("__HIVE_DEFAULT_PARTITION__", "")
        for key, equals, value in pairs
        if key and equals
    }
