"""Turning a score on any scale into a probability.

Neither method turns a ranking round: a score that runs the wrong way becomes a constant.
"""

from typing import Literal

import numpy as np
from pydantic import BaseModel

from liftmark.transforms.common.errors import InputError
from liftmark.transforms.common.kernels import Array

MOST_NEWTON_STEPS = 100


def sigmoid(log_odds: Array) -> Array:
    with np.errstate(over="ignore"):
        return np.asarray(1 / (1 + np.exp(-log_odds)))


class Platt(BaseModel, frozen=True):
    """A logistic curve over the score (Platt, 1999)."""

    method: Literal["platt"] = "platt"
    centre: float
    slope: float
    intercept: float

    def apply(self, scores: Array) -> Array:
        return sigmoid((np.asarray(scores, np.float64) - self.centre) * self.slope + self.intercept)


class Isotonic(BaseModel, frozen=True):
    """The rising curve of least squared error: straight between its points, flat beyond them."""

    method: Literal["isotonic"] = "isotonic"
    scores: list[float]
    probabilities: list[float]

    def apply(self, scores: Array) -> Array:
        probabilities = np.interp(scores, self.scores, self.probabilities)
        return np.where(np.isnan(scores), np.nan, probabilities)


Calibration = Platt | Isotonic


def fit_calibration(
    method: Literal["platt", "isotonic"],
    scores: Array,
    is_positive: Array,
    weights: Array | None = None,
    row_count: int | None = None,
) -> Calibration:
    """Fit on finite scores. Rescaling all the weights changes nothing.

    `row_count` says how many rows the scores stand for, where they are already counted up.
    """
    distinct, place = np.unique(np.asarray(scores, np.float64), return_inverse=True)
    weights = np.ones(len(place)) if weights is None else np.asarray(weights, np.float64)
    positives = np.bincount(place, weights * is_positive, len(distinct))
    totals = np.bincount(place, weights, len(distinct))
    if not (positives.any() and (totals > positives).any()):
        raise InputError("Calibration needs both positive and negative rows to be fitted on.")
    counted = totals > 0
    to_rows = (row_count or np.count_nonzero(weights)) / totals.sum()
    fit = _fit_platt if method == "platt" else _fit_isotonic
    return fit(distinct[counted], positives[counted] * to_rows, totals[counted] * to_rows)


def _fit_isotonic(scores: Array, positives: Array, totals: Array) -> Isotonic:
    from scipy.optimize import isotonic_regression  # Slow to import, and seldom needed.

    fitted = isotonic_regression(positives / totals, weights=totals)
    ends = np.union1d(fitted.blocks[:-1], fitted.blocks[1:] - 1)
    return Isotonic(scores=scores[ends].tolist(), probabilities=fitted.x[ends].clip(0, 1).tolist())


def _fit_platt(scores: Array, positives: Array, totals: Array) -> Platt:
    # Platt's softened targets keep the slope finite when the classes do not overlap.
    negatives = totals - positives
    targets = positives * (1 - 1 / (positives.sum() + 2)) + negatives / (negatives.sum() + 2)
    centre = float(np.average(scores, weights=totals))
    flat = float(np.log(targets.sum() / (totals.sum() - targets.sum())))
    if len(scores) > 1:
        reach = float(np.abs(scores - centre).max())
        slope, intercept = _logistic_line((scores - centre) / reach, targets, totals, flat)
        if slope > 0:
            return Platt(centre=centre, slope=slope / reach, intercept=intercept)
    return Platt(centre=centre, slope=0, intercept=flat)


def _logistic_line(x: Array, targets: Array, totals: Array, flat: float) -> tuple[float, float]:
    """Newton's method from a flat line, halving any step that does not lower the loss."""

    def loss(line: Array) -> float:
        log_odds = line[0] * x + line[1]
        return float((totals * np.logaddexp(0, log_odds) - targets * log_odds).sum())

    line = np.array([0, flat])
    lowest = loss(line)
    for _ in range(MOST_NEWTON_STEPS):
        fitted = sigmoid(line[0] * x + line[1])
        excess, spread = totals * fitted - targets, totals * fitted * (1 - fitted)
        gradient = np.array([(excess * x).sum(), excess.sum()])
        cross = (spread * x).sum()
        curvature = [[(spread * x * x).sum(), cross], [cross, spread.sum()]]
        step = np.linalg.solve(curvature, gradient)
        if gradient @ step <= 1e-14 * lowest:
            line -= step
            break
        while (reached := loss(line - step)) > lowest:
            step /= 2
        line, lowest = line - step, reached
    return float(line[0]), float(line[1])
