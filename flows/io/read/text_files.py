"""Delimited text files."""

import re
from collections.abc import Sequence
from functools import partial
from itertools import islice
from pathlib import Path

import duckdb
import polars as pl

from liftmark.flows.io.read import json_lines
from liftmark.flows.io.read.cell_rows import copy_delimited, copy_records
from liftmark.flows.io.read.loading import Loaded, Loading
from liftmark.flows.io.read.text import CHUNK, TextFile
from liftmark.transforms.parsing.layout import SAMPLE_ROWS, Layout, find_layout
from liftmark.transforms.parsing.records import (
    EXCEL_HINT,
    Record,
    find_delimiter,
    records,
    swallows_rows,
)
from liftmark.transforms.parsing.summaries import TAIL_ROWS, end_of_data, is_rule
from liftmark.transforms.parsing.table_rows import lines_at, table_rows


def load(loading: Loading) -> Loaded:
    file = TextFile.of(loading)
    lines = file.first_lines()
    if _is_json(lines):
        return json_lines.load(loading, file)
    delimiter, sample, layout = _lay_out(loading, lines)
    if not _copied_whole(loading, file, lines, delimiter, sample, layout):
        copy_records(loading, records(file.lines(), delimiter), layout)
    header = f"header on line {sample[layout.skipped - 1].line}" if layout.header else "no header"
    read_as = f"text, {file.encoding}, split at {delimiter!r}, {header}"
    return Loaded(layout.columns, read_as, True, True, delimiter, loading.log.rejects)


def find_lines(loading: Loading, row_count: int, rows: Sequence[int]) -> list[int]:
    file = TextFile.of(loading)
    lines = file.first_lines()
    if _is_json(lines):
        return json_lines.find_lines(loading, file, rows)
    delimiter, sample, layout = _lay_out(loading, lines)
    first = sample[layout.skipped].line
    if rows[-1] > 100_000 and sum(1 for _ in file.lines()) == first - 1 + row_count:
        return [first + row for row in rows]
    return lines_at(table_rows(loading.log, records(file.lines(), delimiter), layout), rows)


def _is_json(lines: Sequence[str]) -> bool:
    return bool(re.match(r'\s*(\[\s*)?\{\s*("[^"]*"\s*:|\})', "".join(lines[:5])))


def _lay_out(loading: Loading, lines: list[str]) -> tuple[str, list[Record], Layout]:
    delimiter = loading.settings.delimiter or find_delimiter(lines, len(loading.columns))
    if lines and EXCEL_HINT.fullmatch(lines[0]):
        lines = ["\n", *lines[1:]]
    sample = list(islice(records(lines, delimiter), SAMPLE_ROWS))
    layout = find_layout([one.cells for one in sample], loading.name, loading.columns)
    return delimiter, sample, layout


def _copied_whole(
    loading: Loading,
    file: TextFile,
    lines: Sequence[str],
    delimiter: str,
    sample: Sequence[Record],
    layout: Layout,
) -> bool:
    """Try the fast way, which is for files in which every line is a proper row."""
    start = "".join(lines)
    endings = set(re.findall(r"\r\n?|\n", re.sub(r'"[^"]*"', "", start))) or {"\n"}
    is_padded = '  "' in start and f'{delimiter}  "' in start
    titles = sample[: layout.skipped]
    has_odd_quotes = any('"' in cell for record in titles for cell in record.cells)
    under_header = sample[layout.skipped : layout.skipped + 1]
    has_more_header = layout.has_units or any(is_rule(one.cells) for one in under_header)
    if delimiter == " " or len(endings) > 1 or is_padded or has_odd_quotes or has_more_header:
        return False
    path = file.as_utf8(loading.scratch)
    try:
        copy_delimited(loading, path, layout, delimiter, *endings)
    except (duckdb.Error, pl.exceptions.PolarsError, OSError) as error:
        # Arrow's stream passes on only the words of DuckDB's errors.
        if re.search("(Invalid Input|Conversion) Error", str(error)):
            return False
        raise
    rows = pl.scan_parquet(loading.target, glob=False)
    tail = rows.tail(TAIL_ROWS).collect().fill_null("").rows()
    return end_of_data(tail, []) == len(tail) and not _has_swallowed_rows(path, rows, delimiter)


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
