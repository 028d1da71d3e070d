"""Finding ids that occur twice, exactly and in bounded memory."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl
from polars import col

from liftmark.transforms.common.errors import counted, listing
from liftmark.transforms.common.findings import Finding
from liftmark.transforms.common.shards import FrameStore, Handle, Shards
from liftmark.transforms.evaluation.radix import sort_keys
from liftmark.transforms.evaluation.roles import USUAL_NAMES, Roles
from liftmark.transforms.evaluation.rows import Block, Scored

EXAMPLES = 3


@dataclass(frozen=True)
class _Ids:
    count: int
    examples: list[str]


def id_findings(shards: Shards, scored: Scored, roles: Roles) -> Iterator[Finding]:
    """Hashes are much cheaper than text, and settle the usual case in which no id repeats."""
    if not scored.has_ids:
        return
    hashes = _spread(shards, scored, with_text=False)
    any_repeats = any(list(shards.map(_repeats_a_hash, hashes, "Checking the ids")))
    shards.store.release(piece for pieces in hashes for piece in pieces)
    if not any_repeats:
        return
    texts = _spread(shards, scored, with_text=True)
    found = shards.map(partial(_repeated, roles=roles), texts, "Counting repeated ids")
    repeated, on_both_sides = map(_together, zip(*found, strict=True))
    shards.store.release(piece for pieces in texts for piece in pieces)
    if on_both_sides.count:
        sides = [role for role in USUAL_NAMES if roles.named(role)]
        yield Finding(
            "id_overlap",
            "warning",
            f"The {' and '.join(sides)} partitions share {counted(on_both_sides.count, 'id')}, "
            f"such as {listing(on_both_sides.examples)}. A model flatters those it has seen.",
        )
    if repeated.count:
        yield Finding(
            "duplicate_ids",
            "warning",
            f"There is more than one row in a partition for {counted(repeated.count, 'id')}, such "
            f"as {listing(repeated.examples)}. Each row counts, so intervals may be too narrow.",
        )


def _spread(shards: Shards, scored: Scored, *, with_text: bool) -> list[tuple[Handle, ...]]:
    """Deal the ids into as many parts as there are blocks, equal ids into the same part."""
    work = partial(_deal, parts=len(scored.blocks), with_text=with_text, store=shards.store)
    return list(zip(*shards.map(work, scored.blocks, "Sorting the ids"), strict=True))


def _deal(block: Block, *, parts: int, with_text: bool, store: FrameStore) -> list[Handle]:
    ids = block.identity.load()["id"]
    if with_text:
        rows = pl.DataFrame([ids, block.outcome.load()["partition"]]).drop_nulls()
        rows = rows.with_columns(hash=col.id.hash()).sort("hash")
    else:
        rows = pl.DataFrame({"hash": sort_keys(ids.drop_nulls().hash().to_numpy(writable=True))})
    edges = np.array([(part << 64) // parts for part in range(parts)], np.uint64)
    starts = np.searchsorted(rows["hash"].to_numpy(), edges).tolist()
    stops = [*starts[1:], rows.height]
    return store.put_all([rows[start:stop] for start, stop in zip(starts, stops, strict=True)])


def _repeats_a_hash(pieces: Sequence[Handle]) -> bool:
    hashes = sort_keys(np.concatenate([piece.load()["hash"].to_numpy() for piece in pieces]))
    return bool((hashes[1:] == hashes[:-1]).any())


def _repeated(pieces: Sequence[Handle], *, roles: Roles) -> tuple[_Ids, _Ids]:
    # Counted piece by piece, so that one id on every row does not fill the memory.
    rows = (
        pl.concat(piece.load().group_by("id", "partition").len() for piece in pieces)
        .group_by("id", "partition")
        .agg(repeats=col.len.cast(pl.Int64).sum() > 1)
    )
    role = col.partition.cast(pl.String).replace_strict(roles.of, return_dtype=pl.String)
    sides = rows.group_by("id").agg(count=role.drop_nulls().n_unique())
    return _ids(rows.filter("repeats")), _ids(sides.filter(col.count > 1))


def _ids(rows: pl.DataFrame) -> _Ids:
    ids = rows["id"].unique()
    return _Ids(len(ids), ids.bottom_k(EXAMPLES).to_list())


def _together(parts: Sequence[_Ids]) -> _Ids:
    examples = sorted(example for part in parts for example in part.examples)
    return _Ids(sum(part.count for part in parts), examples[:EXAMPLES])
