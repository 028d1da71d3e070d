"""Running one piece of work over blocks of rows, as shards."""

import io
import pickle
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from liftmark.transforms.common.kernels import Array
from liftmark.transforms.common.shards import FrameStore, Handle, Shards

_BLOCK_STEPS = 4e8
"""A fraction of a second, so that progress moves."""
_LEAST_STEPS = 1.2e7
_BLOCKS_PER_WORKER = 8
_BLOCK_ROWS = 1 << 20
_ROW_BYTES = 400
"""What a row of a result may take, from the kernel to the parquet writer."""
_SMALL_ARRAY = 1 << 10

Work = Callable[[Array], list[pl.DataFrame]]
"""From row numbers to frames. It may hold large arrays and series, however deep inside."""


def over_blocks(
    work: Work, rows: Array, steps: Array, yields: int, shards: Shards, title: str
) -> Iterator[list[pl.DataFrame]]:
    """The frames of all blocks, in order. A row takes about `steps` and `yields` so many rows."""
    shard = _Shard.of((work, rows), shards.store)
    try:
        for handles in shards.map(shard, _blocks(steps, yields, shards), title):
            frames = [one.load() for one in handles]
            shards.store.release(handles)
            yield frames
    finally:
        shards.store.release(shard.shared)


def _blocks(steps: Array, yields: int, shards: Shards) -> list[slice]:
    spent = np.cumsum(steps, dtype=np.float64)
    total = spent[-1] if len(spent) else 0
    size = np.clip(total / (_BLOCKS_PER_WORKER * shards.workers), _LEAST_STEPS, _BLOCK_STEPS)
    most_rows = min(_BLOCK_ROWS, shards.memory // (4 * shards.workers * _ROW_BYTES))
    by_work = np.searchsorted(spent, np.arange(size, total, size))
    by_memory = np.arange(0, len(steps), max(1, most_rows // max(yields, 1)))
    cuts = sorted({*by_work.tolist(), *by_memory.tolist(), len(steps)})
    return [slice(first, last) for first, last in pairwise(cuts)] or [slice(0, 0)]


@dataclass(frozen=True)
class _Shard:
    """The work with its arrays taken out and put in the store, so that it is small to send."""

    skeleton: bytes
    shared: list[Handle]
    store: FrameStore

    @classmethod
    def of(cls, content: tuple[Work, Array], store: FrameStore) -> "_Shard":
        columns: dict[int, pl.Series] = {}

        class Packer(pickle.Pickler):
            def persistent_id(self, part: Any) -> tuple[int, bool] | None:
                is_array = isinstance(part, np.ndarray) and part.ndim == 1
                if not isinstance(part, pl.Series) and not (is_array and len(part) > _SMALL_ARRAY):
                    return None
                columns.setdefault(id(part), pl.Series("column", part))
                return list(columns).index(id(part)), is_array

        Packer(skeleton := io.BytesIO()).dump(content)
        return cls(
            skeleton.getvalue(), [store.share(c.to_frame()) for c in columns.values()], store
        )

    def __call__(self, block: slice) -> list[Handle]:
        shared = self.shared

        class Unpacker(pickle.Unpickler):
            def persistent_load(self, key: tuple[int, bool]) -> pl.Series | Array:
                column = shared[key[0]].load().to_series()
                return column.to_numpy() if key[1] else column

        work, rows = Unpacker(io.BytesIO(self.skeleton)).load()
        return self.store.put_all(work(rows[block]))
