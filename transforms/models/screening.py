"""Which columns must not be learned from: blank, constant, id-like, or giving the label away."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from liftmark.transforms.common.errors import listing
from liftmark.transforms.common.findings import Finding
from liftmark.transforms.common.kernels import Array
from liftmark.transforms.common.shards import Shards
from liftmark.transforms.models.features import Feature
from liftmark.transforms.models.leaks import FEWEST_FOR_LEAK, Outcomes
from liftmark.transforms.parsing.kinds import FEW_LEVELS

SIGNAL_Z = 3
FEWEST_FOR_SERIAL = 50
ENOUGH_ROWS, ENOUGH_RARE = 100_000, 1000


class Verdict(NamedTuple):
    note: str | None = None
    """Why the column should be left out."""
    auc: float | None = None
    is_leak: bool = False
    is_useless: bool = False
    """Whether a model would see one value only, so that there is no point in keeping it."""
    doubt: str | None = None
    """Why it may be a leak all the same."""


def screen(
    features: Sequence[Feature],
    columns: Sequence[pl.Series],
    rows: pl.DataFrame,
    folds: Array,
    shards: Shards,
    frequencies: bool,
) -> list[Verdict]:
    """Judge columns on training rows, which have is_positive, weight, customer and a draw."""
    is_positive, drawn = rows["is_positive"].to_numpy(), rows["draw"].to_numpy()
    rare_draws = np.sort(drawn[is_positive if is_positive.mean() <= 0.5 else ~is_positive])
    enough = max(drawn.max() * ENOUGH_ROWS / len(drawn), rare_draws[:ENOUGH_RARE][-1])
    some = drawn <= enough
    customers, weights = (rows[name].to_numpy()[some] for name in ("customer", "weight"))
    outcomes = Outcomes(is_positive[some], weights, customers, folds[some], frequencies)

    def verdict(place: int) -> Verdict:
        feature = features[place]
        if not (cells := feature.values(columns[place])).count():
            return Verdict("it is blank in every training row", is_useless=True)
        values = feature.encode(cells) if feature.is_category else cells.to_numpy()
        found = _verdict(feature, cells.filter(some), values[some], customers, outcomes)
        if (values == values[0]).all():
            note = found.note or "it has the same value in every training row"
            return Verdict(note, is_useless=True)
        return found

    return list(shards.map_here(verdict, range(len(features))))


def column_findings(feature: Feature, verdict: Verdict, is_used: bool) -> Iterator[Finding]:
    name = f"'{feature.name}'"
    if not is_used:
        way_out = "" if verdict.is_useless else " --keep uses it all the same."
        message = f"Left out {name}: {verdict.note}.{way_out}"
        if verdict.is_leak:
            yield Finding("leak", "warning", message)
        else:
            yield Finding("column_left_out", "info", message)
        return
    if verdict.is_leak:
        yield Finding("leak", "warning", f"{name} is used as --keep asks, although {verdict.note}.")
    elif verdict.doubt:
        message = (
            f"{name} may be a leak: {verdict.doubt}. If it is known only after the outcome, "
            "leave it out with --exclude."
        )
        yield Finding("strong_feature", "warning", message)
    if feature.blank_words:
        message = f"In {name}, {listing(feature.blank_words)} is read as blank."
        yield Finding("blank_words", "warning", message)


def _verdict(
    feature: Feature, cells: pl.Series, values: Array, customers: Array, outcomes: Outcomes
) -> Verdict:
    is_blank = cells.is_null().to_numpy()
    auc, sign = outcomes.alone(values, is_blank, feature.is_category)
    if sign and sign.is_plain:
        return Verdict(sign.words, auc, is_leak=True)
    common, rare = outcomes.sizes
    has_signal = auc - 0.5 > SIGNAL_Z * np.sqrt((rare + common + 1) / (12 * rare * common))
    flaw = _flaw(feature, cells, customers, has_signal)
    return Verdict(flaw, auc, doubt=sign.words if sign else None)


def _flaw(feature: Feature, cells: pl.Series, customers: Array, has_signal: bool) -> str | None:
    known = cells.drop_nulls()
    distinct = known.n_unique()
    if distinct < FEWEST_FOR_LEAK or feature.kind not in ("number", "category"):
        return None
    pairs = pl.DataFrame({"customer": customers, "cell": cells}).drop_nulls().n_unique()
    is_personal = distinct >= 0.98 * pairs
    if feature.is_category:
        if is_personal and (len(known) == len(cells) or not has_signal):
            return "it is like an id, with another value for each customer"
        is_noise = distinct > FEW_LEVELS and not has_signal
        return "it has many categories, and they say nothing of the label" if is_noise else None
    if is_personal and distinct >= FEWEST_FOR_SERIAL and (known % 1 == 0).all():
        lowest, highest = known.to_numpy().min(), known.to_numpy().max()
        is_serial = highest - lowest < 3 * distinct
        is_long = lowest >= 1e5 and len(f"{lowest:.0f}") == len(f"{highest:.0f}")
        if is_serial or (is_long and not has_signal):
            return "it is like an id, with another whole number for each customer"
    return None
