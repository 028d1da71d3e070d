"""Rows of cells, from a text file or a sheet, on their way to parquet."""

import csv
from collections.abc import Iterable
from pathlib import Path

from liftmark.flows.io.read.loading import Loading
from liftmark.transforms.parsing.layout import Layout
from liftmark.transforms.parsing.records import LONGEST_LINE, Record
from liftmark.transforms.parsing.summaries import SUBTOTAL
from liftmark.transforms.parsing.table_rows import BYTE_ORDER_MARK, table_rows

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
        writer.writerows(record.cells for record in table_rows(loading.log, records, layout))
    copy_delimited(loading, tidy, Layout(1, None, layout.columns), ",", "\n", is_tidy=True)


def _header_starts(layout: Layout) -> list[str]:
    """A header may come again in another case, and with the mark that its own file began with."""
    if not (name := next(filter(None, layout.header or []), "")):
        return ["\0"]
    cases = {name, name.lower(), name.upper(), name.title()}
    return [*cases, *(BYTE_ORDER_MARK + one for one in (*cases, f'"{name}"', ""))]
