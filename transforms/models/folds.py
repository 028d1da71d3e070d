"""Inner folds of the training rows, for tuning and for out-of-fold scores."""

from math import ceil
from typing import NamedTuple

import numpy as np

from liftmark.transforms.common.errors import InputError, counted
from liftmark.transforms.common.hashing import draws
from liftmark.transforms.common.kernels import Array

FOLD_COUNT = 5
ENOUGH_HELD_OUT = 3000
"""With this many held-out rows of the rarer class, more folds would only cost time."""
STRETCH, LEAST_FITTED = 0.1, 0.4
"""The shares of the training rows that a forward fold holds out, and is fitted on, at least."""
FEWEST_RARE = 30


class Fold(NamedTuple):
    """Masks of the rows."""

    fitted: Array
    held_out: Array


def assign_folds(customers: Array, is_positive: Array, seed: int) -> Array:
    """Each row's fold. A customer's rows stay together, and every fold has both classes."""
    distinct, customer_of = np.unique(customers, return_inverse=True)
    has_positive, has_negative = (
        np.bincount(customer_of, rows, len(distinct)) > 0 for rows in (is_positive, ~is_positive)
    )
    positives, negatives = int(has_positive.sum()), int(has_negative.sum())
    if min(positives, negatives) < 2:
        raise InputError(
            f"The training rows hold {counted(positives, 'positive customer')} and "
            f"{counted(negatives, 'negative one')}. Training needs at least two of each."
        )
    # Customers with both classes stand between the others, so each class is dealt round in turn.
    strata = has_negative.astype(np.int64) - has_positive
    order = np.argsort(2 * strata + draws(distinct, seed, "fold"))
    folds = np.empty(len(distinct), np.int64)
    folds[order] = np.arange(len(distinct)) % min(FOLD_COUNT, positives, negatives)
    return folds[customer_of]


def customer_folds(folds: Array, is_positive: Array) -> list[Fold]:
    """As many of the folds as it takes to judge by."""
    count = int(folds.max()) + 1
    rare_per_fold = _rarer(is_positive) / count
    needed = min(count, ceil(ENOUGH_HELD_OUT / rare_per_fold))
    return [Fold(folds != fold, folds == fold) for fold in range(needed)]


def forward_folds(times: Array, is_positive: Array, horizon: int) -> list[Fold]:
    """The latest stretches of whole dates, each fitted on the rows whose window ends before it.

    None, if there are too few dates. `horizon` is in the unit of the times.
    """
    ordered, folds, stop = np.sort(times), list[Fold](), len(times)
    while (
        len(folds) < FOLD_COUNT
        and sum(_rarer(is_positive[f.held_out]) for f in folds) < ENOUGH_HELD_OUT
    ):
        start = ordered[max(0, stop - ceil(STRETCH * len(times)))]
        fold = Fold(
            times + max(1, horizon) <= start, (times >= start) & (times <= ordered[stop - 1])
        )
        if (
            fold.fitted.mean() < LEAST_FITTED
            or min(_rarer(is_positive[one]) for one in fold) < FEWEST_RARE
        ):
            break
        folds.append(fold)
        stop = int(np.searchsorted(ordered, start))
    return folds


def _rarer(is_positive: Array) -> int:
    return int(min(is_positive.sum(), (~is_positive).sum()))
