"""The tables that `similar` and `recommend` both write."""

from collections.abc import Iterator

import polars as pl

from liftmark.config.similar import NeighborSettings
from liftmark.flows.runtime.run import step
from liftmark.flows.steps.recommend.item_names import ItemRun
from liftmark.transforms.common.errors import counted
from liftmark.transforms.common.findings import Finding
from liftmark.transforms.common.shards import Shards
from liftmark.transforms.recommend.interactions import Interactions
from liftmark.transforms.recommend.parameters import Side
from liftmark.transforms.recommend.similarity import (
    dominance,
    similarity_product,
    similarity_table,
)
from liftmark.transforms.tables import recommend as tables
from liftmark.transforms.tables.declaration import Table

SIMILARITY = {"items": tables.ITEM_SIMILARITY, "users": tables.USER_SIMILARITY}


@step("Describe the interactions")
def describe_interactions(run: ItemRun, data: Interactions, names: pl.Series | None) -> None:
    run.write(tables.INTERACTION_SUMMARY, data.summary())
    table = tables.ITEMS if names is None else tables.ITEMS.with_columns(tables.ITEM_NAME)
    run.write(table, data.item_table(names))


def write_similarity(
    run: ItemRun, table: Table, of: Side, data: Interactions, names: pl.Series | None
) -> None:
    names = names if of == "items" else None
    if names is not None:
        table = table.with_columns(tables.ITEM_NAME | tables.NEIGHBOR_NAME)

    def pieces() -> Iterator[pl.DataFrame]:
        is_empty = True
        for piece in similarities(data, of, run.settings, names, run.shards):
            is_empty &= piece.is_empty()
            yield piece
        if is_empty:
            support = run.settings.table_parameters.min_support
            shared = counted(support, "user" if of == "items" else "item")
            message = f"{table.name} is empty: no two {of} share {shared} and are similar."
            hint = " Try a lower --min-support." if support > 1 else ""
            run.findings.append(Finding("no_neighbors", "warning", message + hint))

    run.findings.extend(dominance(data, of))
    run.do(f"Find similar {of}", lambda: run.write(table, pieces()))


def similarities(
    data: Interactions,
    of: Side,
    settings: NeighborSettings,
    names: pl.Series | None,
    shards: Shards,
) -> Iterator[pl.DataFrame]:
    weights, parameters = settings.weights_for_similarity, settings.table_parameters
    product = similarity_product(data, of, weights, parameters)
    return similarity_table(product, of, getattr(data, of), names, shards)
