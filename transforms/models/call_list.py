"""One row for each customer, in exact order of score, holding only one bucket in memory.

Rows are dealt into buckets by id, so that a customer's rows meet, and then again by place in the
list. That place is the score and then the row number, so a score that half of all rows share is cut
as evenly as any other.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
import polars as pl
from polars import col

from liftmark.transforms.common.shards import FrameStore, Handle
from liftmark.transforms.evaluation.operating_points import most_contacts

BUCKET_ROWS = 1 << 18
MOST_BUCKETS = 256
SAMPLE_PER_BUCKET = 64


class CallList:
    """Takes frames with id, row_number, score and maybe time, and any other columns."""

    def __init__(
        self,
        store: FrameStore,
        most_rows: int,
        budget: float | None = None,
        bucket_rows: int = BUCKET_ROWS,
    ) -> None:
        """The budget caps `above_threshold`: a number of customers or, below 1, a share."""
        self._budget = budget
        self._store = store
        self._count = min(MOST_BUCKETS, max(1, -(-most_rows // bucket_rows)))
        self._by_id: list[list[Handle]] = []
        self._bars: list[list[Handle]] = []
        self.rows_added = self.customers = self.over_budget = 0
        self.barred = self.in_doubt = 0
        """Customers with a barring row that is later than their own, and one that is as late."""

    def add(self, rows: pl.DataFrame) -> None:
        self.rows_added += rows.height
        self._by_id.append(self._dealt(rows))

    def bar(self, rows: pl.DataFrame) -> None:
        """Take rows that keep their customer off the list, if they are the later ones."""
        self._bars.append(self._dealt(rows.select(pl.selectors.matches("^(id|row_number|time)$"))))

    def ranked(self) -> Iterator[pl.DataFrame]:
        """The list with `rank`, best first, in pieces."""
        if not self.rows_added:
            return
        listed, last_score, last_rank = 0, None, 0
        for pieces in zip(*self._by_place(), strict=True):
            rows = _in_order(self._take(pieces))
            if rows.height:
                rank = pl.when(col.score.ne_missing(col.score.shift(fill_value=last_score)))
                places = pl.int_range(listed + 1, listed + rows.height + 1)
                rows = rows.with_columns(rank=rank.then(places).forward_fill().fill_null(last_rank))
                listed += rows.height
                last_score, last_rank = rows.select("score", "rank").row(-1)
                is_over = col.above_threshold & (places > self._most_contacts)
                self.over_budget += rows.select(is_over.sum()).item()
                yield rows.with_columns(col.above_threshold & ~is_over)

    @property
    def _most_contacts(self) -> int:
        if self._budget is None:
            return self.customers
        return int(most_contacts(self._budget, self.customers))

    def _dealt(self, rows: pl.DataFrame) -> list[Handle]:
        bucket = pl.when(col.id.is_null()).then("row_number").otherwise(col.id.hash() // 2)
        dealt = rows.select(bucket.cast(pl.Int64) % self._count).to_series().to_numpy()
        order = np.argsort(dealt.astype(np.uint8), kind="stable")
        return self._keep(rows[order], np.bincount(dealt, minlength=self._count))

    def _without_barred(self, rows: pl.DataFrame, bars: pl.DataFrame) -> pl.DataFrame:
        """A row with no time counts as the earliest."""
        time = col.time.dt.epoch() if "time" in rows else pl.lit(None, pl.Int64)
        time = time.fill_null(np.iinfo(np.int64).min)
        latest = bars.with_columns(barred_at=time).group_by("id").agg(col.barred_at.max())
        rows = rows.join(latest, "id", "left")
        is_barred = (col.barred_at > time).fill_null(False)
        self.barred += rows.select(is_barred.sum()).item()
        self.in_doubt += rows.select((col.barred_at == time).sum()).item()
        return rows.filter(~is_barred).drop("barred_at")

    def _by_place(self) -> Iterator[list[Handle]]:
        buckets, samples = [], []
        for place, pieces in enumerate(zip(*self._by_id, strict=True)):
            rows = _one_row_each(self._take(pieces))
            if self._bars:
                rows = self._without_barred(rows, self._take([one[place] for one in self._bars]))
            rows = _in_order(rows)
            self.customers += rows.height
            every = max(1, rows.height // SAMPLE_PER_BUCKET)
            samples.append(rows.select("score", "row_number").gather_every(every))
            buckets.append(self._store.put(rows))
        if not self.customers:
            return
        sample = _in_order(pl.concat(samples))
        bounds = sample[sample.height * np.arange(1, self._count) // self._count]
        for bucket in buckets:
            rows = self._take([bucket])
            yield self._keep(rows, np.diff([0, *_rows_before(rows, bounds), rows.height]))

    def _keep(self, rows: pl.DataFrame, sizes: Sequence[int] | np.ndarray) -> list[Handle]:
        edges = pairwise([0, *np.cumsum(sizes).tolist()])
        return self._store.put_all([rows[start:stop] for start, stop in edges])

    def _take(self, pieces: Sequence[Handle]) -> pl.DataFrame:
        rows = pl.concat([piece.load() for piece in pieces], rechunk=True)
        self._store.release(pieces)
        return rows


def _in_order(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.sort("score", "row_number", descending=[True, False])


def _one_row_each(rows: pl.DataFrame) -> pl.DataFrame:
    """Each customer's latest row, and among equals the one that scores highest."""
    if rows["id"].drop_nulls().n_unique() == rows["id"].count():
        return rows
    rows = _in_order(rows)
    if "time" in rows:
        rows = rows.sort("time", descending=True, nulls_last=True, maintain_order=True)
    return rows.filter(col.id.is_null() | col.id.is_first_distinct())


def _rows_before(rows: pl.DataFrame, bounds: pl.DataFrame) -> Iterator[int]:
    rising, numbers = -rows["score"].to_numpy(), rows["row_number"].to_numpy()
    for score, row_number in bounds.iter_rows():
        start, stop = rising.searchsorted(-score, "left"), rising.searchsorted(-score, "right")
        yield int(start + numbers[start:stop].searchsorted(row_number))
