"""Settings of the snapshots job."""

from typing import Literal, Self

from pydantic import Field, model_validator

from liftmark.config.base import Days, Moment, Settings, Several
from liftmark.config.job import JobSettings
from liftmark.config.query import NamedSources, by_name
from liftmark.config.reading import Sources


class LogSettings(Settings):
    """The log"""

    id: str = Field(description="The column that identifies a customer, in every source.")
    time: str = Field(description="The column that says when an event happened.")
    horizon: Days = Field(description="How far ahead churn is judged, such as 90d or 4w.")
    every: Literal["month", "week"] = Field(
        "month", description="Take a snapshot on the first of each month, or on each Monday."
    )
    first: Moment | None = Field(
        None, description="No snapshot before this date. Default: a horizon after the log starts."
    )
    amount: Several[str] = Field(
        [], description="A column to add up. A row whose first amount is negative is a refund."
    )
    event: str | None = Field(None, description="A column of kinds of event, each to be counted.")


class FurtherSourceSettings(Settings):
    """Further sources"""

    log: NamedSources = Field(
        [], description="NAME=SOURCE: another log, such as tickets. It is not activity."
    )
    customers: Sources = Field([], description="A table of attributes, one row per customer.")
    keep: Several[str] = Field(
        [], description="A column of --customers to keep even if it looks like a leak."
    )
    subscriptions: Sources = Field(
        [], description="A table of terms. With it, to churn is to be no longer subscribed."
    )
    start: str | None = Field(None, description="The column with each term's start.")
    end: str | None = Field(None, description="The column with each term's end, blank if open.")

    @property
    def logs(self) -> dict[str, list[str]]:
        return by_name(self.log)

    @model_validator(mode="after")
    def _terms_have_their_columns(self) -> Self:
        given = [self.subscriptions, self.start, self.end]
        if any(given) and not all(given):
            raise ValueError("Give --subscriptions, --start and --end together")
        return self


class SnapshotsSettings(LogSettings, FurtherSourceSettings, JobSettings):
    """Turn event logs into a training table that cannot see the future."""

    job = "snapshots"
    example = "orders.csv --id customer_id --time ordered_at --horizon 90d --amount total"
