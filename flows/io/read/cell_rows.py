"""Rows of cells, from a text file or a sheet, on their way to parquet."""

import csv
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

from liftmark.flows.io.read.loading import Loading
from liftmark.transforms.common.errors import counted
from liftmark.transforms.common.text import folded
from liftmark.transforms.parsing.layout import (
    SAMPLE_ROWS,
    Cells,
    Layout,
    filled_width,
    is_empty,
)
from liftmark.transforms.parsing.records import LONGEST_LINE, Record
from liftmark.transforms.parsing.summaries import (
    SUBTOTAL,
    TAIL_ROWS,
    end_of_data,
    is_row_count,
    is_rule,
    is_subtotal,
    is_totals_row,
)

TOTALS = "is a totals row, not data"
BYTE_ORDER_MARK = "\ufeff"
BUFFER_BYTES = 8 * LONGEST_LINE
NEW_LINES = {"\r\n": r"\r\n", "\r": r"\r", "\n": r"\n"}


def copy_delimited(
    loading: Loading,
    path: Path,
    layout: Layout,
    delimiter: str,
    new_line: str,
    is_tidy: bool = False,
) -> None:
    """Let DuckDB read a regular UTF-8 file. The reading fails if it is not regular."""
    loading.store(
        "load_delimited",
        path,
        skip=layout.skipped,
        delimiter=delimiter,
        new_line=NEW_LINES[new_line],
        columns={f"column_{place}": "varchar" for place in range(len(layout.columns))},
        # DuckDB counts bytes. A line that it finds too long is then measured in characters.
        longest_line=BUFFER_BYTES // 2 if is_tidy else LONGEST_LINE,
        buffer_bytes=BUFFER_BYTES,
        header_starts=_header_starts(layout),
        subtotal="" if is_tidy else SUBTOTAL,
    )


def copy_records(loading: Loading, records: Iterable[Record], layout: Layout) -> None:
    """Go through the records one by one, rejecting those that are not rows of the table."""
    tidy = loading.scratch / "tidy.csv"
    with tidy.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n", quoting=csv.QUOTE_ALL)
        writer.writerow(["names"])
        writer.writerows(record.cells for record in table_rows(loading, records, layout))
    copy_delimited(loading, tidy, Layout(1, None, layout.columns), ",", "\n", is_tidy=True)


def table_rows(loading: Loading, records: Iterable[Record], layout: Layout) -> Iterator[Record]:
    """The rows of data, each with as many cells as the table has columns."""
    sample: list[Cells] = []
    tail: deque[Record] = deque()
    for record in _fitting(loading, _below_header(loading, records, layout), layout):
        tail.append(record)
        if len(tail) > TAIL_ROWS:
            if len(sample) < SAMPLE_ROWS:
                sample.append(tail[0].cells)
            yield tail.popleft()
    end = end_of_data([record.cells for record in tail], sample)
    yield from islice(tail, end)
    for line, cells, _ in islice(tail, end, None):
        reason = TOTALS if is_totals_row(cells) else "stands under the totals row"
        loading.reject(line, ",".join(cells), reason)


def lines_at(records: Iterable[Record], rows: Sequence[int]) -> list[int]:
    """The lines of the records at these sorted positions."""
    wanted = set(rows)
    return [one.line for row, one in enumerate(islice(records, rows[-1] + 1)) if row in wanted]


def _header_starts(layout: Layout) -> list[str]:
    """A header may come again in another case, and with the mark that its own file began with."""
    if not (name := next(filter(None, layout.header or []), "")):
        return ["\0"]
    cases = {name, name.lower(), name.upper(), name.title()}
    return [*cases, *(BYTE_ORDER_MARK + one for one in (*cases, f'"{name}"', ""))]


def _below_header(loading: Loading, records: Iterable[Record], layout: Layout) -> Iterator[Record]:
    rest = islice(records, layout.skipped, None)
    for first in islice(rest, 1):
        if layout.has_units:
            reason = "has words above columns of figures, as a row of units or a second header does"
            loading.reject(first.line, ",".join(first.cells), reason)
        elif not is_rule(first.cells):
            return chain([first], rest)
    return rest


def _fitting(loading: Loading, records: Iterable[Record], layout: Layout) -> Iterator[Record]:
    width = len(layout.columns)
    needed = filled_width(layout.header) if layout.header else width
    header = [folded(name) for name in layout.header or []][:needed]
    last_word = " ".join(header).rpartition(" ")[2]  # A quick test, as every row takes it.
    expected = f"where the {'header has' if header else 'other rows have'} {width}"
    for record in records:
        line, cells, has_stray_quote = record
        if len(cells) != width:
            # DOS programs end a file with \x1a.
            if is_empty(cells) or cells == ["\x1a"] or is_row_count(cells):
                continue
            if not has_stray_quote and (len(cells) < needed or filled_width(cells) > width):
                reason = f"has {counted(len(cells), 'field')} {expected}"
                if header and len(cells) == width + 1 and cells[0] == "1":
                    reason += ", as when R's write.table lacks row.names = FALSE"
                loading.reject(
                    line, ",".join(cells), TOTALS if is_totals_row([*cells, ""]) else reason
                )
                continue
            cells[:] = [*cells, *[""] * width][:width]
        if has_stray_quote:
            loading.reject(
                line, ",".join(cells), "has a quote that is not closed where it should be"
            )
        elif header and last_word in cells[needed - 1].casefold() and _is(header, cells):
            loading.reject(line, ",".join(cells), "repeats the header, as if files were joined")
        elif is_subtotal(cells):
            loading.reject(line, ",".join(cells), TOTALS)
        elif cells[0].strip(" ") or not is_empty(cells):
            yield record


def _is(header: Cells, cells: Cells) -> bool:
    named = (folded(cell.lstrip(BYTE_ORDER_MARK).strip('"')) for cell in cells)
    return all(map(str.__eq__, header, named))
