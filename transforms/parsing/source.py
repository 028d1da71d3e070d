"""One file, database table or frame, in the form that every format is brought to."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import polars as pl

from liftmark.transforms.common.errors import InputError, counted, listing, suggestion
from liftmark.transforms.common.text import folded
from liftmark.transforms.parsing.layout import looks_like_data

BATCH_ROWS = 1 << 20
BATCH_CELLS = 1 << 24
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
        self.dtypes = self.rows.collect_schema().dtypes()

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
        wanted = folded(column)
        return exact or [place for place, name in enumerate(self.columns) if folded(name) == wanted]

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
        wanted = [pl.nth(place).alias(str(place)) for place in sorted(set(positions) or {0})]
        rows = max(1, min(rows, BATCH_CELLS // len(wanted)))
        if isinstance(self.rows, pl.DataFrame):
            chosen = self.rows.select(wanted)
            yield from (chosen.slice(start, rows) for start in range(0, len(chosen) or 1, rows))
            return
        try:
            if self.row_count <= rows:
                yield self.rows.select(wanted).collect()
            else:
                yield from self.rows.select(wanted).collect_batches(chunk_size=rows)
        except PARQUET_FAULTS as error:
            raise damaged(self.name, "parquet", error) from None

    def values(self, position: int) -> Iterator[pl.Series]:
        rows = BATCH_CELLS if isinstance(self.rows, pl.DataFrame) else BATCH_ROWS
        return (batch.to_series() for batch in self.batches([position], rows))

    def lines(self, rows: Sequence[int]) -> list[int]:
        return self.find_lines(rows) if self.find_lines else [row + 1 for row in rows]

    def place(self, line: int, column: str | None = None) -> str:
        """Where something is, for a message."""
        unit = "line" if self.find_lines else "row"
        return f"{self.name}, {unit} {line}" + (f", column '{column}'" if column else "")


def damaged(name: str, kind: str, error: BaseException) -> InputError:
    cause = str(error).strip().partition("\n")[0][:300].rstrip(".")
    return InputError(f"{name} cannot be read as {kind}: {cause}.")


def refusal(place: str, reject: Reject, max_bad_rows: int) -> InputError:
    """The message for the bad row that is one too many."""
    subject = f"'{reject.value}'" if reject.column else "the row"
    way_out = (
        f"That is more than the {counted(max_bad_rows, 'bad row')} that --max-bad-rows allows."
        if max_bad_rows
        else "Fix it, or pass --max-bad-rows N to set such rows aside in the rejects table."
    )
    return InputError(f"{place}: {subject} {reject.reason}. {way_out}")
