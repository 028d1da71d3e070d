"""The published lists, with the reason for each row."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import polars as pl
from numba import uint64 as at

from liftmark.transforms.common.errors import InputError
from liftmark.transforms.common.kernels import Array, kernel, read_only
from liftmark.transforms.recommend.blocks import over_blocks
from liftmark.transforms.recommend.lists import ListRules, blend_shares
from liftmark.transforms.recommend.matrix import Arrays, Matrix
from liftmark.transforms.recommend.methods import POPULAR
from liftmark.transforms.recommend.parameters import Side
from liftmark.transforms.recommend.product import STEPS_PER_RESULT, SumProduct
from liftmark.transforms.recommend.recipes import Recipe
from liftmark.transforms.recommend.selecting import TIE
from liftmark.transforms.recommend.top_k import fetch_rows
from liftmark.transforms.recommend.training import Training

REASONS = 3


def recommendations(
    training: Training, recipe: Recipe, rules: ListRules, names: pl.Series | None, max_work: float
) -> Iterator[pl.DataFrame]:
    """Fit the recipe at once. The lists of all users are made as they are read."""
    scorers = [training.fit(component) for component in recipe.components]
    depth = rules.top if len(scorers) == 1 else rules.blend_depth
    products = [rules.product(scorer, depth) for scorer in scorers]
    # Where lists of neighbours pile up on a few, this is more than was estimated before the fit.
    if (work := sum(product.work() for product in products)) > max_work:
        raise InputError(
            f"Scoring all users takes about {work:.2g} steps, and the limit is {max_work:g}. "
            "Lower --neighbors, leave bots out with --max-items-per-user N, or raise --max-work."
        )
    ids: dict[Side, pl.Series] = {"users": training.data.users, "items": training.data.items}
    lister = _Lister(recipe, products, [scorer.through for scorer in scorers], rules, ids, names)
    users = np.arange(len(ids["users"]), dtype=np.uint32)
    steps = np.full(len(users), 1.0 * STEPS_PER_RESULT * rules.top)
    steps += sum(product.steps(users) for product in products)
    return chain.from_iterable(over_blocks(lister, users, steps, depth, training.shards, "Lists"))


@dataclass(frozen=True)
class _Lister:
    recipe: Recipe
    products: Sequence[SumProduct]
    through: Sequence[Side]
    rules: ListRules
    ids: Mapping[Side, pl.Series]
    names: pl.Series | None

    def __call__(self, users: Array) -> list[pl.DataFrame]:
        ranked = [product.best(users).lists for product in self.products]
        own = self.rules.combined(
            users, ranked, [component.weight for component in self.recipe.components]
        )
        lists = self.rules.filled(users, own, is_baseline=not ranked)
        places, items = lists.places(), pl.Series(lists.columns)
        is_own = places < lists.per_entry(own.lengths())
        rows = {
            "user_id": self.ids["users"].gather(lists.per_entry(users)),
            "item_id": self.ids["items"].gather(items),
            "rank": places + 1,
            "score": lists.weights(),
            "method": pl.Series([POPULAR, self.recipe.name]).gather(is_own.astype(np.uint32)),
        }
        named = {} if self.names is None else {"item_name": self.names.gather(items)}
        because = self._because(users, own, ranked)
        if lists.size > own.size:
            because = because.select(
                pl.all().gather(_or_null(np.where(is_own, is_own.cumsum(), 0) - 1))
            )
        return [pl.DataFrame(rows | named).hstack(because)]

    def _because(self, users: Array, lists: Matrix, ranked: Sequence[Matrix]) -> pl.DataFrame:
        """For each row, the reasons of the component that added most to its score."""
        reasons = np.full((lists.size, REASONS), -1, np.int32)
        leader, most = np.zeros(lists.size, np.uint32), np.full(lists.size, -np.inf)
        for number, (component, product, side) in enumerate(
            zip(self.recipe.components, self.products, self.through, strict=True)
        ):
            allowed = read_only(self.rules.allowed[: None if side == "items" else 0])
            found, added = np.full_like(reasons, -1), np.zeros(lists.size)
            matrices = product.left.arrays, product.right.arrays, lists.arrays
            _strongest(read_only(users), *matrices, allowed, lists.width, found, added)
            if len(ranked) == 1:
                reasons = found
                break
            added *= lists.per_entry(blend_shares(ranked[number], component.weight))
            leads = added > most * (1 + TIE)
            reasons[leads], leader[leads], most[leads] = found[leads], number, added[leads]
        kind = pl.Series("because_kind", self.through, pl.String).gather(leader)
        frame = pl.DataFrame([kind])
        texts = {"because": (self.ids, ", ")}
        if self.names is not None:
            texts["because_names"] = {"items": self.names.fill_null(self.ids["items"])}, "; "
        for column, (labels, separator) in texts.items():
            sides = [side for side in labels if side in self.through]
            listed = [
                _listed(labels[side], reasons, (kind == side).to_numpy(), separator)
                for side in sides
            ]
            frame = frame.with_columns(pl.coalesce(*listed, pl.lit(None, pl.String)).alias(column))
        return frame


def _or_null(numbers: Array) -> pl.Series:
    return pl.Series(numbers).cast(pl.UInt32, strict=False)


def _listed(labels: pl.Series, reasons: Array, applies: Array, separator: str) -> pl.Expr:
    chosen = reasons if applies.all() else np.where(applies[:, None], reasons, -1)
    each = [pl.lit(labels.gather(_or_null(chosen[:, place]))) for place in range(REASONS)]
    return pl.when(each[0].is_not_null()).then(
        pl.concat_str(each, separator=separator, ignore_nulls=True)
    )


@kernel
def _strongest(
    users: Array,
    left: Arrays,
    right: Arrays,
    lists: Arrays,
    allowed: Array,
    width: int,
    reasons: Array,
    totals: Array,
) -> None:
    """For each listed item, the largest terms of its score, and the sum of all of them.
    Only the `allowed` are given as reasons, unless that is empty."""
    (left_starts, via, weights), (starts, columns, values) = left, right
    listed_at = np.zeros(width, np.uint16)
    amounts = np.zeros((len(totals), REASONS))
    hits = np.empty(width + 1, np.int64)
    few_values = values[:0]  # Too few of them are read to be worth fetching ahead.
    for row, user in enumerate(users):
        first, count = lists[0][row], lists[0][row + 1] - lists[0][row]
        for place in range(count):
            listed_at[lists[1][first + place]] = place + 1
        for entry in range(left_starts[user], left_starts[user + 1]):
            fetch_rows(starts, columns, few_values, via, entry)
            middle, found = via[entry], 0
            may_show = not len(allowed) or allowed[middle]
            if len(values) > len(columns):
                for found in range(count):
                    hits[found] = starts[middle] + lists[1][first + found]
                found = count
            else:
                for place in range(at(starts[middle]), at(starts[middle + 1])):
                    hits[at(found)] = place
                    found += listed_at[columns[place]] != 0
            for hit in range(found):
                place = hits[hit]
                item = columns[place] if len(columns) else place - starts[middle]
                out = at(first + listed_at[item] - 1)
                amount = weights[entry] if len(weights) else 1.0
                amount *= values[place] if len(values) else 1.0
                totals[out] += amount
                rank = REASONS
                while rank and amount > 0 and may_show:
                    rival, rival_id = amounts[out, rank - 1], reasons[out, rank - 1]
                    if amount <= rival * (1 - TIE if middle < rival_id else 1 + TIE):
                        break
                    if rank < REASONS:
                        amounts[out, rank], reasons[out, rank] = rival, rival_id
                    rank -= 1
                    amounts[out, rank], reasons[out, rank] = amount, middle
        for place in range(count):
            listed_at[lists[1][first + place]] = 0
