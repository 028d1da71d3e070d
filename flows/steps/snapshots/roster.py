"""The customers of all sources under one numbering, and their rows in the store."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import polars as pl

from liftmark.config.snapshots import SnapshotsSettings
from liftmark.flows.io.warehouse.dataset import Dataset
from liftmark.flows.runtime.run import Run
from liftmark.transforms.common.errors import InputError, counted, listing
from liftmark.transforms.common.findings import Finding
from liftmark.transforms.common.ids import IdEncoder
from liftmark.transforms.common.kernels import Array
from liftmark.transforms.common.shards import Handle
from liftmark.transforms.parsing.fields import Field

EXAMPLES = 3
FEW_MATCHES = 0.5


class Roster:
    def __init__(self, run: Run[SnapshotsSettings], datasets: Sequence[Dataset]) -> None:
        self._run, self._encoder = run, IdEncoder()
        self._counts: dict[str, Array] = {}
        self.blocks: defaultdict[str, list[Handle]] = defaultdict(list)
        types = (t for one in datasets for t in one.stored_types(one.find(run.settings.id, "--id")))
        self._are_whole = all(dtype.is_signed_integer() and dtype != pl.Int128 for dtype in types)

    def id_field(self, dataset: Dataset) -> Field:
        return Field(
            dataset.find(self._run.settings.id, "--id"), "key" if self._are_whole else "id"
        )

    def numbered(self, dataset: Dataset, rows: pl.DataFrame) -> pl.DataFrame:
        """The rows with a `customer` code in place of their `id`."""
        codes, role = self._encoder.encode(rows["id"]), dataset.account.role
        before = self._counts.get(role, np.zeros(0, np.int64))
        self._counts[role] = np.bincount(codes, minlength=len(before))
        self._counts[role][: len(before)] += before
        return rows.drop("id").with_columns(customer=codes)

    def keep(self, name: str, rows: pl.DataFrame) -> None:
        self.blocks[name].append(self._run.shards.store.put(rows))

    @property
    def ids(self) -> pl.Series:
        """In order. No source can be added once this is asked."""
        return self._sorted[0]

    @cached_property
    def ranks(self) -> Array:
        """Each code's place among the `ids`."""
        ranks = np.empty(len(self.ids), np.int64)
        ranks[self._sorted[1]] = np.arange(len(ranks))
        return ranks

    def rows_each(self, role: str | None = None) -> Array:
        """By code, the rows in one source or in all."""
        counts = [one for name, one in self._counts.items() if role in (None, name)]
        return np.asarray(sum(np.pad(one, (0, len(self.ids) - len(one))) for one in counts))

    def check_matches(self) -> None:
        in_log = self.rows_each("sources") > 0
        if not in_log.any():
            raise InputError("No row of the log has both an id and a time.")
        for role in [role for role in self._counts if role != "sources"]:
            there = self.rows_each(role) > 0
            shared, fewest = int((there & in_log).sum()), int(min(there.sum(), in_log.sum()))
            if shared >= FEW_MATCHES * fewest:
                continue
            theirs, ours = (
                listing(self.ids.gather(self.ranks[one]).sort().head(EXAMPLES))
                for one in (there & ~in_log, in_log & ~there)
            )
            examples = f"It has ids such as {theirs}, and the log has {ours}."
            if not shared:
                raise InputError(f"No id in --{role} matches one in the log. {examples}")
            message = f"--{role} shares only {counted(shared, 'id')} with the log. {examples}"
            self._run.findings.append(Finding("unmatched_ids", "warning", message))

    @cached_property
    def _sorted(self) -> tuple[pl.Series, Array]:
        return self._encoder.sorted()
