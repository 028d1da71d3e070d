"""The covariance of AUCs when a customer has several rows, which are not independent.

Each row's pull on the AUC is added up by customer first: Obuchowski (1997), "Nonparametric
analysis of clustered ROC curve data", Biometrics 53, 567-578.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
import polars as pl
from polars import col

from liftmark.transforms.common.kernels import Array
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
    key = block.identity.load().select(
        pl.coalesce(pl.when(col.id.is_not_null()).then(col.id.hash()), col.row_number.hash(1))
    )
    columns = {"customer": key.to_series().to_numpy(), "group": rows.groups}
    for model, (its_places, its_totals) in enumerate(zip(places, totals, strict=True)):
        size = its_totals[rows.groups, rows.is_positive.view(np.uint8)]
        with np.errstate(divide="ignore", invalid="ignore"):
            pull = (its_places.load("placement")[0] - its_totals[rows.groups, 2]) / size
        columns[f"pull_{model}"] = np.nan_to_num(
            pull if weights is None else pull * weights, posinf=0, neginf=0
        )
    frame = pl.DataFrame(columns)
    parts = frame.with_columns(part=col.customer % count).partition_by(
        "part", as_dict=True, include_key=False
    )
    return store.put_all([parts.get((part,), frame.clear()) for part in range(count)])


def _products(pieces: Sequence[Handle], *, size: int) -> tuple[Array, Array, Array]:
    rows = pl.concat((piece.load() for piece in pieces), rechunk=True)
    groups = rows["group"].to_numpy()
    keys = rows["customer"].to_numpy() + groups
    _, firsts, customer = np.unique(keys, return_index=True, return_inverse=True)
    pulls = [np.bincount(customer, one.to_numpy()) for one in rows.drop("customer", "group")]
    products = [[np.bincount(groups[firsts], a * b, size) for a in pulls] for b in pulls]
    counts = (np.bincount(one, minlength=size) for one in (groups[firsts], groups))
    return np.array(products).T, next(counts), next(counts)
