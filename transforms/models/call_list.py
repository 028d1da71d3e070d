"""Who is called: ranking a list as it streams past, best first, and ending it at the budget."""

from collections.abc import Iterable, Iterator
from datetime import date

import polars as pl
from polars import col

from liftmark.transforms.common.hashing import draws, text_hashes
from liftmark.transforms.common.kernels import Array
from liftmark.transforms.models.features import SavedPart


class Pricing(SavedPart):
    """What a call costs and brings."""

    value: str | None = None
    """The column of what each customer is worth."""
    contact_cost: float | None = None
    success_rate: float | None = None

    def profit(self, chance: pl.Expr) -> pl.Expr:
        return chance * (self.success_rate or 1) * col.value - (self.contact_cost or 0)


def ranked(pieces: Iterable[pl.DataFrame], most_contacts: int) -> Iterator[pl.DataFrame]:
    """Add `rank`, `group` and `is_over_budget`, and keep `above_threshold` only for contacts.

    Rows that are `is_held` back take none of the budget.
    """
    listed, contacts, last_key, last_rank = 0, 0, None, 0
    for rows in filter(len, pieces):
        key = (
            col.expected_profit.fill_null(-float("inf")) if "expected_profit" in rows else col.score
        )
        places = pl.int_range(listed + 1, listed + rows.height + 1)
        is_held = col.is_held if "is_held" in rows else pl.lit(False)
        is_called = (col.above_threshold & ~is_held).cast(pl.Int64)
        fits = contacts + is_called.cum_sum() - is_called < most_contacts
        groups = pl.when(is_held).then(pl.lit("control")).otherwise(pl.lit("contact"))
        starts_a_tie = key.ne_missing(key.shift(fill_value=last_key))
        rows = rows.with_columns(
            col.above_threshold & fits & ~is_held,
            group=pl.when(col.above_threshold & fits).then(groups),
            is_over_budget=col.above_threshold & ~fits,
            rank=pl.when(starts_a_tie).then(places).forward_fill().fill_null(last_rank),
        )
        listed, contacts = listed + rows.height, contacts + int(rows["above_threshold"].sum())
        last_key, last_rank = rows.tail(1).select(key, "rank").row(0)
        yield rows


def held_back(ids: pl.Series, share: float, seed: int, day: date) -> Array:
    """Who is in the control group. Holding the same people back each time would set them apart."""
    return draws(text_hashes(ids), seed, f"control {day}") < share
