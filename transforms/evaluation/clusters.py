"""The covariance of AUCs when a customer has several rows, which are not independent.

Each row's pull on the AUC is added up by customer first: Obuchowski (1997), "Nonparametric
analysis of clustered ROC curve data", Biometrics 53, 567-578.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
import polars as pl
from polars import col

from liftmark.transforms.common.dealing import dealt
from liftmark.transforms.common.ids import IdEncoder
from liftmark.transforms.common.kernels import Array, kernel
from liftmark.transforms.common.shards import FrameStore, Handle, Shards
from liftmark.transforms.evaluation.metrics import AUC
from liftmark.transforms.evaluation.places import Places
from liftmark.transforms.evaluation.rows import Block, Scored, View
from liftmark.transforms.evaluation.sweep import Sweep


def clustered_covariance(shards: Shards, scored: Scored, sweeps: Sequence[Sweep]) -> Array:
    """By group and pair of models. NaN for a group in which no customer has two rows."""
    totals = [one.summary.select("negatives", "positives", auc=AUC).to_numpy() for one in sweeps]
    blocks = [(b, [one.places[n] for one in sweeps]) for n, b in enumerate(scored.blocks)]
    pulls = partial(_pulls, totals=totals, count=len(blocks), store=shards.store)
    parts = list(zip(*shards.map(pulls, blocks, "Grouping by customer"), strict=True))
    sums = list(shards.map(partial(_products, size=len(totals[0])), parts, "Adding up customers"))
    shards.store.release(piece for pieces in parts for piece in pieces)
    products, customers, rows = (np.sum(one, axis=0) for one in zip(*sums, strict=True))
    scale = np.where(
        (customers > 1) & (customers < rows), customers / np.maximum(customers - 1, 1), np.nan
    )
    return np.asarray(products * scale[:, None, None])


def _pulls(
    shard: tuple[Block, Sequence[Places]], *, totals: Sequence[Array], count: int, store: FrameStore
) -> list[Handle]:
    block, places = shard
    rows, weights = View(0).rows(block)
    own = pl.when(col.id.is_null()).then(col.row_number.hash(1)).otherwise(col.id.hash())
    keys = block.identity.load().select(own).to_series().to_numpy() + rows.groups
    pulls = [
        _pull(one.load("placement")[0], rows.is_positive, rows.groups, weights, total)
        for one, total in zip(places, totals, strict=True)
    ]
    frame = pl.DataFrame({"key": keys.view(np.int64), "group": rows.groups}).hstack(
        [pl.Series(f"pull_{model}", pull) for model, pull in enumerate(pulls)]
    )
    return store.put_all(dealt(frame, (keys >> np.uint64(40)).astype(np.uint32) % count, count))


@kernel
def _pull(
    placements: Array, is_positive: Array, groups: Array, weights: Array | None, totals: Array
) -> Array:
    pulls = np.zeros(len(groups))
    for row, group in enumerate(groups):
        pull = (placements[row] - totals[group, 2]) / totals[group, np.uint8(is_positive[row])]
        if np.isfinite(pull):
            pulls[row] = pull if weights is None else pull * weights[row]
    return pulls


def _products(pieces: Sequence[Handle], *, size: int) -> tuple[Array, Array, Array]:
    rows = pl.concat((piece.load() for piece in pieces), rechunk=True)
    customer, groups = IdEncoder(remembers=False).encode(rows["key"]), rows["group"].to_numpy()
    pulls = [np.bincount(customer, one.to_numpy()) for one in rows.drop("key", "group")]
    group_of = np.empty(len(pulls[0]), np.intp)
    group_of[customer] = groups
    products = [[np.bincount(group_of, a * b, size) for a in pulls] for b in pulls]
    customers, row_counts = (np.bincount(one, minlength=size) for one in (group_of, groups))
    return np.array(products).T, customers, row_counts
