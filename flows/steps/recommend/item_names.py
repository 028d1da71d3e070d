"""What items are called, from a catalogue or from the interactions themselves."""

import polars as pl

from liftmark.flows.io.warehouse.dataset import Dataset
from liftmark.flows.steps.recommend.interactions import ItemRun
from liftmark.transforms.common.errors import InputError, counted, listing
from liftmark.transforms.common.findings import Finding
from liftmark.transforms.parsing.fields import Field
from liftmark.transforms.recommend.items import item_names

NameColumns = tuple[Dataset, dict[str, Field]]


def find_item_names(run: ItemRun, source: Dataset) -> NameColumns | None:
    """Apart from the reading, so that a wrong column is found before any long step."""
    settings = run.settings
    if not (settings.catalog or settings.item_name):
        return None
    dataset = source
    if settings.catalog:
        columns = settings.catalog_columns
        dataset = run.do(
            "Load catalog", lambda: run.warehouse.load(settings.catalog, "catalog", columns)
        )
    item = settings.catalog_item or (settings.item if dataset.has(settings.item) else None)
    item = dataset.find(item or dataset.columns[0], "--catalog-item")
    if not (name := settings.item_name or next((c for c in dataset.columns if c != item), None)):
        raise InputError(f"The catalogue has only the column '{item}', and no names.")
    name = dataset.find(name, "--item-name")
    run.decisions["item_name"] = name
    return dataset, {"item": Field(item, "id"), "name": Field(name, "text")}


def read_item_names(run: ItemRun, found: NameColumns | None, items: pl.Series) -> pl.Series | None:
    if found is None:
        return None
    dataset, fields = found
    names = item_names(dataset.batches(fields), items)
    if len(nameless := items.filter(names.is_null())):
        message = (
            f"Found no name in '{fields['name'].column}' for {counted(len(nameless), 'item')}, "
            f"such as {listing(nameless.head(3))}."
        )
        is_most = 2 * len(nameless) > len(items)
        if is_most and run.settings.catalog:
            message += (
                f" The catalogue's ids were read from '{fields['item'].column}': "
                "name another column with --catalog-item."
            )
        run.findings.append(Finding("unnamed_items", "warning" if is_most else "info", message))
    return names
