"""What other tables say of items: their names, and which may be published."""

from collections.abc import Iterable
from dataclasses import dataclass

import polars as pl

from liftmark.transforms.common.kernels import Array
from liftmark.transforms.common.text import WHOLE_DECIMAL, folded_cells


@dataclass(frozen=True)
class ItemFilter:
    allowed: pl.Series | None
    """None allows all."""
    denied: pl.Series

    def __call__(self, items: pl.Series) -> Array:
        passes = ~is_listed(items, self.denied)
        if self.allowed is not None:
            passes &= is_listed(items, self.allowed)
        return passes.to_numpy()


def item_names(batches: Iterable[pl.DataFrame], items: pl.Series) -> pl.Series:
    """The `name` of each `item`, in their order. Of several, the most frequent one."""
    counts = pl.DataFrame(schema={"item": pl.String, "name": pl.String, "count": pl.Int64})
    for batch in batches:
        rows = batch.select(_plain(batch["item"]), "name", count=pl.lit(1, pl.Int64)).drop_nulls()
        counts = pl.concat([counts, rows]).group_by("item", "name").sum()
    usual = counts.sort("count", "name", descending=[True, False]).unique("item", keep="first")
    keys = _plain(items).to_frame("item")
    return keys.join(usual, "item", how="left", maintain_order="left")["name"]


def is_listed(ids: pl.Series, listed: pl.Series) -> pl.Series:
    """Whether 17850.0 is read as 17850 depends on the rest of its column, so here they are one."""
    return _plain(ids).is_in(_plain(listed).implode())


def look_alikes(ids: pl.Series, known: pl.Series) -> pl.DataFrame:
    """Each `id` with each known `item` that differs only as typing and spreadsheets change ids."""
    if ids.is_empty():
        known = known.clear()
    listed = pl.DataFrame({"id": ids, "key": _loose(ids)})
    return listed.join(pl.DataFrame({"item": known, "key": _loose(known)}), "key").sort(
        "id", "item"
    )


def _plain(ids: pl.Series) -> pl.Series:
    return ids.str.strip_chars().str.replace(WHOLE_DECIMAL, "${1}")


def _loose(ids: pl.Series) -> pl.Series:
    """Without case, quotes, the marks of a number format, or leading zeros."""
    keys = _plain(folded_cells(ids).str.strip_chars("='\""))
    is_grouped = keys.str.contains(r"^[0-9]{1,3}([,. '][0-9]{3})+$")
    keys = keys.str.replace_all("[^0-9]", "").zip_with(is_grouped, keys)
    powers = keys.str.extract(r"^([0-9](\.[0-9]+)?e\+[0-9]+)$").cast(pl.Float64)
    keys = powers.cast(pl.Int64, strict=False).cast(pl.String).fill_null(keys)
    return keys.str.replace(r"^0+([0-9]+)$", "${1}")
