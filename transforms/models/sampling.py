"""A seeded sample of whole customers from a stream of rows."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from liftmark.transforms.common.hashing import draws


def sample_customers(
    batches: Iterable[pl.DataFrame], most_rows: int, seed: int
) -> tuple[pl.DataFrame, int]:
    """The customers with the lowest draws, whatever their order, and how many rows there were."""
    kept: list[pl.DataFrame] = []
    limit, total = 1.0, 0

    def thin() -> None:
        nonlocal limit
        if sum(map(len, kept)) > most_rows:
            drawn = np.concatenate([rows["draw"].to_numpy() for rows in kept])
            limit = float(np.partition(drawn, most_rows)[most_rows])
            for place, rows in enumerate(kept):
                kept[place] = rows.filter(pl.col.draw < limit)

    for batch in batches:
        total += batch.height
        drawn = draws(batch["customer"].to_numpy(), seed, "sample")
        kept.append(batch.with_columns(draw=drawn).filter(drawn < limit))
        if sum(map(len, kept)) > 1.5 * most_rows:
            thin()
    thin()
    return pl.concat(kept) if kept else pl.DataFrame(), total
