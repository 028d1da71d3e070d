"""Delimited text files."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path

import polars as pl

from liftmark.flows.io.read import json_lines
from liftmark.flows.io.read.cell_rows import copy_delimited, copy_records
from liftmark.flows.io.read.loading import Loaded, Loading
from liftmark.flows.io.read.text import CHUNK, TextFile
from liftmark.transforms.parsing.layout import SAMPLE_ROWS, find_layout
from liftmark.transforms.parsing.records import (
    EXCEL_HINT,
    LONGEST_LINE,
    Record,
    check_even,
    find_delimiter,
    records,
    swallows_rows,
)
from liftmark.transforms.parsing.summaries import TAIL_ROWS, end_of_data, is_rule
from liftmark.transforms.parsing.table_rows import lines_at, table_rows

SMALL_BYTES = 64 << 10


def load(loading: Loading) -> Loaded:
    file = TextFile.of(loading)
    if _is_json(file):
        return json_lines.load(loading, file)
    table = Delimited(loading, file)
    if not table.copied_whole():
        copy_records(loading, table.records(), table.layout)
    return table.loaded()


def split_small(loading: Loading) -> tuple[Loaded, pl.DataFrame] | None:
    """A small delimited file, read in less time than DuckDB takes to plan a query."""
    file = TextFile.of(loading)
    if file.path.stat().st_size > SMALL_BYTES or _is_json(file):
        return None
    table = Delimited(loading, file)
    found = (row.cells for row in table_rows(loading.log, table.records(), table.layout))
    columns = list(zip(*found, strict=True)) or [()] * len(table.layout.columns)
    rows = [
        pl.Series(f"column_{place}", [cell or None for cell in cells], pl.String)
        for place, cells in enumerate(columns)
    ]
    return table.loaded(), pl.DataFrame(rows)


def find_lines(loading: Loading, row_count: int, rows: Sequence[int]) -> list[int]:
    file = TextFile.of(loading)
    if _is_json(file):
        return json_lines.find_lines(loading, file, rows)
    table = Delimited(loading, file)
    first = table.sample[table.layout.skipped].line
    if rows[-1] > 100_000 and sum(1 for _ in file.lines()) == first - 1 + row_count:
        return [first + row for row in rows]
    return lines_at(table_rows(loading.log, table.records(), table.layout), rows)


def _is_json(file: TextFile) -> bool:
    return bool(re.match(r'\s*(\[\s*)?\{\s*("[^"]*"\s*:|\})', "".join(file.first_lines[:5])))


class Delimited:
    def __init__(self, loading: Loading, file: TextFile) -> None:
        self.loading, self.file = loading, file
        lines, settings = file.first_lines, loading.settings
        self.delimiter = settings.delimiter or find_delimiter(lines, len(loading.columns))
        if lines and EXCEL_HINT.fullmatch(lines[0]):
            lines = ["\n", *lines[1:]]
        self.sample = list(islice(records(lines, self.delimiter), SAMPLE_ROWS))
        rows = [record.cells for record in self.sample]
        self.layout = find_layout(rows, loading.name, loading.columns)
        check_even(loading.name, rows, self.layout, settings.max_bad_rows)

    def records(self) -> Iterator[Record]:
        return records(self.file.lines(), self.delimiter)

    def loaded(self) -> Loaded:
        layout, log = self.layout, self.loading.log
        line = self.sample[layout.skipped - 1].line
        header = f"header on line {line}" if layout.header else "no header"
        read_as = f"text, {self.file.encoding}, split at {self.delimiter!r}, {header}"
        notes = {**self.file.notes(), **layout.notes, **log.notes}
        return Loaded(layout.columns, read_as, True, True, self.delimiter, log.rejects, notes=notes)

    def copied_whole(self) -> bool:
        """Try the fast way, which is for files in which every line is a proper row."""
        start, delimiter, skipped = (
            "".join(self.file.first_lines),
            self.delimiter,
            self.layout.skipped,
        )
        endings = set(re.findall(r"\r\n?|\n", re.sub(r'"[^"]*"', "", start))) or {"\n"}
        if (
            delimiter == " "
            or len(endings) > 1
            or f'{delimiter}  "' in start
            or any('"' in cell for title in self.sample[:skipped] for cell in title.cells)
            or any(is_rule(first.cells) for first in self.sample[skipped : skipped + 1])
            or self.layout.has_units
        ):
            return False
        path = self.file.as_utf8(self.loading.scratch)
        if _may_have_long_line(path):
            return False
        import duckdb

        try:
            copy_delimited(self.loading, path, self.layout, delimiter, *endings)
        except (duckdb.Error, pl.exceptions.PolarsError, OSError) as error:
            # Arrow's stream passes on only the words of DuckDB's errors.
            if re.search("(Invalid Input|Conversion) Error", str(error)):
                return False
            raise
        rows = pl.scan_parquet(self.loading.target, glob=False)
        tail = rows.tail(TAIL_ROWS).collect().fill_null("").rows()
        return end_of_data(tail, []) == len(tail) and not _has_swallowed_rows(path, rows, delimiter)


def _may_have_long_line(path: Path) -> bool:
    """DuckDB refuses a long line, but passes over one that fills its whole buffer."""
    with path.open("rb") as file:
        for start in range(0, path.stat().st_size, 2 * LONGEST_LINE):
            file.seek(start)
            if len(line := file.readline(LONGEST_LINE)) == LONGEST_LINE and b"\r" not in line:
                return True
    return False


def _has_swallowed_rows(path: Path, rows: pl.LazyFrame, delimiter: str) -> bool:
    with path.open("rb") as file:
        if not any(b'"' in chunk for chunk in iter(partial(file.read, CHUNK), b"")):
            return False
    # Such a cell holds a line end, and a row's worth of delimiters.
    suspect = pl.any_horizontal(pl.all().str.contains_any(["\n", "\r"]))
    delimiters = pl.max_horizontal(pl.all().str.count_matches(delimiter, literal=True))
    batches = rows.filter(suspect).fill_null("").collect_batches()
    return any(
        swallows_rows(row, delimiter)
        for batch in batches
        for row in batch.filter(delimiters >= batch.width - 1).iter_rows()
    )
