"""The step of evaluate that turns scores on any scale into probabilities."""

from dataclasses import replace
from functools import partial
from typing import Any, Literal

import numpy as np
import polars as pl

from liftmark.flows.runtime.run import Run, step
from liftmark.flows.steps.churn.review import roles_of
from liftmark.transforms.common.errors import InputError, listing
from liftmark.transforms.common.findings import Finding
from liftmark.transforms.common.shards import FrameStore
from liftmark.transforms.evaluation.confusion import confusion_points, curve_points
from liftmark.transforms.evaluation.rows import Block, Scored, View
from liftmark.transforms.evaluation.sweep import Sweep, sweep
from liftmark.transforms.models.calibration import Calibration, fit_calibration

Method = Literal["platt", "isotonic"]


@step("Calibrate the scores")
def add_probabilities(run: Run[Any], scored: Scored, method: Method) -> Scored:
    """Add a calibrated twin of each model. The model stays, since calibration can tie scores."""
    candidates = roles_of(run.settings, scored.partitions).for_tuning
    if not candidates:
        raise InputError(
            f"--calibrate is fitted on validation or training rows, and none of "
            f"{listing(scored.partitions)} is known to be those. "
            "Name them with --validation-partition or --training-partition."
        )
    fitted_on = candidates[0]
    extracts = {"curve": partial(curve_points, keep_all=False)}
    curves = [
        _fit(
            method,
            sweep(run.shards, scored, View(model), extracts=extracts),
            scored.partitions.index(fitted_on),
        )
        for model in range(len(scored.models))
    ]
    run.decisions["calibration"] = {
        model: curve.model_dump() for model, curve in zip(scored.models, curves, strict=True)
    }
    message = f"The {method} probabilities were fitted on {fitted_on}, so judge them on other rows."
    run.findings.append(Finding("calibration", "info", message))
    work = partial(_with_probabilities, curves=curves, store=run.shards.store)
    return replace(
        scored,
        models=(*scored.models, *(f"{model} ({method})" for model in scored.models)),
        blocks=tuple(run.shards.map(work, scored.blocks, "Calibrating")),
        sample=scored.sample.with_columns(
            _applied(curve, scored.sample[f"score_{model}"]).alias(f"score_{len(curves) + model}")
            for model, curve in enumerate(curves)
        ),
        blanks=scored.blanks * 2,
        blank_marks=scored.blank_marks * 2,
    )


def _fit(method: Method, swept: Sweep, group: int) -> Calibration:
    """Fit on the counts between the thresholds of `confusion`, which are few at any scale."""
    nothing_added = swept.extracts["curve"][0].load().clear()
    points = pl.concat(confusion_points(swept, nothing_added, keep_all=False)).filter(group=group)
    weights = np.concatenate([np.diff(points[side].to_numpy(), prepend=0) for side in ("tp", "fp")])
    scores = np.tile(points["threshold"].to_numpy(), 2)
    is_positive = np.arange(len(scores)) < points.height
    rows = swept.summary["row_count"][group]
    return fit_calibration(method, scores, is_positive, weights, row_count=rows)


def _applied(curve: Calibration, scores: pl.Series) -> pl.Series:
    return pl.Series("score", curve.apply(scores.to_numpy()), nan_to_null=True)


def _with_probabilities(block: Block, *, curves: list[Calibration], store: FrameStore) -> Block:
    probabilities = [
        _applied(curve, scores.load().to_series()).to_frame()
        for curve, scores in zip(curves, block.scores, strict=True)
    ]
    return replace(block, scores=(*block.scores, *store.put_all(probabilities)))
