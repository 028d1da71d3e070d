"""The walks down sorted keys, which `sorting.py` describes."""

import numpy as np

from liftmark.transforms.common.kernels import Array, kernel
from liftmark.transforms.evaluation.sorting import MAGNITUDE, ONE


@kernel
def _score(key: np.uint64, span: int) -> float:
    if span % 2:
        return -float(np.uint64(key >> ONE).view(np.float64))
    return float(np.uint64(MAGNITUDE - (key >> ONE)).view(np.float64))


@kernel
def collapse(
    keys: Array, spans: Array, groups: Array, scores: Array, is_positive: Array, starts: Array
) -> int:
    """Write one entry for each run of rows with the same group, score and label; count them."""
    entries = 0
    filled = 0
    for span in range(len(spans)):
        start, stop = spans[span]
        for at in range(start, stop):
            key = keys[np.uint64(at)]
            entry = np.uint64(entries)
            groups[entry], scores[entry] = span // 2, _score(key, span)
            is_positive[entry], starts[entry] = key & ONE, filled
            entries += at == start or key != keys[np.uint64(at - 1)]
            filled += 1
    starts[entries] = filled
    return entries


@kernel
def walk(
    keys: Array,
    spans: Array,
    weights: Array | None,
    above: Array,
    table: Array | None,
    ties: Array | None,
) -> tuple[Array, Array]:
    """Walk down the scores, and return each group's correctly ranked pairs and distinct scores.

    `above` holds each group's negative and positive weight before these rows, and is moved past
    them. `table` receives a column per distinct score: the score, its negative and positive weight,
    and both cumulated. `ties` receives each key's column.
    """
    pairs = np.zeros(len(above))
    distinct = np.zeros(len(above), np.int64)
    column = np.uint64(0)
    for group in range(len(above)):
        fp, tp = above[group]
        correct, first_column = 0.0, column
        for span in range(2 * group, 2 * group + 2):
            negative = positive = 0.0
            stop = np.uint64(spans[span, 1])
            for at in range(np.uint64(spans[span, 0]), stop):
                key = keys[at]
                weight = 1.0 if weights is None else weights[at]
                share = np.float64(np.int64(key & ONE))
                positive += weight * share
                negative += weight * (1 - share)
                if ties is not None:
                    ties[at] = column
                if at + ONE < stop and (keys[at + ONE] ^ key) <= ONE:
                    continue
                correct += negative * (tp + 0.5 * positive)
                tp += positive
                fp += negative
                if table is not None:
                    table[0, column] = _score(key, span)
                    table[1, column], table[2, column] = negative, positive
                    table[3, column], table[4, column] = fp, tp
                column += ONE
                negative = positive = 0.0
        pairs[group], distinct[group] = correct, column - first_column
        above[group, 0], above[group, 1] = fp, tp
    return pairs, distinct
