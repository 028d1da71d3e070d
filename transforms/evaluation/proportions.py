"""Intervals and tests for shares. With weights, a size is the effective number of rows."""

from collections.abc import Mapping
from math import erfc, sqrt
from typing import Any

import numpy as np

from liftmark.transforms.evaluation.metrics import Z_95

Z_POWER = 0.8416212335729143
"""Of 80%."""
FAR = 40
"""Standard deviations beyond which a chance is below the smallest float."""
LARGEST_EXACT = 1e8


def effective_size(summary: Mapping[str, Any]) -> float:
    """Of a row of a sweep's summary."""
    total = summary["positives"] + summary["negatives"]
    return float(total / (summary["positive_squares"] + summary["negative_squares"]) * total)


def two_sided(z: float) -> float:
    return erfc(abs(z) / sqrt(2))


def wilson(rate: float, size: float) -> tuple[float, float]:
    pull = Z_95**2 / size
    centre = (rate + pull / 2) / (1 + pull)
    margin = sqrt(pull * max(0, rate * (1 - rate)) + pull**2 / 4) / (1 + pull)
    return centre - margin, centre + margin


def newcombe(a: float, a_size: float, b: float, b_size: float) -> tuple[float, float]:
    """The interval of a - b: Newcombe (1998), Statistics in Medicine 17, 873-890, method 10."""
    (a_low, a_high), (b_low, b_high) = wilson(a, a_size), wilson(b, b_size)
    return a - b - float(np.hypot(a - a_low, b_high - b)), a - b + float(
        np.hypot(a_high - a, b - b_low)
    )


def pooled_test(a: float, a_size: float, b: float, b_size: float) -> float:
    pooled = (a * a_size + b * b_size) / (a_size + b_size)
    variance = pooled * (1 - pooled) * (1 / a_size + 1 / b_size)
    return two_sided((a - b) / sqrt(variance)) if variance > 0 else 1.0


def smallest_effect(rate: float, a_size: float, b_size: float) -> float:
    """The difference that a two-sided test at 5% finds four times in five."""
    return (Z_95 + Z_POWER) * sqrt(rate * (1 - rate) * (1 / a_size + 1 / b_size))


def binomial_test(rate: float, size: float, chance: float) -> float:
    """The sum of all outcomes that are no likelier, as SciPy has it, without its slow import."""
    spread = sqrt(max(0, size * chance * (1 - chance)))
    if size > LARGEST_EXACT and spread:
        return two_sided((rate - chance) * size / spread)
    count = max(1, round(size))
    found = round(rate * count)
    if not spread:
        return float(found == round(chance * count))
    reach = FAR * spread + 300
    first, last = max(0, int(count * chance - reach)), min(count, int(count * chance + reach))
    if not first <= found <= last:
        return 0.0
    outcomes = np.arange(first + 1, last + 1)
    steps = np.log((count - outcomes + 1) / outcomes) + np.log(chance) - np.log1p(-chance)
    logs = np.append(0, steps.cumsum())
    chances = np.exp(logs - logs.max())
    return float(chances[logs <= logs[found - first] + 1e-7].sum() / chances.sum())
