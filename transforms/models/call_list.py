"""Ranking a call list as it streams past, best first, and ending it at the budget."""

from collections.abc import Iterable, Iterator

import polars as pl
from polars import col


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
