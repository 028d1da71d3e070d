"""Loading sources, and the account of all that a run has read."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import polars as pl

from liftmark.config.query import SOURCE, QuerySettings
from liftmark.config.reading import ReadingSettings
from liftmark.flows.io.read.frames import frame_source, in_memory
from liftmark.flows.io.read.local_files import local_files
from liftmark.flows.io.read.locations import File
from liftmark.flows.io.read.parquet_files import mounted
from liftmark.flows.io.read.remote_files import remote_files
from liftmark.flows.io.spill.local import SpillingStore
from liftmark.flows.io.warehouse.catalog import Catalog, fingerprint
from liftmark.flows.io.warehouse.database import Database
from liftmark.flows.io.warehouse.dataset import Dataset
from liftmark.flows.io.warehouse.file_reader import FileReader, format_of
from liftmark.flows.io.warehouse.stacking import stacked
from liftmark.transforms.common.errors import InputError, counted, listing
from liftmark.transforms.common.findings import Finding
from liftmark.transforms.common.shards import FrameStore, Shards
from liftmark.transforms.parsing.layout import check_width
from liftmark.transforms.parsing.source import Source
from liftmark.transforms.tables.sources import REJECTS, SOURCES

MAIN_ROLES = ("sources", "test")
"""These hold the same kind of rows, so --columns and --query go for both."""
RESULT = "The result of --query"
MOST_FILES_AT_ONCE = 4
FEW_FILES = 16
FRAME = "The frame"
_DATABASE = re.compile(r"(postgres(ql)?(\+\w+)?|sqlite|duckdb)://|.*[?&](table|query)=", re.DOTALL)


@dataclass
class Warehouse:
    settings: ReadingSettings
    catalog: Catalog
    database: Database
    parsed: FrameStore
    scratch: Path
    frames: Mapping[str, Any]
    own_output: Path
    secrets: Callable[[str], str]
    query: str | None = None
    """The text of --query, once it has run."""
    _datasets: dict[str, Dataset] = field(default_factory=dict)
    _findings: list[Finding] = field(default_factory=list)
    _readers: list[FileReader] = field(default_factory=list)

    def load(
        self,
        sources: Sequence[str],
        role: str,
        columns: Sequence[str] | None = None,
        allow_empty: bool = False,
    ) -> Dataset:
        """Load what the setting named `role` points at.

        `columns` names the columns of files that have no header, in place of --columns.
        """
        if columns is None:
            columns = self.settings.columns if role in MAIN_ROLES else ()
        found = [one for source in dict.fromkeys(sources) for one in self._find(source)]
        loaded = self._read_files(found, list(columns))
        for source in loaded:
            check_width(source.name, len(source.columns))
        dataset = Dataset(list(stacked(loaded, self._spill)), role, self.settings, self.parsed)
        if not dataset.row_count and not allow_empty:
            names = ", ".join(sources)
            raise InputError(f"There are no rows of data in {names}, only the names of columns.")
        self._note_copies(loaded)
        self._datasets[role] = dataset
        return dataset

    def load_frame(self, name: str, rows: pl.DataFrame, role: str) -> Dataset:
        """Rows that the job has made from a source."""
        self._datasets[role] = Dataset([in_memory(name, rows)], role, self.settings, self.parsed)
        return self._datasets[role]

    def load_query(
        self, sources: Sequence[str], role: str, settings: QuerySettings, ids: list[str]
    ) -> Dataset:
        """Load the result of --query, which sees these sources and the views."""
        from liftmark.flows.io.warehouse.select import Select  # Imports DuckDB and pyarrow.

        select = Select(settings.query or "", self.scratch, self.database.memory)
        own_role = f"view {SOURCE}" + ("" if role == "sources" else f" ({role})")
        views = {SOURCE: self.load(sources, own_role, self.settings.columns)}
        for name, given in settings.views.items():
            loaded = self._datasets.get(f"view {name}")
            views[name] = loaded or self.load(given, f"view {name}", allow_empty=True)
        select.write(views, ids, rows := self._spill())
        result = replace(mounted(RESULT, rows, "query"), is_text=True)
        if not result.row_count:
            raise InputError(f"--query gives no rows from {', '.join(sources)}.")
        check_width(RESULT, len(result.columns))
        self.query = select.text
        self._datasets[role] = Dataset([result], role, self.settings, self.parsed)
        return self._datasets[role]

    @property
    def findings(self) -> list[Finding]:
        of_files = [one for reader in self._readers for one in reader.findings]
        of_rows = [one for dataset in self._datasets.values() for one in dataset.findings()]
        return list(dict.fromkeys([*self.catalog.findings, *self._findings, *of_files, *of_rows]))

    @property
    def decisions(self) -> dict[str, Any]:
        """How ambiguous numbers and dates were read, by column and file."""
        made: defaultdict[str, dict[str, str]] = defaultdict(dict)
        for dataset in self._datasets.values():
            for setting, place, choice in dataset.decisions():
                made[setting][place] = choice
        return dict(made)

    def check_unchanged(self) -> None:
        for reader in self._readers:
            reader.check_unchanged()

    def sources(self) -> pl.DataFrame:
        self.check_unchanged()
        rows = [row for dataset in self._datasets.values() for row in dataset.account.sources()]
        return pl.DataFrame(rows, schema=SOURCES.schema)

    def rejects(self) -> pl.DataFrame:
        rows = [row for dataset in self._datasets.values() for row in dataset.account.rejects()]
        return pl.DataFrame(rows, schema=REJECTS.schema).unique(REJECTS.key, maintain_order=True)

    def _find(self, source: str) -> Sequence[File | Source]:
        if source in self.frames:
            return [frame_source(source, self.frames[source], self._spill())]
        if _DATABASE.match(source) and (
            "://" in source or len(source) > 250 or not Path(source).exists()
        ):
            return [self._from_database(source)]
        if "://" in source:
            found = remote_files(source, self._password())
        else:
            found = local_files(source, self.own_output)
        if found.passed_over:
            message = (
                f"Passed over {counted(len(found.passed_over), 'file')} in {source} that by name "
                f"hold no data: {listing(found.passed_over)}."
            )
            self._findings.append(Finding("files_passed_over", "info", message))
        filled = [file for file in found.files if not file.is_empty]
        if empty := [file.name for file in found.files if file.is_empty]:
            message = f"Passed over {counted(len(empty), 'empty file')}: {listing(empty)}."
            self._findings.append(Finding("empty_files", "warning", message))
        return filled or found.files

    def _read_files(self, found: Sequence[File | Source], columns: list[str]) -> list[Source]:
        """Read files side by side. One that several sources lead to is read once."""
        distinct: dict[object, File | Source] = {}
        for one in found:
            distinct.setdefault((isinstance(one, File) and one.path) or one.name, one)
        reader = FileReader(self.settings, columns, self.catalog, self.scratch)
        self._readers.append(reader)
        is_many = len(distinct) > FEW_FILES

        def read(one: File | Source) -> Source:
            if isinstance(one, Source):
                return one
            is_database = one.path and format_of(one.name, one.path) == "databases"
            return self._from_database(one.name) if is_database else reader.read(one, is_many)

        threads = Shards(workers=min(MOST_FILES_AT_ONCE, self.database.threads))
        return list((threads.map_here if len(distinct) > 1 else map)(read, distinct.values()))

    def _from_database(self, address: str) -> Source:
        """Nothing tells whether a database has changed, so it is read anew in each run."""
        from liftmark.flows.io.read.databases import read_selection  # Imports pyarrow.

        rows = self._spill()
        source = read_selection(address, rows, self._password, self.settings.decimal)
        return replace(source, fingerprint=fingerprint(rows))

    def _password(self) -> str | None:
        name = self.settings.password_secret
        return self.secrets(name) if name else None

    def _spill(self) -> Path:
        return Path(mkdtemp(dir=self.scratch), "rows.parquet")

    def _note_copies(self, sources: Sequence[Source]) -> None:
        by_content = defaultdict(list)
        for source in sources:
            if source.fingerprint and source.row_count and not source.constants:
                by_content[source.fingerprint].append(source.name)
        for names in by_content.values():
            if len(names) > 1:
                message = f"These have the same content, and each was read: {listing(names)}."
                self._findings.append(Finding("identical_files", "warning", message))


@contextmanager
def open_warehouse(
    folder: Path,
    scratch: Path,
    settings: ReadingSettings,
    *,
    frames: Mapping[str, Any],
    ignore: Path,
    memory: int,
    secrets: Callable[[str], str],
) -> Iterator[Warehouse]:
    """`ignore` is the job's output folder, `memory` DuckDB's share, and `secrets` reads a block."""
    scratch.mkdir(parents=True, exist_ok=True)
    database = Database(scratch, memory)
    catalog = Catalog(folder, database)
    got_through = False
    parsed = SpillingStore(scratch, memory // 4)
    warehouse = Warehouse(settings, catalog, database, parsed, scratch, frames, ignore, secrets)
    try:
        yield warehouse
        got_through = True
    except Exception:
        warehouse.check_unchanged()  # The likelier cause.
        raise
    finally:
        database.close()
        catalog.close(forget_unused=got_through)


def frame_dataset(frame: Any, settings: ReadingSettings) -> Dataset:
    """A frame under the reading rules of a job, for the calls that have no run around them."""
    frame = frame.collect() if isinstance(frame, pl.LazyFrame) else frame
    return Dataset([in_memory(FRAME, frame)], "sources", settings)
