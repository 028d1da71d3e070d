"""The nearest neighbours of items or of users."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np
import polars as pl

from liftmark.transforms.common.errors import InputError, counted, listing
from liftmark.transforms.common.findings import Finding
from liftmark.transforms.common.kernels import Array
from liftmark.transforms.common.shards import Shards
from liftmark.transforms.recommend.interactions import Interactions
from liftmark.transforms.recommend.matrix import Matrix
from liftmark.transforms.recommend.measures import MEASURES, WEIGHTINGS, Centre
from liftmark.transforms.recommend.parameters import Parameters, Side, Weights
from liftmark.transforms.recommend.product import (
    ROUNDING_NOISE,
    CountProduct,
    Product,
    SumProduct,
)

_NO_SIZE = 1e-200
"""A vector whose squares sum to less than this has no direction."""
_FEW = 20
"""A few are no more than this many, and no more than one in a hundred."""
_HUGE = 10_000
_OUTLIER_RATIO = 10
_OUTLIER_WORK = 0.01
_SHARED = {"items": "user", "users": "item"}


def similarity_work(pairs: Matrix, of: Side) -> float:
    """Every two items of a user are one step, or every two users of an item."""
    return float(np.square(_lengths(pairs, of).astype(np.float64)).sum())


def work_limit(pairs: Matrix, of: Side, max_work: float) -> float:
    """Less is spent where most of it would go on outliers, such as bots: users with a huge number
    of items, and ten times that of anyone else. For users, swap the words."""
    lengths = _lengths(pairs, of)
    longest = np.sort(lengths[lengths >= _HUGE / _OUTLIER_RATIO])[::-1].astype(np.float64)
    is_apart = (longest >= _HUGE) & (longest >= _OUTLIER_RATIO * np.append(longest[1:], 0))
    # If all are that long, none stands out.
    is_apart &= np.arange(1, len(longest) + 1) < np.count_nonzero(lengths)
    theirs = np.square(longest).cumsum()[is_apart].max(initial=0)
    return max_work * (_OUTLIER_WORK if 2 * theirs > similarity_work(pairs, of) else 1)


def check_similarity_work(data: Interactions, of: Side, max_work: float) -> None:
    limit = work_limit(data.pairs, of, max_work)
    if (work := similarity_work(data.pairs, of)) > limit:
        raise InputError(
            f"Comparing all {of} takes about {work:.2g} steps, and {limit_text(limit, max_work)}. "
            f"{heaviest(data, of)}, or raise --max-work."
        )


def limit_text(limit: float, max_work: float) -> str:
    why = f" ({_OUTLIER_WORK:.0%} of --max-work, as outliers take most of them)"
    return f"the limit is {limit:g}{why if limit == max_work * _OUTLIER_WORK else ''}"


def heaviest(data: Interactions, of: Side) -> str:
    """The start of the advice on a refusal: who costs most, and how to leave them out."""
    other, lengths = _SHARED[of], _lengths(data.pairs, of)
    name = getattr(data, f"{other}s")[int(lengths.argmax())]
    return (
        f"The heaviest {other} is '{name}', with {counted(int(lengths.max()), of[:-1])}. "
        f"Leave such {other}s out with --max-{of}-per-{other} N"
    )


def dominance(data: Interactions, of: Side) -> Iterator[Finding]:
    """A warning if a few users make most of the links between items, or the other way round."""
    other, lengths = _SHARED[of], _lengths(data.pairs, of)
    links = lengths * (lengths - 1.0)
    few = np.flatnonzero(links > links.sum() / 1000)  # Spares a sort of them all.
    few = few[np.argsort(-links[few], kind="stable")][: min(_FEW, np.count_nonzero(lengths) // 100)]
    shares = links[few].cumsum() / max(links.sum(), 1)
    if (count := int(np.count_nonzero(shares <= 0.5)) + 1) > len(few):
        return
    names = listing(getattr(data, f"{other}s").gather(few[:count]))
    message = (
        f"{shares[count - 1]:.0%} of the links between two {of} come from just "
        f"{counted(count, other)} with {lengths[few[count - 1]]:,} {of} or more: {names}. "
        f"If that is not typical use, leave such {other}s out with --max-{of}-per-{other} N."
    )
    yield Finding(f"heavy_{other}s", "warning", message)


def _lengths(pairs: Matrix, of: Side) -> Array:
    return pairs.lengths() if of == "items" else pairs.column_counts()


def centred(vectors: Matrix, centre: Centre) -> Matrix:
    values = vectors.weights()
    if centre == "own":
        means = vectors.per_entry(vectors.row_sums(values) / vectors.lengths().clip(1))
    else:
        sums = np.bincount(vectors.columns, values, vectors.width)
        means = (sums / vectors.column_counts().clip(1))[vectors.columns]
    offsets = values - means
    # Ratings that are all 0.1 must not get a direction from the rounding of their mean.
    offsets[np.abs(offsets) <= ROUNDING_NOISE * np.abs(means)] = 0
    return vectors.with_values(offsets)


def similarity_product(
    data: Interactions,
    of: Side,
    weights: Weights,
    parameters: Parameters,
    shards: Shards,
    allowed: Array | None = None,
) -> Product:
    """Only the `allowed` can be neighbours. The others still count in every similarity."""
    measure, weighting = MEASURES[parameters.similarity], WEIGHTINGS[parameters.weighting]

    def vectors(by_user: Matrix) -> Matrix:
        return by_user.transposed(shards) if of == "items" else by_user

    by_user = data.weighted(
        "values" if measure.centre else weights if measure.weighted else "binary", of
    )
    left = vectors(by_user)
    if measure.centre:
        left = centred(left, measure.centre)
        # Only now, or an old top rating would fall below the mean and count as a dislike.
        if weights == "decayed" and data.ages is not None:
            decay = vectors(by_user.with_values(data.decay(of))).weights()
            left = left.with_values(left.weights() * decay)
    if weighting:
        left = left.with_values(weighting(left))
    is_unchanged = of == "items" and not measure.centre and not weighting
    right = by_user if is_unchanged else left.transposed(shards)
    total = right.filled_rows()
    if allowed is not None and not allowed.all():
        right = right.where(allowed[right.columns])
    product: Product
    if left.values is None:
        asymmetry, k = parameters.asymmetry, parameters.neighbors
        product = CountProduct.of(left, right, measure.formula, total, asymmetry, k)
    else:
        product = _by_weights(left, right, total, parameters)
    return replace(product, min_support=parameters.min_support, shrink=parameters.shrink)


def _by_weights(left: Matrix, right: Matrix, total: int, parameters: Parameters) -> Product:
    formula = MEASURES[parameters.similarity].formula
    sizes, which = np.unique(left.row_sums(np.square(left.weights())), return_inverse=True)

    def factor(own: float, other: float) -> float:
        return (
            formula(1, own, other, total, parameters.asymmetry) if own * other > _NO_SIZE else 0.0
        )

    return replace(
        SumProduct.plain(left, right.narrowed(), parameters.neighbors).without_diagonal(),
        row_scales=np.array([factor(size, 1) for size in sizes.tolist()])[which] / factor(1, 1),
        column_scales=np.array([factor(1, size) for size in sizes.tolist()])[which],
        floor=ROUNDING_NOISE if left.weights().min(initial=0) < 0 else 0.0,
        ceiling=1.0,
    )


def similarity_table(
    data: Interactions,
    of: Side,
    weights: Weights,
    parameters: Parameters,
    shards: Shards,
    names: pl.Series | None = None,
    allowed: Array | None = None,
) -> Iterator[pl.DataFrame]:
    product, ids = (
        similarity_product(data, of, weights, parameters, shards, allowed),
        getattr(data, of),
    )
    work = partial(_rows, product, f"{of.removesuffix('s')}_id", ids, names)
    rows = np.arange(len(ids)) if allowed is None else np.flatnonzero(allowed)
    return chain.from_iterable(product.stream(work, rows, shards, f"Similar {of}"))


def _rows(
    product: Product, key: str, ids: pl.Series, names: pl.Series | None, rows: Array
) -> list[pl.DataFrame]:
    lists, support = product.best(rows)
    owners, neighbors = pl.Series(lists.per_entry(rows.astype(np.uint32))), pl.Series(lists.columns)
    columns = {
        key: ids.gather(owners),
        "neighbor_id": ids.gather(neighbors),
        "rank": lists.places(first=1),
        "similarity": lists.values,
        "support": support.astype(np.int64),
    }
    if names is not None:
        columns |= {"item_name": names.gather(owners), "neighbor_name": names.gather(neighbors)}
    return [pl.DataFrame(columns)]
