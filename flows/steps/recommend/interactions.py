"""Reading interactions, for `similar` and `recommend`."""

from collections.abc import Iterator, Mapping

import polars as pl

from liftmark.config.similar import NeighborSettings
from liftmark.flows.io.warehouse.dataset import Dataset
from liftmark.transforms.common.errors import InputError, counted
from liftmark.transforms.common.findings import Finding
from liftmark.transforms.common.shards import Shards
from liftmark.transforms.parsing.fields import Field, Kind
from liftmark.transforms.recommend.collecting import Merging, collect
from liftmark.transforms.recommend.interactions import Interactions


def interaction_fields(
    dataset: Dataset, settings: NeighborSettings, *, splits: bool = False, is_test: bool = False
) -> dict[str, Field]:
    """The columns to read. Time is read only where it changes something, and testing data may
    do without it and without values."""
    kinds: dict[str, Kind] = {
        "user": "key",
        "item": "key",
        "value": "number",
        "rating": "number",
        "time": "time",
    }
    fields = {
        "value" if name == "rating" else name: Field(dataset.find(column, f"--{name}"), kind)
        for name, kind in kinds.items()
        if (column := getattr(settings, name))
        and not (is_test and name in ("time", "value") and not dataset.has(column))
    }
    if not (splits or settings.rating or settings.half_life):
        fields.pop("time", None)
    return fields


def merging_of(settings: NeighborSettings, *, keeps_rows: bool) -> Merging:
    return Merging(bool(settings.rating), settings.half_life, keeps_rows)


def read_interactions(
    dataset: Dataset,
    fields: Mapping[str, Field],
    settings: NeighborSettings,
    shards: Shards,
    findings: list[Finding],
    *,
    counts_rows: bool,
    keeps_rows: bool = False,
) -> Interactions:
    """With `counts_rows` and no column of values, a pair's value is how often it occurs."""
    where = "" if dataset.account.role == "sources" else f" of {dataset.account.role}"

    def batches() -> Iterator[pl.DataFrame]:
        for batch in dataset.batches(fields, required=fields):
            yield batch.with_columns(value=1.0) if counts_rows and "value" not in fields else batch

    merging = merging_of(settings, keeps_rows=keeps_rows)
    data, cancelled = collect(batches(), dataset.row_count, merging, shards)
    if not data.pairs.size:
        names = " and ".join(f"'{field.column}'" for field in fields.values())
        raise InputError(
            f"No pair{where} has a positive total of '{settings.value}', so none is left."
            if cancelled
            else f"No row{where} has a value in each of {names}."
        )
    if cancelled:
        message = (
            f"Dropped {counted(cancelled, 'pair')}{where} whose total '{settings.value}' "
            "is not positive, as when a purchase is returned."
        )
        findings.append(Finding("cancelled_pairs", "info", message))
    return data


def capped(data: Interactions, settings: NeighborSettings, findings: list[Finding]) -> Interactions:
    """Leave out the heavy users and items that the settings ask to, and say so."""
    caps = settings.max_items_per_user, settings.max_users_per_item
    for cap, noun, other in zip(caps, ("user", "item"), ("item", "user"), strict=True):
        if cap is None:
            continue
        lengths = data.pairs.lengths() if noun == "user" else data.pairs.column_counts()
        if len(heavy := lengths[lengths > cap]):
            message = (
                f"Learned nothing from {counted(len(heavy), noun)} with more than "
                f"{counted(cap, other)} ({counted(int(heavy.sum()), 'pair')}), "
                f"as --max-{other}s-per-{noun} asks."
            )
            findings.append(Finding("capped", "warning", message))
    return data.capped(*caps)
