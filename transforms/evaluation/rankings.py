"""`rankings`: every scored row with its rank."""

from collections.abc import Iterator
from operator import methodcaller

import numpy as np
import polars as pl

from liftmark.transforms.common.kernels import Array, kernel
from liftmark.transforms.common.shards import Shards
from liftmark.transforms.evaluation.rows import Block, Scored
from liftmark.transforms.evaluation.sweep import Sweep

PIECE_ROWS = 1 << 18


def rankings(shards: Shards, scored: Scored, model: int, swept: Sweep) -> Iterator[pl.DataFrame]:
    """One model's rankings in source order, in pieces that are small enough to stream."""
    name = pl.lit(scored.models[model], pl.Enum(sorted(scored.models)))
    work = methodcaller("load", "rank", "tied")
    ranked = shards.map(work, swept.places, f"Ranking {scored.models[model]}")
    for block, (rank, tied) in zip(scored.blocks, ranked, strict=True):
        ranks = pl.DataFrame({"rank": rank, "tied": tied})
        for rows in _joined(block, model, ranks).iter_slices(PIECE_ROWS):
            yield _ranked(rows, swept.summary["row_count"]).with_columns(model=name)


def _joined(block: Block, model: int, ranks: pl.DataFrame) -> pl.DataFrame:
    scores = block.scores[model].load().to_series().alias("score")
    rows = pl.DataFrame([*block.identity.load(), *block.outcome.load(), scores, *ranks])
    absent = {name: None for name in ("id", "weight") if name not in rows}
    return rows.drop_nulls("score").with_columns(**absent)


def _ranked(rows: pl.DataFrame, partition_sizes: pl.Series) -> pl.DataFrame:
    rank, tied, groups = (rows[n].to_physical().to_numpy() for n in ("rank", "tied", "partition"))
    midrank, percentile, decile = _standings(rank, tied, groups, partition_sizes.to_numpy())
    return rows.with_columns(midrank=midrank, percentile=percentile, decile=decile)


@kernel
def _standings(rank: Array, tied: Array, groups: Array, sizes: Array) -> tuple[Array, Array, Array]:
    midrank = np.empty(len(rank))
    percentile, decile = np.empty(len(rank), np.int64), np.empty(len(rank), np.int64)
    for row in range(len(rank)):
        size, higher = np.float64(sizes[groups[row]]), np.float64(rank[row]) - 1
        midrank[row] = size - higher - (np.float64(tied[row]) - 1) / 2
        # Exact below 2⁵³ / 100 rows, and several times as fast as integer division.
        percentile[row] = np.int64(higher * 100 / size) + 1
        decile[row] = np.int64(higher * 10 / size) + 1
    return midrank, percentile, decile
