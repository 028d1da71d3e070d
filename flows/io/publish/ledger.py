"""Where things are in an output folder, and the record of what Liftmark wrote there."""

import json
import re
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from liftmark.flows.io.publish.migration import FIRST_FORMAT_HISTORY
from liftmark.transforms.common.errors import InputError
from liftmark.transforms.tables.run import FORMAT_VERSION

RUN_ID = re.compile(r"\d{8}T\d{6}\.\d{6}Z-[0-9a-f]{4}")


class OutputPaths:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.runs = root / "runs"
        self.latest = root / "latest"
        self.history = root / "history"
        self.pointer = root / "latest.txt"
        self.private = root / ".liftmark"
        self.lock = self.private / "lock"
        self.ledger = self.private / "ledger.json"
        self.manifests = self.private / "manifests"
        self.spare_history = self.private / "history"
        self.lists = self.private / "lists"
        self.warehouse = self.private / "warehouse"
        self.shared_folder_note = self.private / "shared-folder.txt"
        self.scratch = self.private / "scratch"
        """Unfinished files of every kind. Each run empties it, first and last."""

    def pointed_run(self) -> Path | None:
        """The folder of the newest run that passed, unless somebody removed it."""
        if not self.pointer.is_file():
            return None
        run = self.runs / Path(self.pointer.read_text("utf-8").strip()).name
        return run if is_run(run) else None

    def is_report(self, path: Path) -> bool:
        """Whether a file below `root` is Liftmark's. Users may have put their own beside those."""
        match path.relative_to(self.root).parts:
            case (self.runs.name, run_id, _, *_):
                return bool(RUN_ID.fullmatch(run_id))
            case (self.history.name, name):
                is_known = name.removesuffix(".parquet") in FIRST_FORMAT_HISTORY
                return is_known or (self.spare_history / name).exists()
            case (self.latest.name, *below):
                return (self.pointed_run() or self.latest).joinpath(*below).exists()
            case (self.pointer.name,) | (self.private.name, *_):
                return True
        return False

    def write(self, path: Path, text: str) -> None:
        """Write a small file in one atomic step."""
        staged = self.scratch / path.name
        staged.write_text(text, "utf-8")
        staged.replace(path)


def is_run(folder: Path) -> bool:
    return (folder / "run.parquet").is_file()


def files_in(folder: Path) -> list[str]:
    found = (path for path in folder.rglob("*") if not path.is_dir())
    return sorted(path.relative_to(folder).as_posix() for path in found)


def _read(path: Path) -> Any:
    try:
        return json.loads(path.read_text("utf-8"))
    except ValueError:
        raise InputError(f"{path} is damaged. Delete it and run the job again.") from None


@dataclass(frozen=True)
class Manifest:
    """What one run wrote, and where it has to show."""

    run_id: str
    files: list[str]
    started_at: str
    passed: bool
    history_tables: list[str]

    def save(self, layout: OutputPaths, number: int) -> Path:
        """Manifests are numbered, so their names sort from oldest to newest whatever the clock."""
        layout.manifests.mkdir(exist_ok=True)
        path = layout.manifests / f"{number:09}-{self.run_id}.json"
        layout.write(path, json.dumps(asdict(self)))
        return path

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls(**_read(path))


@dataclass
class Ledger:
    """Whose folder this is, and what is left to do in it."""

    job: str
    name: str
    format_version: int = FORMAT_VERSION
    run_count: int = 0
    pending: list[str] = field(default_factory=list)
    """The manifests of runs that `latest/` and `history/` may not show yet."""
    latest_files: list[str] = field(default_factory=list)
    """Liftmark's files in `latest/`, for when that is a folder of copies and not a link."""

    def save(self, layout: OutputPaths) -> None:
        layout.write(layout.ledger, json.dumps(asdict(self)))

    @classmethod
    def read(cls, layout: OutputPaths) -> Self:
        stored = _read(layout.ledger)
        refuse_newer_format(layout, stored["format_version"])
        return cls(**stored)


def refuse_newer_format(layout: OutputPaths, format_version: int) -> None:
    if format_version > FORMAT_VERSION:
        raise InputError(
            f"{layout.root} was written by a newer Liftmark. Upgrade, or choose another --out."
        )
