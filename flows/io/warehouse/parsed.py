"""A column's values once they are parsed, kept for the passes that follow."""

from bisect import bisect_right
from collections.abc import Mapping

import polars as pl

from liftmark.transforms.common.shards import FrameStore, Handle
from liftmark.transforms.parsing.column import Read

PIECE_ROWS = 1 << 17
"""A later pass may take smaller batches, and a piece is loaded whole."""


def with_faults(read: Read, cells: pl.Series) -> pl.DataFrame:
    """`value`, and if some cell is unreadable, that `cell` as written and the `reason`."""
    values = read.values.to_frame("value")
    reasons = [pl.when(rows).then(pl.lit(reason)) for rows, reason in read.faults if rows.any()]
    if not reasons:
        return values
    reason = pl.coalesce(reasons)
    written = pl.when(reason.is_not_null()).then(cells.cast(pl.String))
    return values.with_columns(reason=reason, cell=written)


class ParsedColumn:
    """A column's first rows, as `with_faults` gives them. Positions count from 0."""

    def __init__(self) -> None:
        self._pieces: list[Handle] = []
        self._bounds = [0]

    @property
    def length(self) -> int:
        return self._bounds[-1]

    def is_whole(self, row_count: int) -> bool:
        return bool(self._pieces) and self.length == row_count

    def append(self, piece: Handle, rows: int) -> None:
        self._pieces.append(piece)
        self._bounds.append(self.length + rows)

    def slice(self, start: int, rows: int) -> pl.DataFrame:
        first, last = (self._piece_at(place) for place in (start, start + max(0, rows - 1)))
        pieces = pl.concat((one.load() for one in self._pieces[first : last + 1]), how="diagonal")
        return pieces.slice(start - self._bounds[first], rows).rechunk()

    def _piece_at(self, position: int) -> int:
        return min(bisect_right(self._bounds, position), len(self._pieces)) - 1


def keep_all(fresh: Mapping[ParsedColumn, pl.DataFrame], store: FrameStore) -> None:
    """Add the next rows to each column. What goes to disk together shares a file."""
    pieces = [
        (column, rows.slice(start, PIECE_ROWS))
        for column, rows in fresh.items()
        for start in range(0, rows.height or 1, PIECE_ROWS)
    ]
    handles = store.put_all([rows for _, rows in pieces])
    for (column, rows), handle in zip(pieces, handles, strict=True):
        column.append(handle, rows.height)
