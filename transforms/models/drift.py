"""How far the rows being scored have moved from those of training."""

from collections import Counter
from collections.abc import Iterator, Sequence
from threading import Lock
from typing import Self

import numpy as np
import polars as pl
from pydantic import model_validator

from liftmark.transforms.common.errors import InputError, counted, listing
from liftmark.transforms.common.findings import Finding
from liftmark.transforms.common.kernels import Array
from liftmark.transforms.evaluation.stability import psi
from liftmark.transforms.models.features import BLANK, OTHER, Feature, SavedPart
from liftmark.transforms.tables.models import FEATURE_DRIFT

LARGE_PSI = 0.25
MOST_EXAMPLES = 5
TIED_SHARE = 0.1
"""A value with this share of the rows has a bin to itself, which no fall from it can hide in."""
MOST_NAMED = 3
IMPORTANT, MUCH_UNKNOWN, MANY_UNKNOWN = 0.05, 0.25, 20
"""A feature of this importance, newly unknown in this share and count of rows, spoils a list."""


class Profile(SavedPart):
    """The share of rows in each bin. Blanks come first; then codes, or ranges between edges."""

    edges: list[float] | None
    shares: list[float]

    @classmethod
    def of(cls, values: Array, code_count: int = 0) -> Self:
        edges = None
        if not code_count:
            known = np.sort(values[~np.isnan(values)])
            deciles = np.unique(known[len(known) * np.arange(1, 10) // 10]) if len(known) else known
            ties = known.searchsorted(deciles, "right") - known.searchsorted(deciles)
            below = np.nextafter(deciles[ties > max(1, TIED_SHARE * len(known))], -np.inf)
            edges = np.union1d(deciles, below[np.isfinite(below)]).tolist()
        counts = _counts(values, edges, code_count)
        return cls(edges=edges, shares=(counts / len(values)).tolist())

    def count(self, values: Array) -> Array:
        return _counts(values, self.edges, len(self.shares))

    def hides(self, values: Array) -> bool:
        """Whether some of the values share a bin with a common one, as format 1 let them."""
        bounds = [-np.inf, *(self.edges or ())]
        return any(
            share > 2 * TIED_SHARE * (1 - self.shares[BLANK])
            and ((low < values) & (values < high)).any()
            for low, high, share in zip(bounds, bounds[1:], self.shares[1:], strict=False)
        )

    def psi(self, counts: Array) -> float:
        return psi(np.array(self.shares), counts / counts.sum())

    def has_shifted(self, counts: Array) -> bool:
        """Whether the PSI is large, beyond what so few rows would give by chance."""
        by_chance = 10 * np.count_nonzero(self.shares) / counts.sum()
        return bool(self.psi(counts) > max(LARGE_PSI, by_chance))

    @model_validator(mode="after")
    def _a_share_for_each_bin(self) -> Self:
        if self.edges is not None and len(self.shares) != len(self.edges) + 2:
            raise ValueError("a profile's edges and shares do not fit together")
        return self


def _counts(values: Array, edges: list[float] | None, code_count: int) -> Array:
    if edges is None:
        return np.bincount(values.astype(np.intp), minlength=code_count)
    known = np.count_nonzero(values == values)
    above = [len(values), known, *(np.count_nonzero(values > edge) for edge in edges), 0]
    return -np.diff(np.array(above))


def placeholder_findings(feature: Feature, found: Counter[str], rows: str) -> Iterator[Finding]:
    if found:
        outcome = (
            "These models, saved by an earlier Liftmark, take it at face value. Train again."
            if feature.is_of_format_1
            else "It is read as blank."
        )
        message = (
            f"In {counted(found.total(), rows)}, '{feature.name}' is {listing(sorted(found))}, "
            f"which lies far from its other values and stands for none. {outcome}"
        )
        yield Finding("placeholder", "warning", message)


class Drift:
    """Counts rows into the training bins, batch by batch and from any thread."""

    def __init__(self, features: Sequence[Feature], profiles: Sequence[Profile]) -> None:
        self._features = features
        self._profiles = profiles
        self._counts = [np.zeros(len(profile.shares), np.int64) for profile in profiles]
        self._unseen: list[list[str]] = [[] for _ in features]
        self._placeholders: list[Counter[str]] = [Counter() for _ in features]
        self._hidden: set[str] = set()
        self._lock = Lock()

    def add(self, values: Array, columns: Sequence[pl.Series]) -> None:
        for place, feature in enumerate(self._features):
            counts, examples = self._profiles[place].count(values[place]), []
            if feature.is_category and counts[OTHER]:
                unseen = columns[place].filter(values[place] == OTHER).unique()
                examples = unseen.bottom_k(MOST_EXAMPLES).to_list()
            placeholders = feature.placeholder_counts(columns[place])
            if feature.is_of_format_1 and self._profiles[place].hides(values[place]):
                self._hidden.add(feature.name)
            with self._lock:
                self._placeholders[place] += placeholders
                self._counts[place] += counts
                self._unseen[place] = sorted({*self._unseen[place], *examples})[:MOST_EXAMPLES]

    def table(self) -> pl.DataFrame:
        rows = [
            (
                feature.name,
                profile.psi(counts),
                profile.shares[BLANK],
                counts[BLANK] / counts.sum(),
                counts[OTHER] if feature.is_category else 0,
            )
            for feature, profile, counts, _ in self._each()
        ]
        table = pl.DataFrame(rows, schema=FEATURE_DRIFT.schema, orient="row")
        return table.sort("psi", "feature", descending=[True, False])

    def refuse_unknown(self, importance: Sequence[float]) -> None:
        for (feature, profile, counts, examples), share in zip(
            self._each(), importance, strict=True
        ):
            unknown = [BLANK, OTHER] if feature.is_category else [BLANK]
            rows, usual = counts[unknown].sum(), sum(profile.shares[code] for code in unknown)
            excess = rows - usual * counts.sum()
            if share >= IMPORTANT and excess >= max(MANY_UNKNOWN, MUCH_UNKNOWN * counts.sum()):
                new = f" or in a new category, such as {listing(examples)}," if examples else ""
                known = f" They know {listing(feature.levels)}." if examples else ""
                raise InputError(
                    f"'{feature.name}' is blank{new} in {rows / counts.sum():.0%} of the rows, "
                    f"against {usual:.0%} in training, and the models rely on it.{known} Export "
                    "it as in training, train again, or pass --allow-unknown to score all the same."
                )

    def unseen_findings(self) -> Iterator[Finding]:
        for (feature, profile, counts, _), placeholders in zip(
            self._each(), self._placeholders, strict=True
        ):
            found = placeholder_findings(feature, placeholders, "listed row")
            # Where the whole feature has moved, that is the warning.
            is_minor = profile.has_shifted(counts)
            yield from (one._replace(severity="info") if is_minor else one for one in found)
        for feature, profile, counts, examples in self._each():
            # Where training pooled rare categories, as many again are to be expected.
            if examples and counts[OTHER] / counts.sum() > 1.5 * profile.shares[OTHER]:
                rule = (
                    "They are scored as the rare categories of training are."
                    if profile.shares[OTHER]
                    else "They take the larger side of each split, and an average effect."
                )
                yield Finding(
                    "unseen_category",
                    "warning",
                    f"In {counted(int(counts[OTHER]), 'row')}, '{feature.name}' has a category "
                    f"that the models do not know, such as {listing(examples)}. {rule}",
                )

    def shift_findings(self) -> Iterator[Finding]:
        shifted = sorted(
            (-profile.psi(counts), feature.name)
            for feature, profile, counts, _ in self._each()
            if profile.has_shifted(counts)
        )
        for index, name in shifted[:MOST_NAMED]:
            message = (
                f"'{name}' has shifted a long way since training: PSI {-index:.2f}. "
                "Check how it is exported, or train again."
            )
            yield Finding("feature_drift", "warning", message)
        if rest := shifted[MOST_NAMED:]:
            message = f"And {counted(len(rest), 'more feature')}: see feature_drift."
            yield Finding("feature_drift", "warning", message)
        if self._hidden:
            message = (
                f"The drift of {listing(sorted(self._hidden))} cannot be measured from these "
                "models, and may be larger than feature_drift shows: an earlier Liftmark saved "
                "them with a common value and those below it in one bin. Train again."
            )
            yield Finding("feature_drift", "warning", message)

    def _each(self) -> Iterator[tuple[Feature, Profile, Array, list[str]]]:
        return zip(self._features, self._profiles, self._counts, self._unseen, strict=True)
