"""Which records of a text file or a sheet are rows of its table."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice

from liftmark.transforms.common.errors import counted
from liftmark.transforms.common.text import folded
from liftmark.transforms.parsing.layout import (
    SAMPLE_ROWS,
    Cells,
    Layout,
    filled_width,
    is_empty,
    shown,
)
from liftmark.transforms.parsing.records import Record
from liftmark.transforms.parsing.source import Reject, refusal
from liftmark.transforms.parsing.summaries import (
    TAIL_ROWS,
    could_be_data,
    end_of_data,
    is_row_count,
    is_rule,
    is_subtotal,
    is_totals_row,
)

TOTALS = "is a totals row, not data"
BYTE_ORDER_MARK = "\ufeff"


@dataclass(frozen=True)
class RowLog:
    """The records of one file that are set aside, and what was noticed about the others."""

    name: str
    max_bad_rows: int
    rejects: list[Reject] = field(default_factory=list)
    notes: dict[str, str] = field(default_factory=dict)
    """Warnings, by the name of their check."""

    def reject(self, record: Record, reason: str) -> None:
        self.rejects.append(Reject.of(record.line, None, ",".join(record.cells), reason))
        if len(self.rejects) > self.max_bad_rows:
            raise refusal(f"{self.name}, line {record.line}", self.rejects[-1], self.max_bad_rows)


def table_rows(log: RowLog, records: Iterable[Record], layout: Layout) -> Iterator[Record]:
    """The rows of data, each with as many cells as the table has columns."""
    sample: list[Cells] = []
    tail: deque[Record] = deque()
    for record in _fitting(log, _below_header(log, records, layout), layout):
        tail.append(record)
        if len(tail) > TAIL_ROWS:
            if len(sample) < SAMPLE_ROWS:
                sample.append(tail[0].cells)
            yield tail.popleft()
    last = [record.cells for record in tail]
    end = end_of_data(last, sample)
    if end == len(last) - 1 and could_be_data(last[end], [*sample, *last[:end]]):
        end += 1
        log.notes["total_as_data"] = (
            f"line {tail[-1].line}, {shown(last[-1])}, was read as data, as its figures are no "
            "totals of the rows above. If it is a totals row, remove it."
        )
    yield from islice(tail, end)
    for record in islice(tail, end, None):
        log.reject(record, TOTALS if is_totals_row(record.cells) else "stands under the totals row")


def lines_at(records: Iterable[Record], rows: Sequence[int]) -> list[int]:
    """The lines of the records at these sorted positions."""
    wanted = set(rows)
    return [one.line for row, one in enumerate(islice(records, rows[-1] + 1)) if row in wanted]


def _below_header(log: RowLog, records: Iterable[Record], layout: Layout) -> Iterator[Record]:
    rest = islice(records, layout.skipped, None)
    for first in islice(rest, 1):
        if layout.has_units:
            log.reject(first, "has words above columns of figures, as a row of units does")
        elif not is_rule(first.cells):
            return chain([first], rest)
    return rest


def _fitting(log: RowLog, records: Iterable[Record], layout: Layout) -> Iterator[Record]:
    width = len(layout.columns)
    needed = filled_width(layout.header) if layout.header else width
    header = [folded(name) for name in layout.header or []][:needed]
    last_word = " ".join(header).rpartition(" ")[2]  # A quick test, as every row takes it.
    expected = f"where the {'header has' if header else 'other rows have'} {width}"
    for record in records:
        _, cells, has_stray_quote = record
        if len(cells) != width:
            # DOS programs end a file with \x1a.
            if is_empty(cells) or cells == ["\x1a"] or is_row_count(cells):
                continue
            if not has_stray_quote and (len(cells) < needed or filled_width(cells) > width):
                reason = f"has {counted(len(cells), 'field')} {expected}"
                if header and len(cells) == width + 1 and cells[0] == "1":
                    reason += ", as when R's write.table lacks row.names = FALSE"
                log.reject(record, TOTALS if is_totals_row([*cells, ""]) else reason)
                continue
            cells[:] = [*cells, *[""] * width][:width]
        if has_stray_quote:
            log.reject(record, "has a quote that is not closed where it should be")
        elif header and last_word in cells[needed - 1].casefold() and _is(header, cells):
            log.reject(record, "repeats the header, as if files were joined")
        elif is_subtotal(cells):
            log.reject(record, TOTALS)
        elif cells[0].strip(" ") or not is_empty(cells):
            yield record


def _is(header: Cells, cells: Cells) -> bool:
    named = (folded(cell.lstrip(BYTE_ORDER_MARK).strip('"')) for cell in cells)
    return all(map(str.__eq__, header, named))
