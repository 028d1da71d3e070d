"""A model's twin: its scores as probabilities."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np
import polars as pl

from liftmark.transforms.common.shards import FrameStore, Handle, InMemory, Shards
from liftmark.transforms.evaluation.calibration import Calibration, fit_calibration
from liftmark.transforms.evaluation.confusion import confusion_points, curve_points
from liftmark.transforms.evaluation.places import Places
from liftmark.transforms.evaluation.rows import Scored, View
from liftmark.transforms.evaluation.sweep import sweep

Method = Literal["platt", "isotonic"]
# More than the curve's own rounding, which can put neighbours a step or two out of order.
STEPS_PER_RANK = 4
LEAST_PROBABILITY = 1e-300


def fit_curves(shards: Shards, scored: Scored, method: Method, partition: str) -> list[Calibration]:
    """Fit on the counts between the thresholds of `confusion`, which are few at any scale."""
    group = scored.partitions.index(partition)

    def fit(model: int) -> Calibration:
        extracts = {"curve": partial(curve_points, keep_all=False)}
        swept = sweep(shards, scored, View(model), extracts=extracts)
        nothing_added = swept.extracts["curve"][0].load().clear()
        points = pl.concat(confusion_points(swept, nothing_added, keep_all=False))
        points = points.filter(group=group)
        weights = np.concatenate([np.diff(points[s].to_numpy(), prepend=0) for s in ("tp", "fp")])
        scores = np.tile(points["threshold"].to_numpy(), 2)
        is_positive = np.arange(len(scores)) < points.height
        rows = swept.summary["row_count"][group]
        return fit_calibration(method, scores, is_positive, weights, row_count=rows)

    return list(map(fit, range(len(scored.models))))


def with_twins(shards: Shards, scored: Scored, curves: Sequence[Calibration]) -> Scored:
    twins = [_twin(shards, scored, model, curve) for model, curve in enumerate(curves)]
    return replace(
        scored,
        models=(*scored.models, *(f"{model} ({curves[0].method})" for model in scored.models)),
        blocks=tuple(
            replace(block, scores=(*block.scores, *added))
            for block, *added in zip(scored.blocks, *twins, strict=True)
        ),
        sample=scored.sample.with_columns(
            pl.Series(
                f"score_{len(curves) + model}",
                curve.apply(scored.sample[f"score_{model}"].to_numpy()),
                nan_to_null=True,
            )
            for model, curve in enumerate(curves)
        ),
        blanks=scored.blanks * 2,
        blank_marks=scored.blank_marks * 2,
    )


def _twin(shards: Shards, scored: Scored, model: int, curve: Calibration) -> list[Handle]:
    """Isotonic regression ties scores by design. Platt's curve does so only by rounding."""
    scores = [block.scores[model] for block in scored.blocks]
    places: Sequence[Places | None] = [None] * len(scores)
    if curve.method == "platt":
        across_blocks = InMemory(scored.sample.select(f"score_{model}"))
        check = partial(_loses_order, curve=curve)
        if _loses_order(across_blocks, curve) or any(shards.map(check, scores, "Looking for ties")):
            places = sweep(shards, scored, View(model, pooled=True), with_places=True).places
    work = partial(_probabilities, curve=curve, store=shards.store)
    twin = list(shards.map(work, list(zip(scores, places, strict=True)), "Calibrating"))
    shards.store.release(kept for one in places if one for kept in one.kept)
    return twin


def _loses_order(scores: Handle, curve: Calibration) -> bool:
    distinct = np.unique(scores.load().to_series().to_numpy())
    return bool((np.diff(curve.apply(distinct)) <= 0).any())


def _probabilities(
    shard: tuple[Handle, Places | None], *, curve: Calibration, store: FrameStore
) -> Handle:
    scores, places = shard
    chances = curve.apply(scores.load().to_series().to_numpy())
    if places:
        # Each gives up a few of its last bits for every row above it: 1e-9 of it for a million.
        steps = STEPS_PER_RANK * places.load("rank")[0].astype(np.int64)
        chances = (np.maximum(chances, LEAST_PROBABILITY).view(np.int64) - steps).view(np.float64)
    return store.put(pl.Series("score", chances, nan_to_null=True).to_frame())
