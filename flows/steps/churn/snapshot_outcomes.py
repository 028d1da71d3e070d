"""A snapshots folder as --outcomes: each score is labelled at its own date."""

from collections.abc import Mapping
from datetime import date, datetime
from typing import Any

import polars as pl

from liftmark.config.evaluate import EvaluateSettings
from liftmark.flows.io.warehouse.dataset import Dataset
from liftmark.flows.runtime.result import Result
from liftmark.flows.runtime.run import Run
from liftmark.transforms.common.errors import InputError
from liftmark.transforms.common.time import day_number, midnight_of
from liftmark.transforms.parsing.fields import Field
from liftmark.transforms.snapshots.calendar import Gap, is_blind


def outcomes_from(
    run: Run[EvaluateSettings], snapshots: Result, scores: Dataset, keys: Mapping[str, Field]
) -> Dataset:
    if "time" not in keys:
        raise InputError("A snapshots folder labels each score at its date. Name that with --time.")
    database, made = run.warehouse.database, snapshots.settings
    horizon = made["horizon"]
    if run.settings.horizon != horizon:
        raise InputError(f"--horizon must be that of the snapshots, {made['horizon']}d.")
    gaps = [Gap(*map(_day, gap)) for gap in made["gaps"]]
    days = range(_day(made["known_from"]), _day(made["known_until"]) - horizon + 1)
    finished = [midnight_of(day).date() for day in days if not is_blind(day, horizon, gaps)]
    database.add_dataset("scores", scores, {**keys, "id": Field(keys["id"].column, "id")})
    database.add("spells", snapshots.path("spells"))
    values: dict[str, Any] = {
        "finished": finished or [date.min],
        "subscribed": bool(made["subscriptions"]),
    }
    rows = pl.concat(database.batches("churn_from_spells", horizon=horizon, **values))
    if rows.is_empty():
        raise InputError(f"No id in {run.settings.outcomes[0]} matches a score.")
    named = rows.rename({"time": "as_of", "churn": run.settings.label})
    return run.warehouse.load_frame(str(snapshots.folder), named, "outcomes")


def _day(spelled: str) -> int:
    return day_number(datetime.fromisoformat(spelled))
