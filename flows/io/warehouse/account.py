"""The account of a dataset's rows: each is used, left out or rejected, however often it is read."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate

import numpy as np
import polars as pl
from numpy.typing import NDArray

from liftmark.transforms.common.errors import InputError, counted
from liftmark.transforms.common.findings import Finding
from liftmark.transforms.parsing.source import Reject, Source, refusal


class RowSet:
    """Row numbers, at one bit a row."""

    def __init__(self, highest: int) -> None:
        self._bits = np.zeros(highest // 8 + 1, dtype=np.uint8)

    def add(self, rows: NDArray[np.int64]) -> None:
        if len(rows):
            start = int(rows.min()) // 8
            flags = np.zeros(int(rows.max()) - 8 * start + 1, dtype=np.bool_)
            flags[rows - 8 * start] = True
            packed = np.packbits(flags)
            self._bits[start : start + len(packed)] |= packed

    def count(self, first: int, last: int) -> int:
        """How many of the rows from first to last are in the set."""
        bits = self._bits[first // 8 : last // 8 + 1]
        before = np.unpackbits(bits[:1])[: first % 8].sum()
        after = np.unpackbits(bits[-1:])[last % 8 + 1 :].sum()
        return int(np.bitwise_count(bits).sum()) - int(before) - int(after)

    def holds(self, rows: NDArray[np.int64]) -> NDArray[np.bool_]:
        return np.asarray(self._bits[rows >> 3] & (0x80 >> (rows & 7)), np.bool_)


class Account:
    def __init__(self, sources: Sequence[Source], role: str, max_bad_rows: int) -> None:
        self.role = role
        self._max_bad_rows = max_bad_rows
        self._sources = sources
        self._first_rows = list(accumulate((one.row_count for one in sources[:-1]), initial=1))
        self._row_count = sum(source.row_count for source in sources)
        self.unused = RowSet(self._row_count)
        """The rows that were left out or rejected."""
        self._blank: dict[str, RowSet] = {}
        self._unreadable: dict[Source, dict[int, Reject]] = {source: {} for source in sources}
        """By position in the source. Lines are slow to find, so they are put in at the end."""
        self._bad_rows = 0
        for source in sources:
            for reject in source.rejects:
                if self._is_one_too_many():
                    raise self._refusal(source, reject)

    def leave_out(self, rows: pl.Series, blank_in: str | None = None) -> None:
        numbers = rows.cast(pl.Int64).to_numpy()
        self.unused.add(numbers)
        if blank_in is not None and len(numbers):
            self._blank.setdefault(blank_in, RowSet(self._row_count)).add(numbers)

    def reject(self, row_number: int, reject: Reject, advice: str) -> None:
        source, row = self._find(row_number)
        if row not in self._unreadable[source]:
            if self._is_one_too_many():
                raise self._refusal(source, reject._replace(line=source.lines([row])[0]), advice)
            self._unreadable[source][row] = reject

    def place(self, row_number: int, column: str) -> str:
        """The file and line of a cell, for a message."""
        source, row = self._find(row_number)
        return source.place(source.lines([row])[0], column)

    def sources(self) -> Iterator[dict[str, object]]:
        for source, first in zip(self._sources, self._first_rows, strict=True):
            unreadable = self._unreadable[source]
            left_out = self.unused.count(first, first + source.row_count - 1) - len(unreadable)
            yield {
                "role": self.role,
                "source": source.name,
                "fingerprint": source.fingerprint,
                "read_as": source.read_as,
                "reused": source.reused,
                "rows_read": source.row_count + len(source.rejects),
                "rows_used": source.row_count - left_out - len(unreadable),
                "rows_left_out": left_out,
                "rows_rejected": len(unreadable) + len(source.rejects),
            }

    def rejects(self) -> Iterator[dict[str, object]]:
        for source, unreadable in self._unreadable.items():
            rows = sorted(unreadable)
            lines = source.lines(rows) if rows else []
            found = (unreadable[row]._replace(line=n) for row, n in zip(rows, lines, strict=True))
            for reject in sorted([*source.rejects, *found], key=lambda reject: reject.line):
                subject = "The value" if reject.column else "The row"
                reason = f"{subject} {reject.reason}."
                yield {"source": source.name, **reject._asdict(), "reason": reason}

    def findings(self) -> Iterator[Finding]:
        where = "" if self.role == "sources" else f" of {self.role}"
        for column, rows in self._blank.items():
            count = counted(rows.count(1, self._row_count), "row")
            message = f"Left out {count}{where} with a blank '{column}'."
            yield Finding("blank_values", "warning", message)
        if self._bad_rows:
            count = counted(self._bad_rows, "row")
            message = f"Could not read {count}{where}: see the rejects table."
            yield Finding("rejected_rows", "warning", message)

    def _find(self, row_number: int) -> tuple[Source, int]:
        index = bisect_right(self._first_rows, row_number) - 1
        return self._sources[index], row_number - self._first_rows[index]

    def _is_one_too_many(self) -> bool:
        self._bad_rows += 1
        return self._bad_rows > self._max_bad_rows

    def _refusal(self, source: Source, reject: Reject, advice: str = "") -> InputError:
        return refusal(source.place(reject.line, reject.column), reject, self._max_bad_rows, advice)
