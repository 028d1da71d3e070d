"""The rows of one or more sources, as jobs read them: typed, under our names, in batches."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from functools import reduce
from operator import or_

import polars as pl

from liftmark.config.reading import ReadingSettings
from liftmark.flows.io.warehouse.account import Account
from liftmark.transforms.common.findings import Finding
from liftmark.transforms.common.text import folded
from liftmark.transforms.parsing.categories import Categories, find_categories
from liftmark.transforms.parsing.column import ColumnParser, Fault, Read
from liftmark.transforms.parsing.fields import Field, Kind
from liftmark.transforms.parsing.source import BATCH_ROWS, Source

MOST_CATEGORIES = 100_000
_END = "\0end"


class Dataset:
    def __init__(self, sources: Sequence[Source], role: str, settings: ReadingSettings) -> None:
        self.sources = sources
        self.account = Account(sources, role, settings.max_bad_rows)
        self.row_count = sum(source.row_count for source in sources)
        self.columns = _all_names(sources)
        self._settings = settings
        self._columns: dict[str, list[ColumnParser]] = {}
        self._categories: dict[str, Categories] = {}
        self._end: tuple[Field, datetime] | None = None

    def has(self, name: str) -> bool:
        return any(source.positions(name) for source in self.sources)

    def find(self, name: str, option: str) -> str:
        """The column that a user means, spelled as the first file has it. All files need it."""
        return next(iter([s.columns[s.position(name, option)] for s in self.sources]))

    def categories(self, column: str, limit: int, option: str) -> list[str]:
        """The column's distinct values, sorted. Refuses quickly if there are more than `limit`."""
        if column not in self._categories or len(self._categories[column].names) > limit:
            self._categories[column] = find_categories(self._in_each_file(column), limit, option)
        return list(self._categories[column].names)

    def blank_out(self, column: str, values: Collection[str]) -> None:
        """From now on, read these of the column's `categories` as blank."""
        if values:
            self._categories[column] = self._categories[column].without(values)

    def categorised(self, column: str) -> pl.Series:
        """All of a column whose `categories` were found. It has no bad rows to account for."""
        read = self._categories[column].read
        found = self._in_each_file(column)
        return pl.concat((read(one, cells) for one in found for cells in one.cells()), rechunk=True)

    def value_label(self, column: str, code: str) -> str:
        """What a code or another spelling of a value is called among the column's categories."""
        spellings = (code.strip(), code.strip().removesuffix(".0"))
        for found in self._in_each_file(column):
            for spelling in spellings:
                if spelling in found.labels and code not in found.labels.values():
                    return found.labels[spelling]
        return code

    def native_kind(self, column: str) -> Kind | None:
        """What typed sources say that the column holds, or None if it has to be inferred."""
        kinds = Counter(one.native_kind for one in self._in_each_file(column))
        return next(iter(kinds)) if len(kinds) == 1 else None

    def convention(self, column: str) -> str | None:
        """The column's decimal mark or date order, where all files that show one agree."""
        shown = set().union(*(one.conventions() for one in self._in_each_file(column)))
        return shown.pop() if len(shown) == 1 else None

    def end_at(self, time: Field, end: datetime) -> None:
        """From now on, leave out the rows from this moment on."""
        self._end = time, end

    def batches(
        self, fields: Mapping[str, Field], rows: int = BATCH_ROWS, required: Collection[str] = ()
    ) -> Iterator[pl.DataFrame]:
        """Yield `row_number` and the fields, without rows that are bad or lack a required value."""
        if self._end:
            fields = {**fields, _END: self._end[0]}
        for field in fields.values():
            if field.kind == "category":
                self.categories(field.column, MOST_CATEGORIES, "")
        columns = {name: self._in_each_file(field.column) for name, field in fields.items()}
        for index, (source, first) in enumerate(self.account.first_rows.items()):
            here = {name: found[index] for name, found in columns.items()}
            start = first
            for cells in source.batches([column.position for column in here.values()], rows):
                read = {
                    name: self._read(fields[name], column, cells[str(column.position)])
                    for name, column in here.items()
                }
                numbers = pl.int_range(start, start + len(cells), dtype=pl.Int64, eager=True)
                batch = pl.DataFrame(
                    {"row_number": numbers, **{name: one.values for name, one in read.items()}}
                )
                yield self._accounted(batch, cells, here, read, required)
                start += len(cells)

    def read(self, fields: Mapping[str, Field], required: Collection[str] = ()) -> pl.DataFrame:
        return pl.concat(self.batches(fields, required=required))

    def leave_out(self, row_numbers: pl.Series | Iterable[int]) -> None:
        """Count rows that the job itself does not use."""
        self.account.leave_out(pl.Series(values=row_numbers, dtype=pl.Int64))

    def findings(self) -> Iterator[Finding]:
        yield from self.account.findings()
        for columns in self._columns.values():
            found = (doubt for column in columns for doubt in column.doubts)
            # One of each kind for a column, however many files it is in.
            yield from {one.check: one for one in sorted(found, key=str, reverse=True)}.values()

    def decisions(self) -> Iterator[tuple[str, str, str]]:
        """For each column that had ambiguous values: the setting, the place and what was chosen."""
        for columns in self._columns.values():
            for column in columns:
                for setting, choice in column.decisions.items():
                    yield setting, f"{column.source.name}: {column.name}", choice

    def _in_each_file(self, name: str) -> list[ColumnParser]:
        if name not in self._columns:
            self._columns[name] = [
                ColumnParser(
                    source, source.position(name), self._settings, lambda: self._columns[name]
                )
                for source in self.sources
            ]
        return self._columns[name]

    def _read(self, field: Field, column: ColumnParser, cells: pl.Series) -> Read:
        if field.kind == "category":
            return Read(self._categories[field.column].read(column, cells))
        if field.kind == "key" and all(
            one.dtype.is_integer() and one.dtype not in (pl.UInt64, pl.Int128, pl.UInt128)
            for one in self._in_each_file(field.column)
        ):
            return Read(cells.cast(pl.Int64))
        return column.read(field, cells)

    def _accounted(
        self,
        batch: pl.DataFrame,
        cells: pl.DataFrame,
        columns: Mapping[str, ColumnParser],
        read: Mapping[str, Read],
        required: Collection[str],
    ) -> pl.DataFrame:
        """Drop the rows that are unreadable or lack a required value, and book each of them."""
        dropped, is_known = [], pl.Series([True])
        if self._end:
            is_known = (batch.drop_in_place(_END) < self._end[1]).fill_null(True)
            self.account.leave_out(batch["row_number"].filter(~is_known))
            dropped.append(~is_known)
        faults = [
            (columns[name], Fault(is_faulty, reason))
            for name, one in read.items()
            for rows, reason in one.faults
            if (is_faulty := rows.fill_null(False) & is_known).any()
        ]
        dropped += [fault.rows for _, fault in faults]
        if faults:
            self._reject(faults, cells, batch["row_number"][0])
        is_bad = reduce(or_, dropped) if dropped else None
        for name in required:
            if batch[name].has_nulls():
                blank = batch[name].is_null() if is_bad is None else batch[name].is_null() & ~is_bad
                self.account.leave_out(batch["row_number"].filter(blank), columns[name].name)
                dropped.append(blank)
        return batch.filter(~reduce(or_, dropped)) if dropped else batch

    def _reject(
        self, faults: Sequence[tuple[ColumnParser, Fault]], cells: pl.DataFrame, first_row: int
    ) -> None:
        most = self._settings.max_bad_rows + 1
        found = sorted(
            (row, order)
            for order, (_, fault) in enumerate(faults)
            for row in fault.rows.arg_true().head(most)
        )
        for row, order in found:
            column, fault = faults[order]
            position = first_row - self.account.first_rows[column.source] + row
            value = str(cells[str(column.position)][row])
            self.account.reject(column.source, position, column.name, value, fault.reason)


def _all_names(sources: Sequence[Source]) -> list[str]:
    names: dict[str, None] = {}
    for source in sources:
        known = set(map(folded, names))
        names |= dict.fromkeys(n for n in source.columns if n and folded(n) not in known)
    return list(names)
