"""Whether any id occurs twice, in bounded memory. Usually none does, which hashes settle fast."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import polars as pl

from liftmark.transforms.common.shards import FrameStore, Handle, Shards
from liftmark.transforms.evaluation.radix import sort_keys
from liftmark.transforms.evaluation.rows import Block, Scored


def may_repeat_ids(shards: Shards, scored: Scored, columns: Sequence[str]) -> bool:
    """Deal the hashes into as many parts as there are blocks, equal ones into the same part."""
    work = partial(_deal, columns=columns, parts=len(scored.blocks), store=shards.store)
    parts = list(zip(*shards.map(work, scored.blocks, "Sorting the ids"), strict=True))
    repeats = list(shards.map(_repeats_a_hash, parts, "Checking the ids"))
    shards.store.release(piece for pieces in parts for piece in pieces)
    return any(repeats)


def _deal(block: Block, *, columns: Sequence[str], parts: int, store: FrameStore) -> list[Handle]:
    keys = block.identity.load().select(columns).drop_nulls()
    hashes = sort_keys(keys.hash_rows().to_numpy(writable=True))
    edges = np.array([(part << 64) // parts for part in range(1, parts)], np.uint64)
    pieces = np.split(hashes, np.searchsorted(hashes, edges))
    return store.put_all([pl.DataFrame({"hash": piece}) for piece in pieces])


def _repeats_a_hash(pieces: Sequence[Handle]) -> bool:
    hashes = sort_keys(np.concatenate([piece.load()["hash"].to_numpy() for piece in pieces]))
    return bool((hashes[1:] == hashes[:-1]).any())
