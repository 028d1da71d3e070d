"""What the warehouse keeps between runs: a parquet file per source, and a list of them.

All of it can be made again from the sources, so whatever is damaged or outdated is thrown away.
"""

import json
from contextlib import suppress
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

import xxhash

from liftmark.flows.io.read.loading import Loaded
from liftmark.flows.io.warehouse.database import Database
from liftmark.transforms.common.findings import Finding
from liftmark.transforms.parsing.source import Reject

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

FORMAT = 3
"""Raise this whenever the same file would now be loaded differently."""
DAMAGED, OUTDATED = "was damaged", "was written by another version of Liftmark"


def fingerprint(path: Path) -> str:
    """A hash of the whole content, since size and time stamp can stay the same."""
    digest = xxhash.xxh3_128()
    with path.open("rb", buffering=0) as file:
        while block := file.read(1 << 19):
            digest.update(block)
    return digest.hexdigest()


class Catalog:
    def __init__(self, folder: Path, database: Database) -> None:
        self.findings: list[Finding] = []
        self._database = database
        self._path = folder / "catalog.json"
        self._version = f"{version('liftmark')}/{FORMAT}"
        self._earlier = self._listed()
        self._current: dict[str, tuple[str, str]] = {}
        """By key, the checksum and the description of each file that this run reads."""

    @property
    def database(self) -> "DuckDBPyConnection":
        return self._database.connection

    def rows(self, key: str) -> Path:
        return self._path.with_name(f"{key}.parquet")

    def find(self, key: str) -> Loaded | None:
        """What an earlier run loaded under this key, if it is still whole."""
        if key not in self._earlier:
            return None
        checksum, description = self._earlier[key]
        with suppress(OSError):
            if self._checksum(key, description) == checksum:
                self._current[key] = checksum, description
                about = json.loads(description)
                return Loaded(**about | {"rejects": [Reject(*one) for one in about["rejects"]]})
        self._rebuilt(DAMAGED)
        return None

    def add(self, key: str, rows: Path, loaded: Loaded) -> None:
        if key not in self._current:  # Else it is a copy of a file that this run has loaded.
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            rows.chmod(0o600)
            rows.replace(self.rows(key))
            description = json.dumps(asdict(loaded))
            self._current[key] = self._checksum(key, description), description

    def close(self, forget_unused: bool) -> None:
        """Record what was loaded. Only a run that got through knows which files are gone."""
        kept = self._current if forget_unused else self._earlier | self._current
        for path in self._path.parent.glob("*"):
            if path.stem not in kept and not (kept and path == self._path):
                path.unlink()
        if kept and kept != self._earlier:
            draft = self._path.with_suffix(".new")
            draft.touch(mode=0o600)
            draft.write_text(json.dumps({"version": self._version, "files": kept}))
            draft.replace(self._path)

    def _listed(self) -> dict[str, tuple[str, str]]:
        cause = OUTDATED if self._path.with_suffix(".duckdb").exists() else DAMAGED
        with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
            listed = json.loads(self._path.read_bytes())
            if listed["version"] == self._version:
                return {key: (digest, about) for key, (digest, about) in listed["files"].items()}
            cause = OUTDATED
        if any(self._path.parent.glob("*.parquet")):
            self._rebuilt(cause)
        return {}

    def _checksum(self, key: str, description: str) -> str:
        return xxhash.xxh3_128_hexdigest(f"{fingerprint(self.rows(key))}{description}".encode())

    def _rebuilt(self, cause: str) -> None:
        message = f"The warehouse {cause}, so it was rebuilt from the sources."
        self.findings = [Finding("warehouse_rebuilt", "info", message)]
