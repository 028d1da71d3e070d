"""Many small files of one layout, read as one source, so that no cost is paid for each file."""

from bisect import bisect_right
from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate

import polars as pl

from liftmark.transforms.common import text
from liftmark.transforms.parsing import numbers
from liftmark.transforms.parsing.conventions import DATE_ORDER, DECIMAL_MARK, Convention
from liftmark.transforms.parsing.fields import Field
from liftmark.transforms.parsing.readings import Choice
from liftmark.transforms.parsing.source import Source


def layout_of(source: Source) -> Hashable:
    """What the files of a stack share."""
    stored = tuple(source.schema.items())
    labels = source if any(source.value_labels.values()) else None
    return tuple(source.columns), stored, source.delimiter, source.is_text, labels


class Stack(Source):
    def __init__(self, files: Sequence[Source], rows: pl.LazyFrame | pl.DataFrame) -> None:
        first = files[0]
        self._files = files
        self._starts = list(accumulate((file.row_count for file in files), initial=0))
        self._differs: dict[Field, bool] = {}
        name = f"{first.name} (and {len(files) - 1:,} more files)"
        super().__init__(name, first.columns, rows, self._starts[-1], first.read_as)
        self.delimiter, self.is_text = first.delimiter, first.is_text

    @property
    def files(self) -> Sequence[Source]:
        return self._files

    def place(self, line: int, column: str | None = None) -> str:
        index = bisect_right(self._starts, line - 1) - 1
        file = self._files[index]
        return file.place(file.lines([line - 1 - self._starts[index]])[0], column)

    def by_file(self, cells: pl.Series, start: int) -> Iterator[tuple[Source, pl.Series]]:
        """Cut the cells from position `start` on where one file ends and the next begins."""
        for file, first in zip(self._files, self._starts, strict=False):
            low, high = max(0, first - start), min(len(cells), first + file.row_count - start)
            if low < high:
                yield file, cells[low:high]

    def differs_by_file(self, field: Field) -> bool:
        """Whether the files may spell the field in different ways, so that each is read alone."""
        if field not in self._differs:
            self._differs[field] = field.kind != "text" and not self._is_uniform(field)
        return self._differs[field]

    def _is_uniform(self, field: Field) -> bool:
        position = self.position(field.column)
        dtype = self.dtypes[position]
        if dtype.is_temporal() or (dtype.is_numeric() and field.kind in ("number", "weight")):
            return True
        cells = pl.concat(text.spelled(one).unique() for one in self.values(position)).drop_nulls()
        written = cells.filter(~text.is_missing_word(cells))
        if field.kind in ("id", "key"):
            is_whole = written.str.contains(text.WHOLE_NUMBER)
            has_no_blank_word = len(written) == len(cells)
            return _alike(written.str.contains(text.WHOLE_DECIMAL)) and (
                has_no_blank_word or _alike(is_whole)
            )
        if field.kind == "time":
            counts = written.cast(pl.Float64, strict=False)
            digits = counts.abs().log10().floor()
            return _alike(digits) and _agree(DATE_ORDER, DATE_ORDER.evidence(written), field)
        return _alike(written.str.ends_with("%")) and (
            not DECIMAL_MARK.read(written).ambiguous.any()
            or _agree(DECIMAL_MARK, self._marks | DECIMAL_MARK.evidence(written), field)
        )

    @cached_property
    def _marks(self) -> set[Choice]:
        """The decimal marks that the columns of numbers need, in any of the files."""
        places = (place for place, dtype in enumerate(self.dtypes) if dtype == pl.String)
        columns = (map(text.spelled, self.values(place)) for place in places)
        return set().union(*map(numbers.marks_needed, columns))


def _alike(values: pl.Series) -> bool:
    return values.n_unique() <= 1


def _agree(convention: Convention, evidence: set[Choice], field: Field) -> bool:
    shown = {convention.choices[choice] for choice in evidence} | {field.convention}
    return len(shown & set(convention.choices)) <= 1
