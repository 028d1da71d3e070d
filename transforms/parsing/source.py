"""One file, database table or frame, in the form that every format is brought to."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import polars as pl

from liftmark.transforms.common.errors import InputError, counted, listing, suggestion
from liftmark.transforms.common.text import folded
from liftmark.transforms.parsing.layout import looks_like_data

BATCH_ROWS = 1 << 20
BATCH_CELLS = 1 << 24
SHORT_TEXT = 40
LONG_TEXT_BYTES = 16 << 20
"""What a batch may hold beyond the first SHORT_TEXT bytes of each cell."""
SAMPLES, SAMPLE_ROWS = 8, 128
LONGEST_VALUE = 200
PARQUET_FAULTS = (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError)


class Reject(NamedTuple):
    """A row that could not be read."""

    line: int
    column: str | None
    value: str | None
    reason: str

    @classmethod
    def of(cls, line: int, column: str | None, value: str, reason: str) -> Self:
        return cls(line, column, value[:LONGEST_VALUE], reason)


@dataclass(eq=False)
class Source:
    name: str
    """Its path or address, as messages and `sources` show it."""
    columns: Sequence[str]
    """The user's names for the columns of `rows`, by position."""
    rows: pl.LazyFrame | pl.DataFrame
    row_count: int
    read_as: str
    """Its format, and what was found out about its layout."""
    fingerprint: str | None = None
    reused: bool = False
    delimiter: str | None = None
    is_text: bool = False
    """Whether its text columns may stand for numbers or times, as the format lacks the types."""
    rejects: Sequence[Reject] = ()
    """Lines that are not in `rows`, because they are not rows of the table."""
    value_labels: Mapping[int, Mapping[str, str]] = field(default_factory=dict)
    find_lines: Callable[[Sequence[int]], list[int]] | None = None
    """The lines on which the rows at these sorted positions start, if the format has lines."""

    constants: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.schema = self.rows.collect_schema()
        self.dtypes = self.schema.dtypes()
        self.widths: dict[int, float] = {}
        """By position, the bytes of text in a cell, as far as they were measured."""

    @property
    def files(self) -> Sequence["Source"]:
        return [self]

    def with_constants(self, constants: Mapping[str, str]) -> Self:
        """The same rows with more columns of one value each, unless they have these already."""
        added = {name: value for name, value in constants.items() if not self.positions(name)}
        if not added:
            return self
        values = (pl.lit(value).alias(f"\0{name}") for name, value in added.items())
        rows = self.rows.with_columns(values)
        return replace(self, columns=[*self.columns, *added], rows=rows, constants=added)

    def positions(self, column: str) -> list[int]:
        """The columns with exactly this name, else those with it in another case or spacing."""
        exact = [place for place, name in enumerate(self.columns) if name == column]
        if exact:
            return exact
        wanted = folded(column)
        return [place for place, name in enumerate(self.columns) if folded(name) == wanted]

    def position(self, column: str, option: str = "") -> int:
        found = self.positions(column)
        if len(found) == 1:
            return found[0]
        if found:
            raise InputError(
                f"{self.name} has {len(found)} columns named '{column}'. Rename all but one."
            )
        wanted = f"{self.name} has no column '{column}'" + (f" for {option}." if option else ".")
        if self.is_text and looks_like_data(self.columns):
            raise InputError(
                f"{wanted} It seems to have no header: its first row is {listing(self.columns)}. "
                "Name the columns with --columns a,b,c."
            )
        raise InputError(f"{wanted} {suggestion(column, filter(None, self.columns))}")

    def batches(self, positions: Sequence[int], rows: int = BATCH_ROWS) -> Iterator[pl.DataFrame]:
        """These columns, each named after its position, in order and in bounded memory."""
        places = sorted(set(positions))
        chosen = self.rows.select(pl.nth(place).alias(str(place)) for place in places)
        rows = max(1, min(rows, BATCH_CELLS // max(1, len(places))))
        long_text = sum(max(0, width - SHORT_TEXT) for width in self.text_widths(places))
        is_long = rows * long_text > LONG_TEXT_BYTES
        rows = int(LONG_TEXT_BYTES // long_text) + 1 if is_long else rows
        with self._explained():
            # A stream is quicker, but reads far ahead.
            if (
                isinstance(chosen, pl.LazyFrame)
                and places
                and rows < self.row_count
                and not is_long
            ):
                yield from chosen.collect_batches(chunk_size=rows)
                return
            for start in range(0, self.row_count or 1, rows):
                height = min(rows, self.row_count - start)
                batch = chosen.slice(start, height) if places else pl.DataFrame(height=height)
                yield batch.collect() if isinstance(batch, pl.LazyFrame) else batch

    def text_widths(self, positions: Sequence[int]) -> list[float]:
        """The bytes in a cell of each column: the highest mean among samples from all over it."""
        unknown = [
            place
            for place in positions
            if place not in self.widths and self.dtypes[place] in (pl.String, pl.Categorical)
        ]
        if unknown and self.row_count > SAMPLES * SAMPLE_ROWS:
            lengths = pl.nth(unknown).cast(pl.String).str.len_bytes().fill_null(0).mean()
            step = (self.row_count - SAMPLE_ROWS) // (SAMPLES - 1)
            samples = (self.rows.lazy().slice(n * step, SAMPLE_ROWS) for n in range(SAMPLES))
            with self._explained():
                means = pl.concat(sample.select(lengths).collect() for sample in samples)
            self.widths |= zip(unknown, means.max().row(0), strict=True)
        return [self.widths.get(place, 0) for place in positions]

    def values(self, position: int) -> Iterator[pl.Series]:
        rows = BATCH_CELLS if isinstance(self.rows, pl.DataFrame) else BATCH_ROWS
        return (batch.to_series() for batch in self.batches([position], rows))

    def lines(self, rows: Sequence[int]) -> list[int]:
        return self.find_lines(rows) if self.find_lines else [row + 1 for row in rows]

    def place(self, line: int, column: str | None = None) -> str:
        """Where something is, for a message."""
        unit = "line" if self.find_lines else "row"
        return f"{self.name}, {unit} {line}" + (f", column '{column}'" if column else "")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except PARQUET_FAULTS as error:
            raise damaged(self.name, "parquet", error) from None


def damaged(name: str, kind: str, error: BaseException) -> InputError:
    cause = str(error).strip().partition("\n")[0][:300].rstrip(".")
    return InputError(f"{name} cannot be read as {kind}: {cause}.")


def refusal(place: str, reject: Reject, max_bad_rows: int, advice: str = "") -> InputError:
    """The message for the bad row that is one too many. `advice` replaces the usual."""
    subject = f"'{reject.value}'" if reject.column else "the row"
    way_out = advice or (
        f"That is more than the {counted(max_bad_rows, 'bad row')} that --max-bad-rows allows."
        if max_bad_rows
        else "Fix it, or pass --max-bad-rows N to set such rows aside in the rejects table."
    )
    return InputError(f"{place}: {subject} {reject.reason}. {way_out}")
