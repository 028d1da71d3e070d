"""What a model is given, and what it must provide."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Protocol, Self, TypeVar

import numpy as np
import polars as pl

from liftmark.transforms.common.hashing import mixed, number_hashes
from liftmark.transforms.common.kernels import Array
from liftmark.transforms.common.shards import Shards
from liftmark.transforms.models.features import Feature, SavedPart
from liftmark.transforms.models.folds import Fold
from liftmark.transforms.tables.declaration import Table

Tuning = dict[str, int | float]
Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


class Options(Protocol):
    """The settings that models read."""

    @property
    def seed(self) -> int: ...
    @property
    def max_depth(self) -> int: ...
    @property
    def min_leaf_rows(self) -> int | None: ...
    @property
    def prune(self) -> bool: ...


@dataclass(frozen=True, eq=False)
class Rows:
    """Encoded rows to learn from."""

    features: Sequence[Feature]
    values: Array
    """Float64, a row for each feature and a column for each customer."""
    is_positive: Array
    weights: Array
    """All above zero."""
    threads: int = 1
    """How many a fit may use. No result depends on it."""

    def __len__(self) -> int:
        return len(self.is_positive)

    @property
    def relative_weights(self) -> Array:
        """Weights that average 1, so that their scale does not change a penalty."""
        return np.asarray(self.weights / self.weights.mean())

    def where(self, chosen: Array) -> Self:
        return self.take(np.flatnonzero(chosen))

    def take(self, places: Array) -> Self:
        return replace(
            self,
            values=self.values.take(places, axis=1),
            is_positive=self.is_positive[places],
            weights=self.weights[places],
        )

    def order_by_content(self, customers: Array) -> Array:
        """An order that the file's own does not change, so that no float sum does either."""
        hashes = mixed(customers + self.is_positive)
        for values in (*self.values, self.weights):
            hashes = hashes * np.uint64(31) + number_hashes(values)
        return np.argsort(hashes)

    def map(self, work: Callable[[Item], Outcome], items: Sequence[Item]) -> list[Outcome]:
        return list(Shards(workers=self.threads).map_here(work, items))


class Model(SavedPart):
    """A fitted model. Its fields are saved and loaded as JSON.

    To add a kind, subclass this in a file `model_<name>.py`. Import its library inside `tune` and
    `fit`, so that scoring does not wait for it.
    """

    @classmethod
    def lacks(cls) -> str | None:
        """What must be installed before this kind can be fitted on this machine."""
        return None

    @classmethod
    @abstractmethod
    def tune(
        cls, rows: Rows, folds: Sequence[Fold], options: Options
    ) -> tuple[Tuning, list[Array]]:
        """Choose a tuning, and with it score each fold by a fit on that fold's `fitted` rows."""

    @classmethod
    @abstractmethod
    def fit(cls, rows: Rows, tuning: Tuning, options: Options) -> Self: ...

    @abstractmethod
    def predict(self, values: Array) -> Array:
        """Each customer's chance of being positive, to the bit the same in any batch."""

    @abstractmethod
    def explain(self, values: Array) -> Array:
        """How far each of `values` moves its customer's score up from the average."""

    @abstractmethod
    def suits(self, features: Sequence[Feature]) -> bool:
        """Whether a model that was loaded can be applied to these features."""

    def tables(self, rows: Rows) -> Iterator[tuple[Table, pl.DataFrame]]:
        """The tables that only this kind of model has, given the rows that it was fitted on."""
        yield from ()
