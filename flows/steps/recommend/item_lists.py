"""The allow and deny lists: which items may be recommended."""

import polars as pl

from liftmark.config.recommend import RecommendSettings
from liftmark.flows.runtime.run import Run
from liftmark.transforms.common.errors import InputError, counted, listing
from liftmark.transforms.common.findings import Finding
from liftmark.transforms.common.kernels import Array
from liftmark.transforms.parsing.fields import Field
from liftmark.transforms.recommend.evaluator import Allows
from liftmark.transforms.recommend.interactions import Interactions, positions


def read_allows(run: Run[RecommendSettings], data: Interactions) -> Allows:
    settings = run.settings
    allowed, denied = (_listed_items(run, role, data) for role in ("allow", "deny"))

    def allows(items: pl.Series) -> Array:
        is_allowed = positions(items, denied) < 0
        if settings.allow or settings.allow_items:
            is_allowed &= positions(items, allowed) >= 0
        return is_allowed

    if not allows(data.items).any():
        raise InputError("The allow and deny lists leave no item to recommend.")
    return allows


def _listed_items(run: Run[RecommendSettings], role: str, data: Interactions) -> pl.Series:
    settings = run.settings
    items = pl.Series(values=getattr(settings, f"{role}_items"), dtype=pl.String)
    if sources := getattr(settings, role):
        dataset = run.warehouse.load(sources, role, allow_empty=role == "deny")
        is_bare = len(dataset.columns) == 1 and not dataset.has(settings.item)
        if is_bare and _spelled_as(data.items, pl.Series(dataset.columns))[0] in data.items:
            raise InputError(
                f"--{role} starts with the item '{dataset.columns[0]}', where a header should be. "
                f"Put the line '{settings.item}' above it."
            )
        column = dataset.columns[0] if is_bare else dataset.find(settings.item, f"--{role}")
        for batch in dataset.batches({"item": Field(column, "id")}, required=["item"]):
            items = items.append(batch["item"])
    items = _spelled_as(data.items, items).unique().sort()
    if len(unknown := items.filter(positions(items, data.items) < 0)):
        message = (
            f"The {role} list has {counted(len(unknown), 'item')} that no interaction has, "
            f"such as {listing(unknown.head(3))}."
        )
        run.findings.append(
            Finding("unknown_items", "warning" if role == "deny" else "info", message)
        )
    return items


def _spelled_as(known: pl.Series, ids: pl.Series) -> pl.Series:
    """Whether 17850.0 is read as 17850 depends on the rest of its column, so try both."""
    bare = ids.str.strip_chars()
    for other in (bare.str.replace(r"^(-?\d+)[.,]0$", "${1}"), bare + ".0", bare, ids):
        bare = other.zip_with(pl.Series(positions(other, known) >= 0), bare)
    return bare
