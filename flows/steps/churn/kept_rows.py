"""Scored rows that several reviews look at, each in its own way."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import reduce
from typing import Self

import polars as pl

from liftmark.transforms.common.shards import FrameStore, Handle

Change = Callable[[pl.DataFrame], pl.DataFrame]


@dataclass(frozen=True)
class KeptRows:
    pieces: tuple[Handle, ...]
    changes: tuple[Change, ...] = ()

    @classmethod
    def of(cls, store: FrameStore, batches: Iterable[pl.DataFrame]) -> Self:
        return cls(tuple(map(store.put, batches)))

    def then(self, change: Change) -> Self:
        return replace(self, changes=(*self.changes, change))

    def where(self, condition: pl.Expr) -> Self:
        return self.then(lambda rows: rows.filter(condition))

    def adding(self, **columns: pl.Expr) -> Self:
        return self.then(lambda rows: rows.with_columns(**columns))

    def __iter__(self) -> Iterator[pl.DataFrame]:
        for piece in self.pieces:
            yield reduce(lambda rows, change: change(rows), self.changes, piece.load())
