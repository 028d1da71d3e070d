"""Logistic regression with a ridge penalty, fitted by scikit-learn."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, Self

import numpy as np
import polars as pl

from liftmark.transforms.common.kernels import Array
from liftmark.transforms.evaluation.calibration import sigmoid
from liftmark.transforms.models.contract import Model, Options, Rows, Tuning
from liftmark.transforms.models.features import Feature, SavedPart
from liftmark.transforms.models.folds import Fold
from liftmark.transforms.tables.declaration import Table
from liftmark.transforms.tables.models import COEFFICIENTS

PENALTIES = (1000, 300, 100, 30, 10, 3, 1, 0.1)
TAIL = 0.005
"""The share of a number's values at each end that are capped, so that no outlier sets its slope."""
SKEWED, SKEW_ROWS = 1, 100_000
LARGEST = 1e200
"""Numbers are capped here too, so that their sums and differences stay finite."""


class Term(SavedPart):
    """One feature's part of the log-odds. It is 0 on average, and for a value never seen."""

    by_code: tuple[float, ...] = ()
    slope: float = 0
    centre: float = 0
    lowest: float = 0
    highest: float = 0
    if_known: float = 0
    if_blank: float = 0
    log_unit: float = 0
    """If above 0, the slope and the centre are those of the number's logarithm in this unit."""

    def of(self, values: Array) -> Array:
        if self.by_code:
            return np.array(self.by_code)[values.astype(np.intp)]
        numbers = _logged(values.clip(self.lowest, self.highest), self.log_unit)
        known = (numbers - self.centre) * self.slope + self.if_known
        return np.where(np.isnan(values), self.if_blank, known)


class Logistic(Model):
    intercept: float
    terms: list[Term]

    @classmethod
    def tune(
        cls, rows: Rows, folds: Sequence[Fold], options: Options
    ) -> tuple[Tuning, list[Array]]:
        from sklearn.metrics import log_loss

        def tuned(logs: int) -> tuple[float, Tuning, list[Array]]:
            def try_penalties(fold: Fold) -> tuple[list[Array], list[float]]:
                held_out = rows.where(fold.held_out)
                models = cls._path(rows.where(fold.fitted), PENALTIES, bool(logs))
                tried = [model.predict(held_out.values) for model in models]
                loss = partial(log_loss, held_out.is_positive, sample_weight=held_out.weights)
                return tried, [loss(scores, normalize=False) for scores in tried]

            scores, losses = zip(*map(try_penalties, folds), strict=True)
            best = int((totals := np.sum(losses, axis=0)).argmin())
            tuning: Tuning = {"penalty": PENALTIES[best], "logs": logs}
            return totals[best], tuning, [tried[best] for tried in scores]

        numbers = (v for f, v in zip(rows.features, rows.values, strict=True) if not f.is_category)
        with _one_blas_thread():
            tried = rows.map(tuned, [0, 1] if any(map(_log_unit, numbers)) else [0])
        _, tuning, scores = min(tried, key=lambda one: one[0])
        return tuning, scores

    @classmethod
    def fit(cls, rows: Rows, tuning: Tuning, options: Options) -> Self:
        with _one_blas_thread():
            return next(cls._path(rows, [tuning["penalty"]], bool(tuning.get("logs"))))

    @classmethod
    def _path(cls, rows: Rows, penalties: Sequence[float], logs: bool) -> Iterator[Self]:
        """A model for each penalty, each fit starting from the one before."""
        from sklearn.linear_model import LogisticRegression

        weights = rows.relative_weights
        blocks = [
            _Categories(values, weights, feature)
            if feature.is_category
            else _Numbers(values, weights, _log_unit(values) if logs else 0)
            for feature, values in zip(rows.features, rows.values, strict=True)
        ]
        starts = np.cumsum([0, *(block.width for block in blocks)])
        design = _design(blocks, starts, rows.values)
        regression = LogisticRegression(max_iter=2000, tol=1e-5, warm_start=True)
        for penalty in penalties:
            # Lighter rows are a heavier penalty, whose own parameter changes name in 1.10.
            regression.fit(design, rows.is_positive, weights / penalty)
            parts = np.split(regression.coef_[0], starts[1:-1])
            terms, means = zip(
                *(b.term(p) for b, p in zip(blocks, parts, strict=True)), strict=True
            )
            yield cls(intercept=regression.intercept_[0] + sum(means), terms=list(terms))

    def predict(self, values: Array) -> Array:
        log_odds = np.full(values.shape[1], self.intercept)
        for term, column in zip(self.terms, values, strict=True):
            log_odds += term.of(column)
        return sigmoid(log_odds)

    def explain(self, values: Array) -> Array:
        return np.array([term.of(column) for term, column in zip(self.terms, values, strict=True)])

    def suits(self, features: Sequence[Feature]) -> bool:
        return [len(term.by_code) for term in self.terms] == [f.code_count for f in features]

    def tables(self, rows: Rows) -> Iterator[tuple[Table, pl.DataFrame]]:
        """The log-odds are the intercept plus each coefficient times its term."""
        intercept = self.intercept
        records: list[tuple[str | None, str, float, float | None, float | None]] = []
        for feature, term in zip(rows.features, self.terms, strict=True):
            name = feature.name
            if feature.is_category:
                records += [
                    (name, f"{name} = {feature.code_names([code])[0]}", effect, None, None)
                    for code, effect in enumerate(term.by_code)
                    if effect
                ]
                continue
            at_zero = term.if_known - term.slope * term.centre
            intercept += at_zero
            unit = term.log_unit
            title = f"ln(1 + {feature.title} / {unit!r})" if unit else feature.title
            records.append((name, title, term.slope, term.lowest, term.highest))
            if term.if_blank != term.if_known:
                records.append((name, f"{name} is blank", term.if_blank - at_zero, None, None))
        schema = COEFFICIENTS.schema
        del schema["odds_ratio"]
        records.insert(0, (None, "(intercept)", intercept, None, None))
        table = pl.DataFrame(records, schema=schema, orient="row")
        yield COEFFICIENTS, table.with_columns(odds_ratio=pl.col("coefficient").exp())


class _Categories:
    """A 0/1 column for each code."""

    def __init__(self, codes: Array, weights: Array, feature: Feature) -> None:
        self.width = feature.code_count
        self._shares = np.bincount(codes.astype(np.intp), weights, self.width) / weights.sum()

    def entries(self, codes: Array) -> tuple[Array, Array | float]:
        return codes, 1.0

    def term(self, coefficients: Array) -> tuple[Term, float]:
        mean = float((coefficients * self._shares).sum())
        return Term(by_code=np.where(self._shares > 0, coefficients - mean, 0).tolist()), mean


class _Numbers:
    """A column for the capped and standardised number, and a 0/1 column for a blank."""

    width = 2

    def __init__(self, numbers: Array, weights: Array, log_unit: float) -> None:
        self._log_unit = log_unit
        is_blank = np.isnan(numbers)
        self._blank_share = float(np.average(is_blank, weights=weights))
        known, weights = (
            (numbers, weights) if is_blank.all() else (numbers[~is_blank], weights[~is_blank])
        )
        known = np.nan_to_num(known).clip(-LARGEST, LARGEST)
        lowest, highest = (
            np.quantile(known, TAIL, method="lower"),
            np.quantile(known, 1 - TAIL, method="higher"),
        )
        if lowest == highest:  # A rare flag is all tail.
            lowest, highest = known.min(), known.max()
        capped = _logged(known.clip(lowest, highest), log_unit)
        self._centre = float(np.average(capped, weights=weights))
        self._bounds = float(lowest), float(highest)
        self._scale = 0.0
        if reach := np.ptp(capped):  # Dividing by it first keeps the squares from overflowing.
            variance = np.average(((capped - self._centre) / reach) ** 2, weights=weights)
            self._scale = float(1 / (np.sqrt(variance) * reach))

    def entries(self, numbers: Array) -> tuple[Array, Array | float]:
        is_blank = np.isnan(numbers)
        standardised = (
            _logged(numbers.clip(*self._bounds), self._log_unit) - self._centre
        ) * self._scale
        return is_blank, np.where(is_blank, 1.0, standardised)

    def term(self, coefficients: Array) -> tuple[Term, float]:
        mean = coefficients[1] * self._blank_share
        term = Term(
            slope=coefficients[0] * self._scale,
            centre=self._centre,
            lowest=self._bounds[0],
            highest=self._bounds[1],
            if_known=-mean,
            log_unit=self._log_unit,
            if_blank=coefficients[1] - mean,
        )
        return term, mean


def _logged(numbers: Array, unit: float) -> Array:
    return np.copysign(np.log1p(np.abs(numbers) / unit), numbers) if unit else numbers


def _log_unit(numbers: Array) -> float:
    """For counts and amounts with a long tail, what a small one is. Else 0."""
    known = numbers[:: 1 + len(numbers) // SKEW_ROWS]
    known = known[np.abs(known) < 1e50]
    if len(known) < 2 or np.quantile(known, 0.05) < 0:
        return 0
    capped = known.clip(*np.quantile(known, [TAIL, 1 - TAIL]))
    if (
        len(np.unique(capped)) <= 3
        or np.mean((capped - capped.mean()) ** 3) <= SKEWED * capped.std() ** 3
    ):
        return 0
    return float(f"{np.quantile(capped[capped > 0], 0.1, method='lower').clip(1e-50, 1):.2g}")


def _design(blocks: Sequence[_Categories | _Numbers], starts: Array, values: Array) -> Any:
    """A sparse matrix with one entry for each of `values`, however many categories there are."""
    from scipy.sparse import csr_matrix

    columns, entries = np.empty(values.shape[::-1], np.int32), np.empty(values.shape[::-1])
    for place, block in enumerate(blocks):
        offsets, entries[:, place] = block.entries(values[place])
        columns[:, place] = starts[place] + offsets
    row_starts = np.arange(len(entries) + 1) * len(blocks)
    return csr_matrix((entries.ravel(), columns.ravel(), row_starts), (len(entries), starts[-1]))


def _one_blas_thread() -> Any:
    """With more, the last bits of a fit would depend on the machine's cores."""
    import sklearn.linear_model  # noqa: F401  Only libraries that are loaded can be limited.
    from threadpoolctl import threadpool_limits

    return threadpool_limits(1)
