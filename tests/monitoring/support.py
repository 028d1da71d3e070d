"""Scores through time, and a short way to review them."""

from datetime import date
from itertools import count

import numpy as np
import polars as pl

import liftmark

_RUNS = count()


def scored_months(months=6, size=1500, seed=0):
    """`steady` is the true chance. `fading` drowns in noise, and `points` is lower for leavers."""
    random, month = np.random.default_rng(seed), np.repeat(np.arange(months), size)
    odds = random.normal(-1.5, 1.2, len(month))
    noisy = odds * np.cos(month * 0.25) + np.sin(month * 0.25) * random.normal(
        -1.5, 1.2, len(month)
    )
    return pl.DataFrame(
        {
            "id": [f"{n:05}" for n in np.tile(np.arange(size), months)],
            "day": [date(2024 + m // 12, 1 + m % 12, 15) for m in month.tolist()],
            "churn": (random.logistic(size=len(month)) < odds).astype(int),
            "steady": 1 / (1 + np.exp(-odds)),
            "fading": (1 / (1 + np.exp(-noisy))).round(2),
            "points": (600 - 40 * odds).round(),
            "w": random.integers(1, 5, len(month)),
            "region": random.choice(["North", "South", "East"], len(month)),
        }
    )


def evaluate(source, **settings):
    return liftmark.evaluate(
        source, **{"label": "churn", "out": f"review-{next(_RUNS)}"} | settings
    )
