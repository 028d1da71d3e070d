"""The job's earlier runs that gates and `stability` compare with."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import polars as pl

from liftmark.transforms.common.text import folded
from liftmark.transforms.evaluation.roles import Roles

EARLIER_RUNS = {
    "previous_run": "the last run that passed",
    "first_run": "the first run that passed",
}
"""By their `reference` in `stability`. Held to the last alone, a slow slide would always pass."""


@dataclass(frozen=True)
class Baseline:
    reference: str
    evaluation: pl.DataFrame
    distribution: pl.DataFrame
    roles: Roles

    @classmethod
    def of(
        cls,
        reference: str,
        evaluation: pl.DataFrame,
        distribution: pl.DataFrame,
        models: Sequence[str],
        date_order: str | None,
    ) -> Self:
        """Its tables, with each model spelled as it is now."""
        now = {folded(model): model for model in models}
        earlier = set(evaluation["model"]) - set(models)
        respelled = pl.col.model.replace({name: now.get(folded(name), name) for name in earlier})
        roles = Roles.recorded(dict(evaluation.select("partition", "role").rows()), date_order)
        return cls(
            reference,
            evaluation.with_columns(respelled),
            distribution.with_columns(respelled),
            roles,
        )
