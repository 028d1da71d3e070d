"""Text files: their compression and encoding, and the reading of delimited ones."""

import bz2
import codecs
import gzip
import lzma
import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from io import TextIOWrapper
from itertools import islice
from pathlib import Path
from typing import IO, Any, Self

import duckdb
import polars as pl

from liftmark.flows.io.read.cell_rows import copy_delimited, copy_records, lines_at, table_rows
from liftmark.flows.io.read.loading import Loaded, Loading
from liftmark.transforms.common.errors import InputError
from liftmark.transforms.parsing.encodings import find_encoding
from liftmark.transforms.parsing.layout import SAMPLE_ROWS, Layout, find_layout
from liftmark.transforms.parsing.records import (
    EXCEL_HINT,
    LONGEST_LINE,
    Record,
    find_delimiter,
    records,
    swallows_rows,
)
from liftmark.transforms.parsing.summaries import TAIL_ROWS, end_of_data, is_rule

CHUNK = 1 << 20
OPENERS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    rb"BZh[1-9]1AY": bz2.open,
    b"\xfd7zXZ": lzma.open,
}


@dataclass(frozen=True)
class TextFile:
    name: str
    path: Path
    encoding: str
    opener: Callable[..., Any]

    @classmethod
    def of(cls, loading: Loading) -> Self:
        with loading.path.open("rb") as file:
            start = file.read(8)
        opener = next((one for magic, one in OPENERS.items() if re.match(magic, start)), open)
        with opener(loading.path, "rb") as file:
            encoding = loading.settings.encoding or _encoding(loading.name, file)
        # Decoding as utf-8-sig drops a byte order mark, and needs none.
        encoding = re.sub("^utf-8$", "utf-8-sig", codecs.lookup(encoding).name)
        return cls(loading.name, loading.path, encoding, opener)

    def lines(self) -> Iterator[str]:
        number = 0
        with self._opened() as file:
            try:
                for number, line in enumerate(iter(partial(file.readline, LONGEST_LINE), ""), 1):
                    if len(line) == LONGEST_LINE:
                        raise _too_long(self.name, f"line {number}")
                    yield line.removeprefix("\ufeff") if number == 1 else line
            except UnicodeError as error:
                raise self._undecodable(error, number) from None

    def first_lines(self) -> list[str]:
        lines, size = [], 0
        for line in islice(self.lines(), 2 * SAMPLE_ROWS):
            lines.append(line)
            if "\0" in line:
                raise InputError(
                    f"{self.name}, line {len(lines)} holds a NUL character, so it is not plain "
                    "text, nor another format that Liftmark reads. Remove such characters, or "
                    "give the file's encoding with --encoding."
                )
            if (size := size + len(line)) > CHUNK and len(lines) > 5:
                break
        return lines

    def as_utf8(self, scratch: Path) -> Path:
        """The file as DuckDB reads it: unpacked and in UTF-8."""
        if self.opener is open and self.encoding == "utf-8-sig":
            return self.path
        plain = scratch / "utf8.txt"
        with self._opened() as file, plain.open("w", encoding="utf-8", newline="") as copy:
            try:
                shutil.copyfileobj(file, copy, CHUNK)
            except UnicodeError:
                sum(1 for _ in self.lines())  # Fails too, and knows the line.
        return plain

    def _opened(self) -> TextIOWrapper:
        return TextIOWrapper(self.opener(self.path, "rb"), self.encoding, newline="")

    def _undecodable(self, error: UnicodeError, lines_read: int) -> InputError:
        ahead = getattr(error, "object", b"")[: getattr(error, "start", 0)].count(b"\n")
        return InputError(
            f"{self.name}, line {lines_read + ahead + 1}: the text is not valid "
            f"{self.encoding.removesuffix('-sig')}. Give the file's encoding with --encoding, "
            "or save it as UTF-8."
        )


def load(loading: Loading) -> Loaded:
    file = TextFile.of(loading)
    lines = file.first_lines()
    if _is_json(lines):
        from liftmark.flows.io.read import json_lines

        return json_lines.load(loading, file)
    delimiter, sample, layout = _lay_out(loading, lines)
    if not _copied_whole(loading, file, lines, delimiter, sample, layout):
        copy_records(loading, records(file.lines(), delimiter), layout)
    header = f"header on line {sample[layout.skipped - 1].line}" if layout.header else "no header"
    read_as = f"text, {file.encoding.removesuffix('-sig')}, split at {delimiter!r}, {header}"
    return Loaded(layout.columns, read_as, True, True, delimiter, loading.rejects)


def find_lines(loading: Loading, row_count: int, rows: Sequence[int]) -> list[int]:
    file = TextFile.of(loading)
    lines = file.first_lines()
    if _is_json(lines):
        from liftmark.flows.io.read import json_lines

        return json_lines.find_lines(loading, file, rows)
    delimiter, sample, layout = _lay_out(loading, lines)
    first = sample[layout.skipped].line
    if rows[-1] > 100_000 and sum(1 for _ in file.lines()) == first - 1 + row_count:
        return [first + row for row in rows]
    return lines_at(table_rows(loading, records(file.lines(), delimiter), layout), rows)


def _encoding(name: str, file: IO[bytes]) -> str:
    """Only bytes outside ASCII tell encodings apart, and the first of them may come late."""
    for chunk in iter(partial(file.read, CHUNK), b""):
        chunk += file.readline(4 * LONGEST_LINE)
        if not chunk.isascii() or b"\0" in chunk[:4]:
            return find_encoding(chunk)
        if len(chunk) > 4 * LONGEST_LINE and b"\r" not in chunk:
            raise _too_long(name, "a line")
    return "utf-8"


def _too_long(name: str, line: str) -> InputError:
    return InputError(f"In {name}, {line} is past the limit of {LONGEST_LINE:,} characters.")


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
