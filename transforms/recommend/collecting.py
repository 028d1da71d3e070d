"""From rows, which come in any order and repeat themselves, to interactions."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import timedelta

import numpy as np
import polars as pl

from liftmark.transforms.common.errors import InputError
from liftmark.transforms.common.ids import IdEncoder
from liftmark.transforms.common.kernels import Array, kernel
from liftmark.transforms.common.shards import Handle, Shards
from liftmark.transforms.common.time import MICROSECOND
from liftmark.transforms.recommend.grouping import Load, grouped, inverse, renumbered
from liftmark.transforms.recommend.interactions import Interactions
from liftmark.transforms.recommend.matrix import Matrix

LARGEST_VALUE = 1e50
_CANCELLED = 1e-14
"""What rounding can leave of a total that is 0 on paper, as a share of the amounts."""


@dataclass(frozen=True)
class Merging:
    """How the rows of one pair become one."""

    is_rating: bool = False
    half_life: float | None = None
    keeps_rows: bool = False
    """Whether the pairs will be needed as they stood at some earlier time."""
    as_of: int | None = None
    """The microsecond that ages count from, if not that of the latest row."""


def collect(
    batches: Iterable[pl.DataFrame], row_count: int, merging: Merging, shards: Shards
) -> tuple[Interactions, int]:
    """Each batch has `user` and `item`, may have `value` and `time`, and holds no null.
    Also gives the number of pairs that were dropped because their total is not positive."""
    users, items = IdEncoder(), IdEncoder()
    pieces, extras = _encoded(batches, row_count, users, items, shards)
    (user_ids, by_user), (item_ids, by_item) = shards.map_here(IdEncoder.sorted, [users, items])
    del users, items
    user_numbers = inverse(by_user)

    def column(name: str) -> Load:
        return lambda piece: pieces[piece][name].load().to_series().to_numpy()

    # Sorting by item and then by user puts the rows of a pair side by side.
    columns: list[tuple[Load, type]]
    columns = [(lambda piece: renumbered(column("user")(piece), user_numbers), np.uint32)]
    columns += [(column(name), np.float64) for name in extras]
    starts, (numbers, *carried) = grouped(len(pieces), column("item"), by_item, columns, shards)
    shards.store.release(handle for piece in pieces for handle in piece.values())
    rows, carried = Matrix(starts, numbers, None, len(user_ids)).transposed_with(carried, shards)
    del numbers
    values, times = map(dict(zip(extras, carried, strict=True)).get, ("value", "time"))
    return merged(Interactions(user_ids, item_ids, rows.with_values(values), times), merging)


def _encoded(
    batches: Iterable[pl.DataFrame],
    row_count: int,
    users: IdEncoder,
    items: IdEncoder,
    shards: Shards,
) -> tuple[list[dict[str, Handle]], list[str]]:
    pieces: list[dict[str, Handle]] = []
    extras: list[str] = []
    for batch in batches:
        extras = [name for name in ("value", "time") if name in batch.columns]
        _check_room(row_count, len(extras), shards)
        sides = [(users, batch["user"]), (items, batch["item"])]
        codes = shards.map_here(lambda side: side[0].encode(side[1]), sides)
        arrays = dict(zip(("user", "item"), codes, strict=True))
        arrays |= {name: batch[name].to_physical().cast(pl.Float64).to_numpy() for name in extras}
        if np.abs(arrays.get("value", 0)).max(initial=0) > LARGEST_VALUE:
            raise InputError(f"Values and ratings above {LARGEST_VALUE:g} cannot be multiplied.")
        handles = shards.store.put_all([pl.DataFrame({"column": one}) for one in arrays.values()])
        pieces.append(dict(zip(arrays, handles, strict=True)))
    return pieces, extras


def _check_room(row_count: int, extras: int, shards: Shards) -> None:
    """The rows are held twice while they are sorted. Nothing else is running at that time."""
    needed, room = row_count * 2 * (4 + 8 * extras), 2 * shards.memory
    if needed > room:
        raise InputError(
            f"Sorting {row_count:,} interactions takes about {needed / 1e9:.1f} GB, and --memory "
            f"leaves {room / 1e9:.1f} GB for that. Raise --memory, or read fewer rows or columns."
        )


def merged(given: Interactions, merging: Merging) -> tuple[Interactions, int]:
    """Pairs from sorted rows. The rows are overwritten, unless `merging` keeps them."""
    rows = given.pairs
    values, times = (np.empty(0) if one is None else one for one in (rows.values, given.times))
    # With no values, all there is to a pair is its first time, which later rows cannot change.
    if keeps_rows := merging.keeps_rows and len(values) and len(times):
        rows = replace(rows, starts=rows.starts.copy(), columns=rows.columns.copy())
        values, times = values.copy(), times.copy()
    # Past one microsecond, a shorter half-life changes no order.
    half_life = max((merging.half_life or 0) * (timedelta(days=1) / MICROSECOND), 1.0)
    ages = np.empty(len(times) if merging.half_life else 0)
    now = float(times.max(initial=-np.inf) if merging.as_of is None else merging.as_of)
    returns = 0 if merging.is_rating else np.count_nonzero(values < 0)
    returned = np.zeros(len(rows.starts) if returns else 1, np.int64), np.empty(returns, np.uint32)
    cancelled = 0
    if len(values) or len(times):
        columns = rows.starts, rows.columns, values, times, ages
        cancelled = _merge(*columns, returned, now, half_life, merging.is_rating)
    else:
        _drop_repeats(rows.starts, rows.columns)
    totals, first_times, pair_ages = (
        array[: rows.size] if len(array) else None for array in (values, times, ages)
    )
    pairs = Matrix(rows.starts, rows.columns[: rows.size], totals, rows.width)
    data = replace(given, pairs=pairs, times=first_times, ages=pair_ages)
    if count := returned[0][-1]:
        sent_back = Matrix(returned[0], returned[1][:count], None, rows.width)
        data = replace(data, excluded=(*data.excluded, sent_back))
    if keeps_rows and (pairs.size < given.pairs.size or merging.half_life):
        data = replace(data, rows=given)
    return data, cancelled


@kernel
def _drop_repeats(starts: Array, items: Array) -> None:
    size = first = 0
    for user in range(len(starts) - 1):
        previous = -1
        for row in range(first, starts[user + 1]):
            item = items[np.uint64(row)]
            items[np.uint64(size)] = item
            size += item != previous
            previous = item
        first, starts[user + 1] = starts[user + 1], size


@kernel
def _plus(total: tuple[float, float], amount: float) -> tuple[float, float]:
    """A sum with its rounding error beside it (Knuth), so that the order of rows cannot show."""
    high = total[0] + amount
    added = high - total[0]
    return high, total[1] + ((total[0] - (high - added)) + (amount - added))


@kernel
def _merge(
    starts: Array,
    items: Array,
    values: Array,
    times: Array,
    ages: Array,
    returned: tuple[Array, Array],
    now: float,
    half_life: float,
    is_rating: bool,
) -> int:
    """Make each run of one item a single entry, in place. Gives the number of cancelled pairs,
    and fills `returned` with the starts and the items of those that had a negative row."""
    size = first = cancelled = returns = 0
    for user in range(len(starts) - 1):
        while first < starts[user + 1]:
            last = first + 1
            while last < starts[user + 1] and items[last] == items[first]:
                last += 1
            earliest, latest = np.inf, -np.inf
            for row in range(first, last if len(times) else first):
                if is_rating or not len(values) or values[row] > 0:
                    earliest, latest = min(earliest, times[row]), max(latest, times[row])
            total = gained = left = (0.0, 0.0)
            standing, has_return = 0, False
            for row in range(first, last):
                if is_rating and len(times) and times[row] < latest:
                    continue
                value = values[row] if len(values) else 1.0
                gain = 1.0 if is_rating else max(value, 0.0)
                total, gained, standing = _plus(total, value), _plus(gained, gain), standing + 1
                has_return |= value < 0
                if len(ages) and gain:
                    left = _plus(left, gain * np.exp2((times[row] - latest) / half_life))
            if is_rating or total[0] + total[1] > _CANCELLED * (gained[0] + gained[1]):
                items[size] = items[first]
                if len(values):
                    values[size] = (total[0] + total[1]) / (standing if is_rating else 1)
                if len(times):
                    times[size] = earliest
                if len(ages):
                    share = (left[0] + left[1]) / (gained[0] + gained[1])
                    ages[size] = (now - latest) / half_life - np.log2(share)
                size += 1
            else:
                cancelled += 1
                if has_return:
                    returned[1][returns] = items[first]
                    returns += 1
            first = last
        starts[user + 1] = size
        if len(returned[1]):
            returned[0][user + 1] = returns
    return cancelled
