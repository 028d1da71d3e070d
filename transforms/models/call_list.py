"""Ranking a call list as it streams past, best first, and ending it at the budget."""

from collections.abc import Iterable, Iterator
from datetime import date

import polars as pl
from polars import col

from liftmark.transforms.common.hashing import draws, text_hashes
from liftmark.transforms.common.kernels import Array


def ranked(pieces: Iterable[pl.DataFrame], most_contacts: int) -> Iterator[pl.DataFrame]:
    """Add `rank` and `is_over_budget`, and keep `above_threshold` only within the budget."""
    listed, last_score, last_rank = 0, None, 0
    for rows in filter(len, pieces):
        places = pl.int_range(listed + 1, listed + rows.height + 1)
        starts_a_tie = col.score.ne_missing(col.score.shift(fill_value=last_score))
        rows = rows.with_columns(
            col.above_threshold & (places <= most_contacts),
            is_over_budget=col.above_threshold & (places > most_contacts),
            rank=pl.when(starts_a_tie).then(places).forward_fill().fill_null(last_rank),
        )
        listed += rows.height
        last_score, last_rank = rows.select("score", "rank").row(-1)
        yield rows


def held_back(ids: pl.Series, share: float, seed: int, day: date) -> Array:
    """Who is in the control group. Holding the same people back each time would set them apart."""
    return draws(text_hashes(ids), seed, f"control {day}") < share
