"""What a finished run gives back."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from html import escape
from pathlib import Path
from typing import Any, Self

import polars as pl

from liftmark.transforms.common.errors import suggestion
from liftmark.transforms.report.tables import RunTables

REPORT_FILE = "report.html"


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

    def __str__(self) -> str:
        return self.verdict

    def _repr_html_(self) -> str:
        """The report in a frame of its own, so that its styles and a notebook's stay apart."""
        style = "width: 100%; height: 820px; border: 0"
        frame = f'<iframe title="Liftmark report" style="{style}" srcdoc="{escape(self._page)}">'
        return f"{frame}</iframe>"

    def _repr_pretty_(self, printer: Any, _is_cycle: bool) -> None:
        printer.text(self.verdict)

    @cached_property
    def _page(self) -> str:
        return (self.folder / REPORT_FILE).read_text("utf-8")

    @property
    def verdict(self) -> str:
        """What the run found, in plain words."""
        from liftmark.transforms.report.summary import summarise

        return " ".join(summarise(self.for_report()).verdict)

    def for_report(self) -> RunTables:
        return RunTables({name: self.scan(name) for name in self})

    def in_memory(self) -> Self:
        """Read everything now, so that the folder can go."""
        self._read, self._page = dict(self), self._page
        return self

    def path(self, table: str) -> Path:
        if table not in self:
            raise KeyError(f"This run has no table '{table}'. {suggestion(table, self)}")
        return self._paths[table]

    def scan(self, table: str) -> pl.LazyFrame:
        """A table as a lazy frame, for one that is larger than memory."""
        if table in self._read:
            return self._read[table].lazy()
        return pl.scan_parquet(self.path(table), glob=False, hive_partitioning=False)

    @property
    def settings(self) -> dict[str, Any]:
        """The job's settings, with what the run inferred in place of those not given."""
        return self.for_report().settings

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
