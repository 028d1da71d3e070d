"""Reading interactions, for `similar` and `recommend`."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from liftmark.config.base import option_name
from liftmark.config.recommend import RecommendSettings
from liftmark.config.similar import NeighborSettings, SimilarSettings
from liftmark.flows.io.warehouse.dataset import Dataset
from liftmark.flows.runtime.run import Run, step
from liftmark.flows.steps.timeline import counts_steps, follow_time, late_strays
from liftmark.transforms.common.errors import InputError, counted
from liftmark.transforms.common.findings import Finding
from liftmark.transforms.common.shards import Shards
from liftmark.transforms.common.time import Timeline, to_microseconds
from liftmark.transforms.parsing.fields import Field, Kind
from liftmark.transforms.recommend.collecting import Merging, collect
from liftmark.transforms.recommend.interactions import Interactions

ItemRun = Run[SimilarSettings | RecommendSettings]
_STRAY_ADVICE = "With --half-life it would outweigh them all. Correct it"
_KINDS: dict[str, Kind] = {
    "user": "key",
    "item": "key",
    "value": "number",
    "rating": "number",
    "time": "time",
}


@step("Collect the pairs")
def collect_pairs(run: ItemRun, dataset: Dataset) -> Interactions:
    settings, is_test = run.settings, dataset.account.role == "test"
    fields = _fields(dataset, settings, optional=("time", "value") if is_test else ())
    if time := fields.get("time"):
        timeline = follow_time(run, dataset, time, events=True)
        for option in ("half_life", "test_from"):
            if getattr(settings, option, None):
                timeline.need_dates(time.column, option_name(option))
        if not is_test and (strays := late_strays(dataset, time, timeline)):
            if settings.half_life and not settings.as_of:
                raise InputError(f"{strays} {_STRAY_ADVICE}, or say when now is with --as-of.")
            run.findings.append(Finding("stray_times", "warning", strays))
    splits = isinstance(settings, RecommendSettings) and not is_test
    merging = Merging(
        bool(settings.rating),
        settings.half_life,
        keeps_rows=settings.splits_in_time and splits,
        as_of=to_microseconds(settings.as_of) if settings.as_of else None,
    )
    return _read(dataset, fields, settings, merging, run.shards, run.findings, splits=splits)


def pairs_of_frame(dataset: Dataset, settings: NeighborSettings, shards: Shards) -> Interactions:
    """By the same rules, with no run to report to."""
    fields = _fields(dataset, settings)
    if settings.half_life:
        time = fields["time"]
        timeline = Timeline.of(batch["time"] for batch in dataset.batches({"time": time}))
        timeline = replace(timeline, is_counter=counts_steps(dataset, time, timeline))
        timeline.need_dates(time.column, "--half-life")
        if strays := late_strays(dataset, time, timeline):
            raise InputError(f"{strays} {_STRAY_ADVICE}.")
    merging = Merging(bool(settings.rating), settings.half_life)
    return capped(_read(dataset, fields, settings, merging, shards, []), settings, [])


def _fields(
    dataset: Dataset, settings: NeighborSettings, optional: tuple[str, ...] = ()
) -> dict[str, Field]:
    return {
        "value" if name == "rating" else name: Field(dataset.find(column, f"--{name}"), kind)
        for name, kind in _KINDS.items()
        if (column := getattr(settings, name)) and (name not in optional or dataset.has(column))
    }


def _read(
    dataset: Dataset,
    fields: dict[str, Field],
    settings: NeighborSettings,
    merging: Merging,
    shards: Shards,
    findings: list[Finding],
    *,
    splits: bool = False,
) -> Interactions:
    """Time is read only where it changes the pairs or their split."""
    if not (splits or settings.rating or settings.half_life):
        fields = {name: field for name, field in fields.items() if name != "time"}
    counts_rows = settings.uses_values and "value" not in fields
    undated = []

    def batches() -> Iterator[pl.DataFrame]:
        required = [name for name in fields if name != "time"]
        for batch in dataset.batches(fields, required=required, last_pass=True):
            if "time" in fields and batch["time"].has_nulls():
                blank = batch.filter(pl.col("time").is_null())
                dataset.account.leave_out(blank["row_number"], fields["time"].column)
                undated.append(blank.select(pl.col("user", "item").cast(pl.String)))
                batch = batch.drop_nulls("time")
            yield batch.with_columns(value=1.0) if counts_rows else batch

    data, cancelled = collect(batches(), dataset.row_count, merging, shards)
    where = "" if dataset.account.role == "sources" else f" of {dataset.account.role}"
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
    if undated:
        data = data.excluding(pl.concat(undated))
    return data if splits else replace(data, times=None)


def capped(data: Interactions, settings: NeighborSettings, findings: list[Finding]) -> Interactions:
    """Leave out the heavy users and items that the settings ask to, and say so."""
    for cap, noun, other in zip(settings.caps, ("user", "item"), ("item", "user"), strict=True):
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
    return data.capped(*settings.caps)
