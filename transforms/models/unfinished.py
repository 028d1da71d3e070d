"""Latest periods in which one class is all but missing, as their outcomes have not arrived."""

from datetime import datetime
from typing import NamedTuple

import numpy as np
import polars as pl

UNFINISHED, DOUBTFUL = 0.2, 0.5
"""A class's rate, as a share of what it was before."""


class Shortfall(NamedTuple):
    start: datetime
    words: str


def find_shortfall(outcomes: pl.DataFrame, ratio: float) -> Shortfall | None:
    """The likeliest time from which a class's rate is at most `ratio` of that before, beyond
    chance. `outcomes` has each `time` in order, with its `rows` and `positives`."""
    if outcomes.height < 2:
        return None
    rows, positives = (outcomes[name].cum_sum().to_numpy() * 1.0 for name in ("rows", "positives"))
    before, after = rows[:-1], rows[-1] - rows[:-1]
    for name, members in (("positive", positives), ("negative", rows - positives)):
        found, start = members[-1] - members[:-1], np.maximum(0, before - after)
        # One early spike must not make all the rest look low, so the rows just before count too.
        earlier = np.interp(start, np.append(0, rows), np.append(0, members))
        lately = (members[:-1] - earlier) / (before - start)
        rate = np.minimum(members[:-1] / before, lately)
        expected = np.maximum(rate * after, 1e-9)
        surprise = expected - found + found * np.log(np.maximum(found, 1e-9) / expected)
        surprise *= (found <= ratio * expected) & ((found == 0) | (after <= before))
        if surprise[cut := int(surprise.argmax())] >= min(9, 4 + np.log(len(before))):
            words = (
                f"{found[cut]:,.0f} of {after[cut]:,.0f} labelled rows are {name}, against "
                f"{members[cut] / before[cut]:.1%} before"
            )
            return Shortfall(outcomes["time"][cut + 1], words)
    return None
