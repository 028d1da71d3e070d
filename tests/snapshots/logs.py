"""Made-up logs, and a short way to take their snapshots."""

from datetime import datetime, timedelta
from itertools import count

import numpy as np
import polars as pl

import liftmark

START = datetime(2024, 1, 1)
_RUNS = count()


def events(seed=0, customers=60, days=240, rate=0.08):
    """Customers who come and go, with refunds and two kinds of event."""
    random = np.random.default_rng(seed)
    joins = random.integers(-60, days - 30, customers)
    stops = joins + random.exponential(days * 0.7, customers)
    within = (np.arange(days) >= joins[:, None]) & (np.arange(days) < stops[:, None])
    rates = rate * random.gamma(2, 0.5, (customers, 1))
    who, day = np.nonzero(within & (random.random(within.shape) < rates))
    twice = random.random(len(who)) < 0.3
    who, day = np.append(who, who[twice]), np.append(day, day[twice])
    # Many fall on midnight, the edge of every window.
    hours = 24 * day + random.choice([0, 0, 9, 23], len(day))
    return pl.DataFrame(
        {
            "id": [f"{number:04}" for number in who],
            "at": [START + timedelta(hours=int(hour)) for hour in hours],
            "total": random.normal(30, 25, len(day)).round(2),
            "kind": random.choice(["Web", "In store"], len(day)),
        }
    ).sample(fraction=1, shuffle=True, seed=seed)


def terms(seed=0, customers=60):
    """Terms that touch, overlap, lapse and stay open."""
    random, rows = np.random.default_rng(seed), []
    for number in range(customers):
        day = START.date() + timedelta(int(random.integers(-60, 120)))
        for _ in range(random.integers(1, 6)):
            end = day + timedelta(int(random.choice([0, 29, 30, 60])))
            rows.append((f"{number:04}", day, None if random.random() < 0.1 else end))
            day = end + timedelta(int(random.choice([1, 1, 1, 2, -10, 45])))
    return pl.DataFrame(rows, ["id", "starts", "ends"], orient="row")


def snapshots(source, **settings):
    defaults = {"id": "id", "time": "at", "horizon": "30d", "out": f"snapshots-{next(_RUNS)}"}
    if "subscriptions" in settings:
        defaults |= {"start": "starts", "end": "ends"}
    return liftmark.snapshots(source, **defaults | settings)
