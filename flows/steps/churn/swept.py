"""One model after its sweep, and its tables in the user's terms."""

from dataclasses import dataclass
from typing import Any

import polars as pl
from polars import col

from liftmark.flows.runtime.run import Run
from liftmark.transforms.evaluation.rows import Scored, View
from liftmark.transforms.evaluation.sweep import Extract, Sweep, sweep

_SCORES = ("score", "threshold", "mean_score", "lower_edge")


def is_reversed(run: Run[Any], model: str) -> bool:
    return model in run.decisions.get("reverse", ())


def turned(run: Run[Any], model: str, rows: pl.DataFrame) -> pl.DataFrame:
    """A reversed score is negated while it is reviewed. This goes to or from how it was written."""
    if not is_reversed(run, model):
        return rows
    ends = {"min_score": 0 - col.max_score, "max_score": 0 - col.min_score}
    scores = pl.selectors.by_name(_SCORES, require_all=False).as_expr()
    return rows.with_columns(scores * -1 + 0.0, **ends if "min_score" in rows else {})


@dataclass(frozen=True)
class SweptModel:
    index: int
    name: str
    swept: Sweep
    scored: Scored
    run: Run[Any]

    def named(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Spell out the model, each row's partition, its weighted counts and its scores."""
        partition = self.swept.summary["partition"].gather(rows["group"])
        spelled = self.scored.weighed(rows).with_columns(partition, model=pl.lit(self.name))
        return turned(self.run, self.name, spelled)


def swept_model(
    run: Run[Any],
    scored: Scored,
    index: int,
    extracts: dict[str, Extract],
    *,
    with_places: bool = False,
) -> SweptModel:
    swept = sweep(
        run.shards,
        scored,
        View(index),
        frequencies=run.settings.frequency_weights,
        with_places=with_places,
        extracts=extracts,
    )
    return SweptModel(index, scored.models[index], swept, scored, run)
