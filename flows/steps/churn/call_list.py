"""The call list: one row for each customer, in exact order. DuckDB spills what does not fit."""

from collections import Counter
from collections.abc import Iterator

import polars as pl

from liftmark.flows.io.warehouse.database import Database
from liftmark.transforms.common.errors import counted
from liftmark.transforms.common.findings import Finding
from liftmark.transforms.evaluation.operating_points import most_contacts
from liftmark.transforms.models.call_list import ranked

PIECE_ROWS = 1 << 17
EARLIEST = -(2**63) + 1
"""What a row with no time counts as."""


class CallList:
    """Takes frames with id, row_number, score, above_threshold, maybe time, and any others."""

    def __init__(self, database: Database, budget: float | None = None) -> None:
        self._database, self._budget = database, budget
        self._rows: Counter[str] = Counter()
        self._fates: Counter[str] = Counter()
        self._over_budget = 0

    @property
    def rows_added(self) -> int:
        return self._rows["candidates"]

    @property
    def customers(self) -> int:
        return self.rows_added - self._fates["superseded"] - self._fates["barred"]

    def add(self, rows: pl.DataFrame) -> None:
        self._append("candidates", rows)

    def bar(self, rows: pl.DataFrame) -> None:
        """Take rows that keep their customer off the list, if they are the later ones."""
        self._append("bars", rows.select(pl.selectors.matches("^(id|time)$")))

    def ranked(self, piece_rows: int = PIECE_ROWS) -> Iterator[pl.DataFrame]:
        """The list with `rank`, best first, in pieces."""
        if not self.rows_added:
            return
        self.bar(pl.DataFrame(schema={"id": pl.String}))
        self._database.add("fates", self._counted(self._database.batches("call_list_fates")))
        most = most_contacts(self._budget, self.customers) if self._budget else self.customers
        for rows in ranked(self._database.batches("call_list", piece_rows), int(most)):
            self._over_budget += int(rows["is_over_budget"].sum())
            yield rows.drop("time", "is_over_budget")
        self._database.connection.execute("drop table candidates; drop table bars")

    def findings(self, time: str | None, bars: str) -> Iterator[Finding]:
        """Once it is ranked. `time` is the column of that role; `bars` says what a bar row does."""
        if self._over_budget:
            message = (
                f"--budget leaves {counted(self._over_budget, 'customer')} unmarked who reach "
                "the threshold. Among equal scores, the earlier rows are marked."
            )
            yield Finding("budget", "info", message)
        if barred := self._fates["barred"]:
            message = f"Not listed: {counted(barred, 'customer')} with a later row that {bars}."
            yield Finding("later_rows", "info", message)
        if in_doubt := self._fates["in_doubt"]:
            message = (
                f"The list has {counted(in_doubt, 'customer')} with another row that {bars}. "
                "Only a --time that shows that row to be later keeps them off it."
            )
            yield Finding("later_rows", "warning", message)
        if self._fates["superseded"]:
            owners = counted(self.customers + barred, "customer")
            rows = f"{self.rows_added:,} rows belong to {owners}, each listed by"
            if time:
                yield Finding("repeated_customers", "info", f"{rows} the latest '{time}'.")
            else:
                message = f"{rows} the row that scores highest. With --time it is the latest."
                yield Finding("repeated_customers", "warning", message)

    def _append(self, table: str, rows: pl.DataFrame) -> None:
        time = pl.col.time.to_physical() if "time" in rows else pl.lit(None)
        timed = rows.with_columns(time=time.cast(pl.Int64).fill_null(EARLIEST))
        relation = self._database.connection.from_arrow(timed.to_arrow())
        (relation.insert_into if table in self._rows else relation.create)(table)
        self._rows[table] += rows.height

    def _counted(self, fates: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        for batch in fates:
            self._fates.update(dict(batch["fate"].value_counts().rows()))
            yield batch
