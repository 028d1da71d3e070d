"""What a finished run gives back."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import polars as pl

from liftmark.transforms.common.errors import suggestion


class Result(Mapping[str, pl.DataFrame]):
    """A run's tables, as `result["evaluation"]` or `result.evaluation`, each read on first use."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._paths = {path.stem: path for path in sorted(folder.glob("*.parquet"))}
        self._read: dict[str, pl.DataFrame] = {}

    def __getitem__(self, table: str) -> pl.DataFrame:
        if table not in self._read:
            self._read[table] = self.scan(table).collect()
        return self._read[table]

    def __getattr__(self, table: str) -> pl.DataFrame:
        if table.startswith("_"):
            raise AttributeError(table)
        try:
            return self[table]
        except KeyError as error:
            raise AttributeError(*error.args) from None

    def __contains__(self, table: object) -> bool:
        return table in self._paths

    def __iter__(self) -> Iterator[str]:
        return iter(self._paths)

    def __len__(self) -> int:
        return len(self._paths)

    def __repr__(self) -> str:
        return f"Result({str(self.folder)!r}, tables={list(self)})"

    def path(self, table: str) -> Path:
        if table not in self:
            raise KeyError(f"This run has no table '{table}'. {suggestion(table, self)}")
        return self._paths[table]

    def scan(self, table: str) -> pl.LazyFrame:
        """A table as a lazy frame, for one that is larger than memory."""
        return pl.scan_parquet(self.path(table), glob=False, hive_partitioning=False)

    @property
    def settings(self) -> dict[str, Any]:
        """The job's settings, with what the run inferred in place of those not given."""
        run = self["run"].row(0, named=True)
        return {**json.loads(run["settings"]), **json.loads(run["decisions"])}

    @property
    def passed(self) -> bool:
        return bool(self["run"]["passed"].item())


class GateError(Exception):
    """A quality gate failed. The run is in `runs/` and in `result`, and `latest/` is unchanged."""

    def __init__(self, result: Result) -> None:
        failed = result["checks"].filter(severity="error")
        super().__init__(" ".join(failed["message"]))
        self.result = result

    def __reduce__(self) -> tuple[type["GateError"], tuple[Result]]:
        return type(self), (self.result,)
