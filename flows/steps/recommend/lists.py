"""Publishing each user's list."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from liftmark.config.recommend import RecommendSettings
from liftmark.flows.runtime.run import Run, step
from liftmark.transforms.common.errors import counted
from liftmark.transforms.common.findings import Finding
from liftmark.transforms.common.kernels import Array
from liftmark.transforms.recommend.lists import ListRules
from liftmark.transforms.recommend.methods import POPULAR
from liftmark.transforms.recommend.recipes import Recipe
from liftmark.transforms.recommend.recommendations import recommendations
from liftmark.transforms.recommend.training import Training
from liftmark.transforms.tables import recommend as tables


@step("Make the lists")
def write_lists(
    run: Run[RecommendSettings],
    whole: Training,
    recipe: Recipe,
    allowed: Array,
    names: pl.Series | None,
) -> None:
    settings, table = run.settings, tables.RECOMMENDATIONS
    if names is not None:
        table = table.with_columns(tables.ITEM_NAME | tables.BECAUSE_NAMES)
    rules = ListRules.of(whole, settings.top, settings.fallback, allowed, settings.repeats)
    pieces = recommendations(whole, recipe, rules, names, settings.max_work)
    counts = np.zeros(2, np.int64)

    def counted_pieces() -> Iterator[pl.DataFrame]:
        for piece in pieces:
            counts[:] += len(piece), int((piece["method"] == POPULAR).sum())
            yield piece

    run.write(table, counted_pieces())
    whole.fitted.clear()
    if not counts[0]:
        message = (
            "No user gets a recommendation. Each already has every item that could be offered"
            f"{'' if settings.fallback else ', or the lists need --fallback'}."
        )
        run.findings.append(Finding("no_recommendations", "warning", message))
    if recipe.components and counts[1]:
        message = (
            f"{counts[1]:,} of the {counted(int(counts[0]), 'recommendation')} are popular items "
            f"that fill lists which {recipe.name} left short."
        )
        run.findings.append(Finding("fallback", "info", message))
