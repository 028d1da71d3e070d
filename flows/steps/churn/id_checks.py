"""Customers who count more than once in a review."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from liftmark.flows.runtime.run import Run
from liftmark.transforms.common.errors import counted, listing
from liftmark.transforms.common.findings import Finding
from liftmark.transforms.common.partitions import USUAL_NAMES
from liftmark.transforms.evaluation.id_hashes import may_repeat_ids
from liftmark.transforms.evaluation.roles import Roles
from liftmark.transforms.evaluation.rows import Block, Scored

EXAMPLES = 3


def id_findings(run: Run[Any], scored: Scored, roles: Roles) -> Iterator[Finding]:
    may_overlap = not run.settings.horizon and len(set(roles.of.values()) - {None}) > 1
    key = ["id", "time"] if scored.is_panel and not may_overlap else ["id"]
    if not (scored.has_ids and may_repeat_ids(run.shards, scored, key)):
        return
    role_of = pl.Series("role", map(roles.of.get, scored.partitions), pl.String)

    def ids_in(block: Block) -> pl.DataFrame:
        partitions = block.outcome.load()["partition"].to_physical()
        rows = block.identity.load().select(
            pl.col.id.cast(pl.String), time="time" if scored.is_panel else 0
        )
        return rows.hstack([partitions, role_of.gather(partitions)])

    run.warehouse.database.add("reviewed_ids", map(ids_in, scored.blocks))
    ids = run.warehouse.database.read("repeated_ids", examples=EXAMPLES).row(0, named=True)
    if ids["shared"] and may_overlap:
        sides = " and ".join(role for role in USUAL_NAMES if roles.named(role))
        message = (
            f"The {sides} partitions share {counted(ids['shared'], 'id')}, such as "
            f"{listing(ids['shared_examples'])}. A model flatters those it has seen."
        )
        yield Finding("id_overlap", "warning", message)
    if ids["repeated"]:
        where = "at one time" if scored.is_panel else "in a partition"
        narrow = "" if scored.is_panel else ", so intervals may be too narrow"
        message = (
            f"There is more than one row {where} for {counted(ids['repeated'], 'id')}, such "
            f"as {listing(ids['repeated_examples'])}. Each row counts{narrow}."
        )
        yield Finding("duplicate_ids", "warning", message)
