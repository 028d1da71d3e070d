"""A table of customers is today's state, so what it adds to earlier dates can see the future."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from polars import col

from liftmark.transforms.common.errors import InputError
from liftmark.transforms.common.hashing import draws, mixed
from liftmark.transforms.common.shards import Shards
from liftmark.transforms.common.time import TIME
from liftmark.transforms.models.features import Kind, Reading, learn_feature
from liftmark.transforms.models.folds import assign_folds
from liftmark.transforms.models.screening import screen

TELLING_AUC = 0.9
SAME_ORDER = 0.95
FEWEST_VALUES = 10


def at_dates(attributes: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    """The attributes of each row's `customer`, with the dates that its `day` has not seen blank."""
    if not attributes.width:
        return attributes
    found, now = attributes[rows["customer"]], rows["day"].cast(pl.Date).cast(TIME)
    return pl.DataFrame(
        [
            one.set((one >= now).fill_null(False), None) if one.dtype == TIME else one
            for one in found
        ]
    )


def find_leaks(attributes: pl.DataFrame, rows: pl.DataFrame, shards: Shards) -> dict[str, str]:
    """Why each leaking column leaks. `rows` are all snapshots of some customers, in order."""
    labelled = rows.drop_nulls("churn")
    # A status says who has gone by today, which is only loosely the churn of any one date.
    latest = rows.unique("customer", keep="last", maintain_order=True)
    gone = latest.with_columns(churn=col.churn.is_not_null())
    undated = attributes.select(pl.selectors.exclude(TIME))
    last_known = labelled.filter(col.day == col.day.max())
    return {
        **dict(_measured_today(undated, rows.filter(col.churn.is_null()))),
        **dict(_telling(undated, gone, shards, "it shows who has left by today")),
        **dict(_telling(attributes, last_known, shards, "it gives the outcome away")),
        **dict(_telling(attributes, labelled, shards, "it gives the outcome away")),
    }


def _telling(
    attributes: pl.DataFrame, rows: pl.DataFrame, shards: Shards, words: str
) -> Iterator[tuple[str, str]]:
    customers = mixed(rows["customer"].to_numpy().astype(np.uint64))
    try:
        folds = assign_folds(customers, rows["churn"].to_numpy(), 0)
    except InputError:  # One class is missing, so there is nothing to give away.
        return
    columns = at_dates(attributes, rows).get_columns()
    features = [learn_feature(Reading(name=one.name, kind=_kind(one)), one) for one in columns]
    outcomes = rows.select(
        is_positive="churn", weight=1.0, customer=customers, draw=draws(customers, 0, "sample")
    )
    verdicts = screen(features, columns, outcomes, folds, shards, frequencies=False)
    for feature, verdict in zip(features, verdicts, strict=True):
        if verdict.is_leak or verdict.doubt or (verdict.auc or 0) >= TELLING_AUC:
            yield feature.name, words


def _measured_today(attributes: pl.DataFrame, today: pl.DataFrame) -> Iterator[tuple[str, str]]:
    """A total or a tenure as it stands today tells an earlier date how long the customer stayed."""
    growing = today.select(pl.selectors.matches("_total$|^days_s"))
    numbers = attributes.select(pl.selectors.numeric())
    for cells in numbers[today["customer"]] if numbers.width else ():
        if cells.n_unique() < FEWEST_VALUES:
            continue
        agreement = growing.select(
            pl.corr(pl.lit(cells), feature, method="spearman").alias(feature.name)
            for feature in growing
        )
        closest, value = max(
            agreement.fill_nan(0).fill_null(0).unpivot().rows(), key=lambda r: r[1]
        )
        if value >= SAME_ORDER:
            yield cells.name, f"it follows today's {closest}, which earlier dates cannot know"


def _kind(cells: pl.Series) -> Kind:
    return "time" if cells.dtype == TIME else "number" if cells.dtype.is_numeric() else "category"
