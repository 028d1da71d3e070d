"""The Qini curve. It is swept as a review is, with the treated rows in the place of the positives.

So in its counts `tp` and `fp` are the treated and untreated weight, and the squares hold the
weight of each side's positives: see `View.marked`.
"""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import polars as pl
from polars import col

from liftmark.transforms.common.kernels import Array, kernel
from liftmark.transforms.common.partitions import ONLY_PARTITION
from liftmark.transforms.common.shards import Shards
from liftmark.transforms.evaluation.gains import gain_cuts
from liftmark.transforms.evaluation.rows import Scored, View, store_scores
from liftmark.transforms.evaluation.sweep import sweep

_REACHED = ("tp", "tp_square", "fp", "fp_square")
_AT_SCORE = ("positive", "positive_square", "negative", "negative_square")


def qini_curves(
    shards: Shards,
    batches: Iterable[pl.DataFrame],
    models: Sequence[str],
    group: str,
    untreated: str,
) -> Iterator[pl.DataFrame]:
    """Each model's rows of `uplift`, with its `qini`. Batches are a review's, with `treatment`."""
    one_partition = pl.lit(ONLY_PARTITION, pl.Enum([ONLY_PARTITION]))

    def recast(batch: pl.DataFrame) -> pl.DataFrame:
        is_treated = batch["treatment"] == group
        kept = pl.selectors.matches(r"^(row_number|weight|score_\d+)$")
        rows = batch.select(
            kept, outcome="is_positive", is_positive=is_treated, partition=one_partition
        )
        return rows.filter(is_treated | (batch["treatment"] == untreated))

    scored = store_scores(shards, map(recast, batches), models, allows_unscored=True)
    for index in filter(scored.has_scores, range(len(models))):
        curve, qini = _curve(shards, scored, index)
        yield curve.with_columns(model=pl.lit(models[index]), group=pl.lit(group), qini=qini)
    scored.release(shards.store)


def _curve(shards: Shards, scored: Scored, model: int) -> tuple[pl.DataFrame, float]:
    """The curve at each whole percent, and the area over its straight line per row."""
    view, extracts = View(model, marked="outcome"), {"cuts": gain_cuts, "area": _area}
    swept = sweep(shards, scored, view, extracts=extracts, measures=False)
    cuts = swept.extracted("cuts").unique("percent", keep="first", maintain_order=True)
    excess = ((col.reached - col.cut) / col.weight).clip(0, 1)
    within = cuts.select(col(a) - excess * col(b) for a, b in zip(_REACHED, _AT_SCORE, strict=True))
    extra = np.array([_extra(*row) for row in within.rows()])
    area, unit = swept.extracted("area")["area"].to_numpy().sum(), scored.weight_unit
    curve = cuts.select("percent", row_count=col.cut * unit, extra_positives=extra * unit)
    return curve, float(area / cuts["cut"][-1] - extra[-1] / 2) * unit


def _area(counts: pl.DataFrame) -> pl.DataFrame:
    reached, at_score = (
        tuple(counts[n].to_numpy() for n in names) for names in (_REACHED, _AT_SCORE)
    )
    return pl.DataFrame({"area": [_trapezoids(reached, at_score)]})


@kernel
def _extra(treated: float, its_positives: float, untreated: float, their_positives: float) -> float:
    return its_positives - (their_positives * treated / untreated if untreated > 0 else 0.0)


@kernel
def _trapezoids(reached: tuple[Array, ...], at: tuple[Array, ...]) -> float:
    a, b, c, d = reached
    area, before = 0.0, _extra(a[0] - at[0][0], b[0] - at[1][0], c[0] - at[2][0], d[0] - at[3][0])
    for row in range(len(a)):
        height = _extra(a[row], b[row], c[row], d[row])
        area += (at[0][row] + at[2][row]) * (before + height) / 2
        before = height
    return area
