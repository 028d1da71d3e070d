"""Exact, fast churn model evaluation and collaborative filtering."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from liftmark.api import (
        auc_table,
        evaluate,
        item_similarity,
        recommend,
        review,
        run,
        score,
        similar,
        snapshots,
        train,
        uplift_table,
    )
    from liftmark.flows.runtime.result import GateError, Result
    from liftmark.transforms.common.errors import InputError

# Else polars cannot open a parquet file with an INTERVAL column, even to read its other columns.
os.environ.setdefault("POLARS_IMPORT_INTERVAL_AS_STRUCT", "1")

__all__ = [
    "GateError",
    "InputError",
    "Result",
    "auc_table",
    "evaluate",
    "item_similarity",
    "recommend",
    "review",
    "run",
    "score",
    "similar",
    "snapshots",
    "train",
    "uplift_table",
]

_HOMES = {
    "GateError": "flows.runtime.result",
    "Result": "flows.runtime.result",
    "InputError": "transforms.common.errors",
}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `liftmark --help` does not wait for polars.
    if name not in __all__:
        raise AttributeError(f"module 'liftmark' has no attribute '{name}'")
    return getattr(import_module(f"liftmark.{_HOMES.get(name, 'api')}"), name)


def __dir__() -> list[str]:
    return __all__
