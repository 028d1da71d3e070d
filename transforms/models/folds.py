"""Inner folds of the training rows, for tuning and for out-of-fold scores."""

from math import ceil

import numpy as np

from liftmark.transforms.common.errors import InputError, counted
from liftmark.transforms.common.hashing import draws
from liftmark.transforms.common.kernels import Array

FOLD_COUNT = 5
ENOUGH_HELD_OUT = 3000
"""With this many held-out rows of the rarer class, more folds would only cost time."""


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


def held_out_masks(folds: Array, is_positive: Array) -> list[Array]:
    """The rows of as many folds as it takes to judge by."""
    count = int(folds.max()) + 1
    rare_per_fold = min(is_positive.sum(), (~is_positive).sum()) / count
    return [folds == fold for fold in range(min(count, ceil(ENOUGH_HELD_OUT / rare_per_fold)))]
