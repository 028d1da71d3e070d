"""`churn_by_date` and `cohorts`, added up from the snapshots as they pass."""

import polars as pl
from polars import col

from liftmark.transforms.snapshots.calendar import Calendar


def month_of(day: pl.Expr) -> pl.Expr:
    return day.cast(pl.Date).dt.month_start()


def counts_by_cohort(rows: pl.DataFrame) -> pl.DataFrame:
    by_day = rows.group_by("day", "joined").agg(
        customers=pl.len(), churners=col.churn.sum(), came_back=col.came_back.sum()
    )
    counts = col("customers", "churners", "came_back").cast(pl.Int64).sum()
    return by_day.group_by("day", cohort=month_of(col.joined)).agg(counts)


def churn_by_date(counts: pl.DataFrame, calendar: Calendar) -> pl.DataFrame:
    totals = counts.drop("cohort").group_by("day").sum()
    dates = pl.DataFrame({"day": calendar.dates}).join(totals, "day", "left").fill_null(0)
    churners = pl.when(col.day < calendar.as_of).then("churners")
    return dates.sort("day").with_columns(
        churners,
        pl.when(col.day + 2 * calendar.horizon <= calendar.as_of).then("came_back"),
        date=col.day.cast(pl.Date),
        churn_rate=churners / col.customers,
    )


def cohorts(counts: pl.DataFrame, joined: pl.Series, calendar: Calendar) -> pl.DataFrame:
    """`joined` has each customer's first day. A cohort counts once its month is over."""
    sizes = joined.to_frame("day").group_by(cohort=month_of(col.day)).len("cohort_size")
    active = counts.group_by("day", "cohort").agg(col.customers.sum())
    return (
        sizes.join(pl.DataFrame({"day": calendar.dates}), how="cross")
        .filter(month_of(col.day) > col.cohort)
        .join(active, ["day", "cohort"], "left")
        .fill_null(0)
        .with_columns(date=col.day.cast(pl.Date), retention=col.customers / col.cohort_size)
        .sort("cohort", "date")
    )
