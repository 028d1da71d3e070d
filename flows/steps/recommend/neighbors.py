"""The tables that `similar` and `recommend` both write."""

from collections.abc import Iterator

import polars as pl

from liftmark.flows.runtime.run import step
from liftmark.flows.steps.recommend.interactions import ItemRun
from liftmark.transforms.common.errors import counted
from liftmark.transforms.common.findings import Finding
from liftmark.transforms.common.kernels import Array
from liftmark.transforms.recommend.interactions import Interactions
from liftmark.transforms.recommend.parameters import Side
from liftmark.transforms.recommend.similarity import dominance, similarity_table
from liftmark.transforms.tables import recommend as tables
from liftmark.transforms.tables.declaration import Table

SIMILARITY = {"items": tables.ITEM_SIMILARITY, "users": tables.USER_SIMILARITY}


@step("Describe the interactions")
def describe_interactions(
    run: ItemRun, data: Interactions, names: pl.Series | None, allowed: Array | None = None
) -> pl.DataFrame:
    run.write(tables.INTERACTION_SUMMARY, summary := data.summary(allowed))
    table = tables.ITEMS if names is None else tables.ITEMS.with_columns(tables.ITEM_NAME)
    run.write(table, data.item_table(names, allowed))
    return summary


def write_similarity(
    run: ItemRun,
    table: Table,
    of: Side,
    data: Interactions,
    names: pl.Series | None,
    allowed: Array | None = None,
) -> None:
    weights, parameters = run.settings.weights_for_similarity, run.settings.table_parameters
    if of == "users":
        names = allowed = None
    if names is not None:
        table = table.with_columns(tables.ITEM_NAME | tables.NEIGHBOR_NAME)

    def pieces() -> Iterator[pl.DataFrame]:
        is_empty = True
        for piece in similarity_table(data, of, weights, parameters, run.shards, names, allowed):
            is_empty &= piece.is_empty()
            yield piece
        if is_empty:
            support = parameters.min_support
            shared = counted(support, "user" if of == "items" else "item")
            message = f"{table.name} is empty: no two {of} share {shared} and are similar."
            hint = " Try a lower --min-support." if support > 1 else ""
            run.findings.append(Finding("no_neighbors", "warning", message + hint))

    run.findings.extend(dominance(data, of))
    run.do(f"Find similar {of}", lambda: run.write(table, pieces()))
