"""Lines of delimited text as records, and which delimiter a file has."""

import csv
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from liftmark.transforms.common.errors import InputError
from liftmark.transforms.parsing.layout import (
    SAMPLE_ROWS,
    Cells,
    Layout,
    filled_width,
    first_row,
    is_empty,
    is_figure,
    is_figure_or_missing,
    usual_width,
)

DELIMITERS = ("\x01", "\t", "::", ";", "|", ",")
"""In order of preference: cells hold commas more often than tabs or bars. The first is Hive's."""
LONGEST_LINE = 2 << 20
EXCEL_HINT = re.compile(r'"?sep=(.)"?[\r\n]*')
_STAND_IN = "\x1f"

csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))


class Record(NamedTuple):
    line: int
    """The line on which it starts. A quoted cell may run over several."""
    cells: list[str]
    has_stray_quote: bool = False


def records(lines: Iterable[str], delimiter: str) -> Iterator[Record]:
    """Split lines into cells. An empty line is a record too.

    A stray quote spoils its own line only, and does not swallow the next ones.
    """
    unread = iter(lines)
    given_back: deque[str] = deque()
    number = 1
    while (line := given_back.popleft() if given_back else next(unread, None)) is not None:
        if '"' not in line:
            yield Record(number, _split(line, delimiter))
            number += 1
            continue
        taken: list[str] = []
        try:
            cells = _unquoted(_more(line, given_back, unread, taken), delimiter)
        except csv.Error:
            cells = None
        if cells is None or (len(taken) > 1 and swallows_rows(cells, delimiter)):
            given_back.extendleft(reversed(taken[1:]))
            yield _mended(number, line, delimiter)
            number += 1
        else:
            yield Record(number, cells)
            number += len(taken)


def swallows_rows(cells: Cells, delimiter: str) -> bool:
    """Whether the lines of a quoted cell are rows like this one, caught between stray quotes."""
    figures = [place for place, cell in enumerate(cells) if is_figure(cell)]

    def is_alike(row: Cells) -> bool:
        return (
            len(row) == len(cells) > 1
            and all(is_figure_or_missing(row[place]) for place in figures)
            and (not figures or any(is_figure(row[place]) for place in figures))
        )

    for place, cell in enumerate(cells):
        first, *rest = (_split(line, delimiter) for line in re.split(r"[\r\n]+", cell))
        if rest:
            rows = [[*cells[:place], *first], *rest[:-1], [*rest[-1], *cells[place + 1 :]]]
            # Such a cell is valid CSV, so it takes two signs. Prose has spaces after its commas.
            signs = (
                bool(figures) + (len(rows) > 2) + (len(rows) > 9) + (f"{delimiter} " not in cell)
            )
            if signs > 1 and sum(map(is_alike, rows)) >= 0.9 * len(rows):
                return True
    return False


def find_delimiter(lines: Sequence[str], columns: int) -> str:
    """The delimiter that gives the first lines one width, and at least this many columns."""
    if lines and (hint := EXCEL_HINT.fullmatch(lines[0])):
        return hint[1]
    scores = {delimiter: _agreement(lines, delimiter, columns) for delimiter in DELIMITERS}
    best = max(scores, key=scores.__getitem__)
    if (
        scores[best] < 1
        and columns != 1
        and _agreement(lines, " ", columns) > max(scores[best], 0.8)
    ):
        return " "
    return best if scores[best] else ","


def _agreement(lines: Sequence[str], delimiter: str, columns: int) -> float:
    if not any(delimiter in line for line in lines):
        return 0
    found = [
        one for one in islice(records(lines, delimiter), SAMPLE_ROWS) if not is_empty(one.cells)
    ]
    rows = [record.cells for record in found]
    if (width := usual_width(rows)) < max(2, columns):
        return 0
    top = first_row(rows)
    # Quotes that are left in the cells suggest that they were split in the wrong places.
    fitting = sum(
        1 - 0.001 * min("".join(cells).count('"'), 100)
        for _, cells, has_stray_quote in found[top:]
        if filled_width(cells) <= width <= len(cells) and not has_stray_quote
    )
    # A wrong delimiter often splits the data but not the header, which then passes for a title.
    return fitting / (len(rows) - top + min(top, 1) / 2)


def _split(line: str, delimiter: str) -> list[str]:
    return line.split() if delimiter == " " else line.rstrip("\r\n").split(delimiter)


def _more(first: str, back: deque[str], unread: Iterator[str], taken: list[str]) -> Iterator[str]:
    line: str | None = first
    while line is not None:
        taken.append(line)
        yield line
        line = back.popleft() if back else next(unread, None)


def _unquoted(lines: Iterable[str], delimiter: str) -> list[str]:
    if len(delimiter) > 1:
        cells = _unquoted((line.replace(delimiter, _STAND_IN) for line in lines), _STAND_IN)
        return [cell.replace(_STAND_IN, delimiter) for cell in cells]
    if delimiter == " ":
        lines = (line.rstrip() + "\n" for line in lines)
    return next(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True))


def _mended(number: int, line: str, delimiter: str) -> Record:
    """A line that breaks the rules of quoting: spaces follow a quote, or quotes are just text."""
    try:
        tight = re.sub(rf'" +(?={re.escape(delimiter)}|[\r\n]*$)', '"', line)
        return Record(number, _unquoted([tight], delimiter))
    except csv.Error:
        # Programs that write tabs or bars often quote nothing.
        return Record(number, _split(line, delimiter), has_stray_quote=delimiter in ",; ")


def check_even(name: str, rows: Sequence[Cells], layout: Layout, max_bad_rows: int) -> None:
    """Where many rows are of many lengths, to set some aside would mend nothing."""
    width, needed = len(layout.columns), filled_width(layout.header or ()) or len(layout.columns)
    body = [row for row in rows[layout.skipped :] if not is_empty(row)]
    lengths = Counter(map(len, body))
    odd = sum(len(row) < needed or filled_width(row) > width for row in body)
    if odd > max(max_bad_rows, 2, len(body) / 4) and len(lengths) > 1:
        raise InputError(
            f"{name} is not a table: its rows have from {min(lengths)} to {max(lengths)} fields. "
            "If each line is a basket, write one line for each basket and item instead. If cells "
            "hold the delimiter, save the file with quotes around them."
        )
