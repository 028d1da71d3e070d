"""Excel workbooks. A sheet is read as rows of cells, like a text file."""

import re
import zipfile
from collections.abc import Iterator, Sequence
from functools import reduce

import fastexcel
import polars as pl

from liftmark.flows.io.read.cell_rows import copy_records
from liftmark.flows.io.read.loading import Loaded, Loading
from liftmark.transforms.common.errors import InputError, listing, suggestion
from liftmark.transforms.common.text import folded
from liftmark.transforms.parsing.layout import SAMPLE_ROWS, Layout, find_layout, is_empty
from liftmark.transforms.parsing.records import Record
from liftmark.transforms.parsing.source import damaged
from liftmark.transforms.parsing.table_rows import lines_at, table_rows

MOST_UNPACKED_BYTES = 2 << 30
MOST_CELLS = 50_000_000
_EXTENT = re.compile(rb'<(?:\w+:)?dimension ref="[A-Z]+[0-9]+:([A-Z]+)([0-9]+)"')


def load(loading: Loading) -> Loaded:
    sheet, cells, layout = _open(loading)
    copy_records(loading, _records(cells), layout)
    header = f"header in row {layout.skipped}" if layout.header else "no header"
    read_as = f"workbook, sheet '{sheet}', {header}"
    notes = {**layout.notes, **loading.log.notes}
    return Loaded(layout.columns, read_as, True, True, rejects=loading.log.rejects, notes=notes)


def find_lines(loading: Loading, row_count: int, rows: Sequence[int]) -> list[int]:
    _, cells, layout = _open(loading)
    return lines_at(table_rows(loading.log, _records(cells), layout), rows)


def _records(cells: pl.DataFrame) -> Iterator[Record]:
    return (Record(line, list(row)) for line, row in enumerate(cells.iter_rows(), 1))


def _open(loading: Loading) -> tuple[str, pl.DataFrame, Layout]:
    try:
        if zipfile.is_zipfile(loading.path):
            _check_archive(loading)
        # By its bytes, since the reader would tell the format from the name.
        book = fastexcel.read_excel(loading.path.read_bytes())
        sheet = _chosen_sheet(loading, book)
        cells = _cells(book, sheet)
    except (fastexcel.FastExcelError, zipfile.BadZipFile) as error:
        raise damaged(loading.name, "a workbook", error) from None
    return sheet, cells, find_layout(cells.head(SAMPLE_ROWS).rows(), loading.name, loading.columns)


def _check_archive(loading: Loading) -> None:
    """A sheet is held in memory as a full rectangle, however few of its cells are filled."""
    with zipfile.ZipFile(loading.path) as archive:
        if not any(part.startswith(("xl/", "content.xml")) for part in archive.namelist()):
            raise InputError(
                f"{loading.name} is a zip archive. Unpack it, or pack a single file with gzip."
            )
        if sum(part.file_size for part in archive.infolist()) > MOST_UNPACKED_BYTES:
            raise InputError(
                f"{loading.name} unpacks to more than {MOST_UNPACKED_BYTES >> 30} GB, which is "
                "the limit for a workbook. Save the sheet as CSV."
            )
        for part in archive.namelist():
            with archive.open(part) as file:
                extent = "/worksheets/" in part and _EXTENT.search(file.read(4096))
            if extent and _column_number(extent[1]) * int(extent[2]) > MOST_CELLS:
                corner = (extent[1] + extent[2]).decode()
                raise InputError(
                    f"A sheet of {loading.name} reaches to cell {corner}, past the limit of "
                    f"{MOST_CELLS:,} cells. Delete the rows and columns that are not in use, "
                    "or save the sheet as CSV."
                )


def _column_number(letters: bytes) -> int:
    return reduce(lambda number, letter: 26 * number + letter - ord("A") + 1, letters, 0)


def _chosen_sheet(loading: Loading, book: fastexcel.ExcelReader) -> str:
    names = book.sheet_names
    if wanted := loading.settings.sheet:
        if found := [name for name in names if folded(name) == folded(wanted)]:
            return found[0]
        raise InputError(f"{loading.name} has no sheet '{wanted}'. {suggestion(wanted, names)}")
    tables = [name for name in names if len(names) > 1 and _holds_table(book, name)]
    if len(tables) > 1:
        raise InputError(
            f"{loading.name} has several sheets with data: {listing(tables)}. "
            "Choose one with --sheet."
        )
    return (tables or names)[0]


def _holds_table(book: fastexcel.ExcelReader, name: str) -> bool:
    """Hidden sheets, empty ones and notes in one column are not what a user means."""
    sheet = book.load_sheet(name, header_row=None, n_rows=SAMPLE_ROWS, dtypes="string")
    if sheet.visible != "visible" or sheet.width < 2:
        return False
    return sum(not is_empty(row) for row in pl.DataFrame(sheet).fill_null("").rows()) > 1


def _cells(book: fastexcel.ExcelReader, name: str) -> pl.DataFrame:
    """Every cell as text. The reader's own text has numbers rounded to 9 decimals."""
    text, numbers = (
        pl.DataFrame(book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype))
        for dtype in ("string", "float")
    )
    columns = []
    for written, exact in zip(text, numbers, strict=True):
        is_rounded = (written.cast(pl.Float64, strict=False) != exact).fill_null(False)
        columns.append(exact.cast(pl.String).zip_with(is_rounded, written).fill_null(""))
    return pl.DataFrame(columns)
