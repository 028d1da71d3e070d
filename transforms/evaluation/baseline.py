"""The job's last run that passed, which gates and `stability` compare with."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import polars as pl

from liftmark.transforms.common.text import folded
from liftmark.transforms.evaluation.roles import Roles


@dataclass(frozen=True)
class Baseline:
    evaluation: pl.DataFrame
    distribution: pl.DataFrame

    @classmethod
    def of(
        cls, evaluation: pl.DataFrame, distribution: pl.DataFrame, models: Sequence[str]
    ) -> Self:
        """Its tables, with each model spelled as it is now."""
        now = {folded(model): model for model in models}
        earlier = set(evaluation["model"]) - set(models)
        respelled = pl.col.model.replace({name: now.get(folded(name), name) for name in earlier})
        return cls(evaluation.with_columns(respelled), distribution.with_columns(respelled))

    @property
    def roles(self) -> Roles:
        return Roles(dict(self.evaluation.select("partition", "role").rows()))
