"""A column's distinct values over all files, each under one spelling."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from liftmark.transforms.common import text
from liftmark.transforms.common.errors import InputError, listing
from liftmark.transforms.parsing.column import GLANCE_ROWS, ColumnParser

SPELLINGS_PER_VALUE = 8
"""Room for variants in case and spacing, before a column is known to have too many values."""
FEW = 4
"""Up to this many values, comparing the cells with each is faster than hashing them."""


@dataclass(frozen=True)
class Categories:
    dtype: pl.Enum
    meanings: Mapping[ColumnParser, tuple[pl.Series, pl.Series]]
    """For each file, its distinct cells and the category of each."""

    @property
    def names(self) -> pl.Series:
        return self.dtype.categories

    def without(self, values: Collection[str]) -> "Categories":
        dtype = pl.Enum([name for name in self.names if name not in values])
        meanings = {
            column: (cells, categories.cast(pl.String).cast(dtype, strict=False))
            for column, (cells, categories) in self.meanings.items()
        }
        return Categories(dtype, meanings)

    def read(self, column: ColumnParser, cells: pl.Series) -> pl.Series:
        distinct, categories = self.meanings[column]
        cells = _comparable(cells)
        if not 0 < len(distinct) <= FEW:
            if cells.dtype == pl.String and distinct.equals(categories.cast(pl.String)):
                # As a query, it runs on all threads.
                return cells.to_frame().lazy().cast(self.dtype).collect().to_series()
            return cells.replace_strict(distinct, categories, default=None, return_dtype=self.dtype)
        if len(distinct) == 1:
            return categories.gather((cells != distinct).cast(pl.UInt8))
        read = categories[:1]
        for place in range(1, len(distinct)):
            here = slice(place, place + 1)
            read = categories[here].zip_with(cells.eq_missing(distinct[here]), read)
        return read.set(cells.is_null(), None) if cells.has_nulls() else read


def find_categories(columns: Sequence[ColumnParser], limit: int, option: str) -> Categories:
    most = SPELLINGS_PER_VALUE * (limit + 2)
    found: dict[ColumnParser, tuple[pl.Series, list[str | None]]] = {}
    totals: Counter[str] = Counter()
    for column in columns:
        counts = _count(column, most)
        if len(counts) > most or len(totals) > most:
            raise _too_many(column, counts["cell"].head(most).cast(pl.String), limit, option)
        spellings = _spellings(column, counts["cell"])
        found[column] = counts["cell"], spellings
        for spelling, count in zip(spellings, counts["count"], strict=True):
            if spelling is not None:
                totals[spelling] += count
    canonical = text.canonical_spellings(totals)
    names = sorted(set(canonical.values()))
    if len(names) > limit:
        raise _too_many(columns[0], pl.Series(names), limit, option)
    dtype = pl.Enum(names)
    meanings = {
        column: (cells, pl.Series([one and canonical[one] for one in spellings], dtype=dtype))
        for column, (cells, spellings) in found.items()
    }
    return Categories(dtype, meanings)


def _comparable(cells: pl.Series) -> pl.Series:
    return cells.cast(pl.String) if cells.dtype == pl.Null else cells


def _count(column: ColumnParser, most: int) -> pl.DataFrame:
    """How often each cell occurs. Stops as soon as there are more than `most`."""
    total = None
    for cells in column.cells():
        counts = _count_batch(_comparable(cells).rename("cell"), most).cast({"count": pl.Int64})
        total = counts if total is None else pl.concat([total, counts]).group_by("cell").sum()
        if len(total) > most:
            break
    assert total is not None, "even an empty source gives one batch"
    return total


def _count_batch(cells: pl.Series, most: int) -> pl.DataFrame:
    first = cells.head(GLANCE_ROWS).drop_nulls().unique()
    if len(first) > most:
        return first.value_counts()
    if len(first) <= FEW:
        counts = [(cells == first[place : place + 1]).sum() for place in range(len(first))]
        if sum(counts) == cells.count():
            return pl.DataFrame([first, pl.Series("count", counts)])
    return cells.to_frame().lazy().drop_nulls().group_by("cell").len("count").collect()


def _spellings(column: ColumnParser, cells: pl.Series) -> list[str | None]:
    written: list[str | None] = text.without_midnight(text.spelled(cells)).to_list()
    whole = text.without_zero_decimals(filter(None, written))
    return [one and column.labels.get(whole[one], whole[one]) for one in written]


def _too_many(column: ColumnParser, values: pl.Series, limit: int, option: str) -> InputError:
    return InputError(
        f"Column '{column.name}' has more than {limit:,} different values, such as "
        f"{listing(values.sort().head(3))}. That is too many{f' for {option}' if option else ''}. "
        "Is it the right column?"
    )
