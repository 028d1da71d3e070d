"""The allow and deny lists: which items may be published."""

import polars as pl

from liftmark.config.recommend import RecommendSettings
from liftmark.flows.runtime.row_drop import check_drop
from liftmark.flows.runtime.run import Run
from liftmark.transforms.common.errors import InputError, counted, listing
from liftmark.transforms.common.findings import Finding
from liftmark.transforms.common.text import ROUNDED_ID
from liftmark.transforms.parsing.fields import Field
from liftmark.transforms.recommend.items import ItemFilter, is_listed, look_alikes
from liftmark.transforms.tables.recommend import INTERACTION_SUMMARY

ALMOST_NONE = 0.1


def read_item_filter(run: Run[RecommendSettings], items: pl.Series) -> ItemFilter:
    settings = run.settings
    allowed, denied = (_listed_items(run, role, items) for role in ("allow", "deny"))
    allows = ItemFilter(allowed if settings.allow or settings.allow_items else None, denied)
    if not (left := int(allows(items).sum())):
        raise InputError("The allow and deny lists leave no item to recommend.")
    # Once a run has passed, `check_drop` holds the lists to what that one had.
    before, unknown = run.previous(INTERACTION_SUMMARY), int((~is_listed(allowed, items)).sum())
    has_baseline = before is not None and before.to_dicts()[0].get("allowed_item_count")
    is_amiss = left < ALMOST_NONE * len(items) and 2 * unknown > len(allowed)
    if settings.allow and is_amiss and not (has_baseline or settings.new_baseline):
        message = (
            f"The allow list leaves only {left:,} of {counted(len(items), 'item')}, as {unknown:,} "
            f"of its {len(allowed):,} ids match none. If that is meant, pass --new-baseline once."
        )
        run.findings.append(Finding("allowed_items", "error", message))
    return allows


def check_allowed_count(run: Run[RecommendSettings], summary: pl.DataFrame) -> None:
    """A file that was cut off must not replace good lists. Ids that were typed are meant."""
    if run.settings.allow or run.settings.deny:
        count = pl.col("allowed_item_count")
        check_drop(run, INTERACTION_SUMMARY, summary, count, "items may be recommended")


def _listed_items(run: Run[RecommendSettings], role: str, items: pl.Series) -> pl.Series:
    """In doubt an item stays out: a look-alike of a listed id is denied, and is not allowed."""
    ids = _read_ids(run, role, items).unique().sort()
    if not len(unknown := ids.filter(~is_listed(ids, items))):
        return ids
    if role == "deny" and len(rounded := unknown.filter(unknown.str.contains(ROUNDED_ID))):
        raise InputError(
            f"The deny list has '{rounded[0]}', a long id that a spreadsheet has rounded, so its "
            "item cannot be found. Save the column as text."
        )
    message = (
        f"The {role} list has {counted(len(unknown), 'item')} that no interaction has, "
        f"such as {listing(unknown.head(3))}."
    )
    if len(alike := look_alikes(unknown, items)):
        message += (
            f" Spelled almost the same, and left out: {counted(alike['item'].n_unique(), 'item')}, "
            f"such as '{alike['item'][0]}' for '{alike['id'][0]}'."
        )
    is_serious = role == "deny" or len(alike)
    run.findings.append(Finding("unknown_items", "warning" if is_serious else "info", message))
    return ids.append(alike["item"]) if role == "deny" else ids


def _read_ids(run: Run[RecommendSettings], role: str, items: pl.Series) -> pl.Series:
    settings = run.settings
    ids = pl.Series(values=getattr(settings, f"{role}_items"), dtype=pl.String)
    if not (sources := getattr(settings, role)):
        return ids
    dataset = run.warehouse.load(sources, role, allow_empty=role == "deny")
    is_bare = len(dataset.columns) == 1 and not dataset.has(settings.item)
    if is_bare and len(look_alikes(pl.Series(dataset.columns), items)):
        raise InputError(
            f"--{role} starts with the item '{dataset.columns[0]}', where a header should be. "
            f"Put the line '{settings.item}' above it."
        )
    column = dataset.columns[0] if is_bare else dataset.find(settings.item, f"--{role}")
    return ids.append(dataset.read({"item": Field(column, "id")}, required=["item"])["item"])
