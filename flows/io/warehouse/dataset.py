"""The rows of one or more sources, as jobs read them: typed, under our names, in batches."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from datetime import datetime

import polars as pl

from liftmark.config.reading import ReadingSettings
from liftmark.flows.io.warehouse.account import Account
from liftmark.flows.io.warehouse.parsed import ParsedColumn, keep_all, with_faults
from liftmark.transforms.common.findings import Finding
from liftmark.transforms.common.shards import FrameStore
from liftmark.transforms.common.text import folded
from liftmark.transforms.parsing.categories import Categories, find_categories
from liftmark.transforms.parsing.column import ColumnParser
from liftmark.transforms.parsing.fields import Field, Kind
from liftmark.transforms.parsing.source import BATCH_CELLS, BATCH_ROWS, Reject, Source
from liftmark.transforms.parsing.stacks import Stack

MOST_CATEGORIES = 100_000
_END = "\0end"


class Dataset:
    def __init__(
        self,
        parts: Sequence[Source],
        role: str,
        settings: ReadingSettings,
        store: FrameStore | None = None,
    ) -> None:
        """`parts` are files, or stacks of small ones. `store` keeps what has been parsed."""
        self.sources = [file for part in parts for file in part.files]
        self.account = Account(self.sources, role, settings.max_bad_rows)
        self.row_count = sum(part.row_count for part in parts)
        self.columns = _all_names(parts)
        self._parts = parts
        self._settings = settings
        self._store = store
        self._columns: dict[str, list[ColumnParser]] = {}
        self._in_stacks: dict[tuple[str, Source], ColumnParser] = {}
        self._parsed: dict[Field, ParsedColumn] = {}
        self._categories: dict[str, Categories] = {}
        self._end: tuple[Field, datetime] | None = None

    def has(self, name: str) -> bool:
        return any(source.positions(name) for source in self._parts)

    def find(self, name: str, option: str) -> str:
        """The column that a user means, spelled as the first file has it. All files need it."""
        return next(iter([s.columns[s.position(name, option)] for s in self._parts]))

    def categories(self, column: str, limit: int, option: str) -> list[str]:
        """The column's distinct values, sorted. Refuses quickly if there are more than `limit`."""
        if column not in self._categories or len(self._categories[column].names) > limit:
            self._categories[column] = find_categories(self._in_each_file(column), limit, option)
            if self._end:
                known = self.batches({"value": Field(column, "category")})
                seen = {value for batch in known for value in batch["value"].unique()}
                self.blank_out(column, set(self._categories[column].names) - seen)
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
        kinds = {one.native_kind for one in self._in_each_file(column)}
        return next(iter(kinds)) if len(kinds) == 1 else None

    def stored_types(self, column: str) -> set[pl.DataType]:
        return {one.dtype for one in self._in_each_file(column)}

    def convention(self, column: str) -> str | None:
        """The column's decimal mark or date order, where all files that show one agree."""
        shown = set().union(*(one.conventions() for one in self._in_each_file(column)))
        return shown.pop() if len(shown) == 1 else None

    def text_widths(self, columns: Sequence[str]) -> list[float]:
        """About how many bytes of text a cell of each column holds."""
        widths = dict.fromkeys(columns, 0.0)
        for part in self._parts:
            places = {place: name for name in columns for place in part.positions(name)}
            for name, width in zip(places.values(), part.text_widths(list(places)), strict=True):
                widths[name] = max(widths[name], width)
        return [widths[name] for name in columns]

    def end_at(self, time: Field, end: datetime) -> None:
        """From now on, leave out the rows from this moment on."""
        self._end = time, end

    def batches(
        self,
        fields: Mapping[str, Field],
        rows: int = BATCH_ROWS,
        required: Collection[str] = (),
        last_pass: bool = False,
    ) -> Iterator[pl.DataFrame]:
        """Yield `row_number` and the fields, without rows that are bad or lack a required value.

        What is parsed is kept for later passes, unless this is the last.
        """
        if self._end:
            fields = {**fields, _END: self._end[0]}
        for field in fields.values():
            if field.kind == "category":
                self.categories(field.column, MOST_CATEGORIES, "")
            elif self._store and not last_pass and self._takes_parsing(field):
                self._parsed.setdefault(field, ParsedColumn())
        for numbers, parsed in self._parsed_batches(list(dict.fromkeys(fields.values())), rows):
            values = {name: parsed[field]["value"] for name, field in fields.items()}
            batch = pl.DataFrame({"row_number": numbers, **values})
            yield self._accounted(batch, parsed, {name: fields[name] for name in required})

    def read(self, fields: Mapping[str, Field], required: Collection[str] = ()) -> pl.DataFrame:
        return pl.concat(self.batches(fields, required=required))

    def leave_out(self, row_numbers: pl.Series | Iterable[int]) -> None:
        """Count rows that the job itself does not use."""
        self.account.leave_out(pl.Series(values=row_numbers, dtype=pl.Int64))

    def findings(self) -> Iterator[Finding]:
        yield from self.account.findings()
        for name in self._columns:
            found = (doubt for column in self._all_parsers(name) for doubt in column.doubts)
            # One of each kind for a column, however many files it is in.
            yield from {one.check: one for one in sorted(found, key=str, reverse=True)}.values()

    def decisions(self) -> Iterator[tuple[str, str, str]]:
        """For each column that had ambiguous values: the setting, the place and what was chosen."""
        for name in self._columns:
            for column in self._all_parsers(name):
                for setting, choice in column.decisions.items():
                    yield setting, f"{column.source.name}: {column.name}", choice

    def _in_each_file(self, name: str) -> list[ColumnParser]:
        if name not in self._columns:
            self._columns[name] = [self._parser(name, part) for part in self._parts]
        return self._columns[name]

    def _all_parsers(self, name: str) -> list[ColumnParser]:
        apart = (parser for (column, _), parser in self._in_stacks.items() if column == name)
        return [*self._columns[name], *apart]

    def _parser(self, name: str, source: Source) -> ColumnParser:
        position = source.position(name)
        return ColumnParser(source, position, self._settings, lambda: self._columns[name])

    def _takes_parsing(self, field: Field) -> bool:
        dtypes = self.stored_types(field.column)
        return field.kind != "text" and not dtypes.isdisjoint([pl.String(), pl.Float32()])

    def _parsed_batches(
        self, fields: Sequence[Field], rows: int
    ) -> Iterator[tuple[pl.Series, dict[Field, pl.DataFrame]]]:
        """Row numbers and each field's values. Only the cells that no pass has parsed yet are."""
        kept = {field: self._parsed[field] for field in fields if field in self._parsed}
        whole = {field for field in kept if kept[field].is_whole(self.row_count)}
        columns = {one: self._in_each_file(one.column) for one in fields if one not in whole}
        rows = max(1, min(rows, BATCH_CELLS // max(1, len(fields))))
        start = 0
        for index, part in enumerate(self._parts):
            first = start
            for cells in part.batches([found[index].position for found in columns.values()], rows):
                stop, parsed, fresh = start + cells.height, {}, {}
                for field in fields:
                    known = min(stop, kept[field].length) - start if field in kept else 0
                    pieces = (
                        [kept[field].slice(start, known)] if known > 0 or field in whole else []
                    )
                    if known < cells.height or not pieces:
                        column, skipped = columns[field][index], max(0, known)
                        rest = cells[str(column.position)].slice(skipped)
                        pieces.append(self._parse(field, column, rest, start - first + skipped))
                        if field in kept and kept[field].length == start + skipped:
                            fresh[kept[field]] = pieces[-1]
                    parsed[field] = pl.concat(pieces, how="diagonal")
                keep_all(fresh, self._store or FrameStore())
                yield pl.int_range(start + 1, stop + 1, dtype=pl.Int64, eager=True), parsed
                start = stop

    def _parse(
        self, field: Field, column: ColumnParser, cells: pl.Series, start: int
    ) -> pl.DataFrame:
        """`cells` are those of the column from position `start` on."""
        if field.kind == "stored":
            return cells.to_frame("value")
        if field.kind == "category":
            return self._categories[field.column].read(column, cells).to_frame("value")
        if field.kind == "key" and all(
            one.dtype.is_integer() and one.dtype not in (pl.UInt64, pl.Int128, pl.UInt128)
            for one in self._in_each_file(field.column)
        ):
            return cells.cast(pl.Int64).to_frame("value")
        stack = column.source
        if not (len(cells) and isinstance(stack, Stack) and stack.differs_by_file(field)):
            return with_faults(column.read(field, cells), cells)
        pieces = []
        for file, own in stack.by_file(cells, start):
            if (key := (field.column, file)) not in self._in_stacks:
                self._in_stacks[key] = self._parser(*key)
            pieces.append(with_faults(self._in_stacks[key].read(field, own), own))
        return pl.concat(pieces, how="diagonal", rechunk=True)

    def _accounted(
        self,
        batch: pl.DataFrame,
        parsed: Mapping[Field, pl.DataFrame],
        required: Mapping[str, Field],
    ) -> pl.DataFrame:
        """Drop the rows that are too late, unreadable or lack a required value, and book each."""
        numbers, is_used = batch["row_number"], pl.Series([True])
        if self._end:
            is_used = (batch.drop_in_place(_END) < self._end[1]).fill_null(True)
        if faulty := {field: rows for field, rows in parsed.items() if "reason" in rows}:
            self._reject(faulty, numbers, is_used)
            for rows in faulty.values():
                is_used &= rows["reason"].is_null()
        for name, field in required.items():
            if batch[name].has_nulls():
                self.account.leave_out(
                    numbers.filter(is_used & batch[name].is_null()), self._named(field)
                )
        for name in required:
            if batch[name].has_nulls():
                is_used &= batch[name].is_not_null()
        if is_used.all():
            return batch
        self.account.leave_out(numbers.filter(~is_used))
        return batch.filter(is_used)

    def _reject(
        self, faulty: Mapping[Field, pl.DataFrame], numbers: pl.Series, is_known: pl.Series
    ) -> None:
        """Book bad rows in their order, up to the one that is too many."""
        fields, faults, advice = list(faulty), [], []
        for order, rows in enumerate(faulty.values()):
            is_bad = rows["reason"].is_not_null()
            found = rows.with_columns(row_number=numbers, order=order).filter(is_bad & is_known)
            faults.append(found.drop("value"))
            advice.append(_advice(found.height, rows["value"].filter(~is_bad).count()))
        for fault in pl.concat(faults).sort("row_number", "order").iter_rows(named=True):
            field = fields[fault["order"]]
            reject = Reject.of(0, self._named(field), fault["cell"], fault["reason"])
            self.account.reject(fault["row_number"], reject, advice[fault["order"]])

    def _named(self, field: Field) -> str:
        return self._in_each_file(field.column)[0].name


def _advice(bad: int, readable: int) -> str:
    """Setting rows aside is no way out where next to none would be left."""
    is_the_rule = bad >= 3 and bad > 4 * readable
    return (
        "The same goes for most values of the column. Is it the right one?" if is_the_rule else ""
    )


def _all_names(sources: Sequence[Source]) -> list[str]:
    names: dict[str, None] = {}
    for source in sources:
        known = set(map(folded, names))
        names |= dict.fromkeys(n for n in source.columns if n and folded(n) not in known)
    return list(names)
