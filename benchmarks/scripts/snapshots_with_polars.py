"""The features of `liftmark snapshots --horizon 90d --amount total`, as a polars script."""

import sys
from datetime import date, timedelta

import polars as pl
from polars import col

HORIZON = 90
source, target, first = sys.argv[1:]
is_refund = col.total < 0
days = (
    pl.scan_parquet(source)
    .group_by("id", day=col.at.dt.date())
    .agg(col.total.sum(), events=pl.len(), refunds=is_refund.sum(), active=(~is_refund).any())
    .collect()
)
as_of = days.select(col.day.max()).item() + timedelta(1)
months = pl.date_range(date.fromisoformat(first), as_of - timedelta(HORIZON), "1mo", eager=True)


def snapshot(now: date) -> pl.LazyFrame:
    def total(term: pl.Expr, window: int | None) -> pl.Expr:
        return (term * (col.ago.is_between(1, window) if window else col.ago > 0)).sum()

    def spans(name: str, term: pl.Expr, *windows: int) -> dict[str, pl.Expr]:
        return {f"{name}_last_{n}d": total(term, n) for n in windows} | {
            f"{name}_total": total(term, None)
        }

    def trend(name: str) -> pl.Expr:
        tenure = col.days_since_first_activity.clip(HORIZON)
        ever = pl.when(col(f"{name}_total") > 0).then(f"{name}_total")
        return col(f"{name}_last_90d") * tenure / (ever * HORIZON)

    active, seen = col.active.cast(pl.Int64), pl.when(col.active, col.ago > 0).then(col.ago)
    gap = (col.days_since_first_activity - col.days_since_last_activity) / (
        col.active_days_total - 1
    )
    return (
        days.lazy()
        .filter(col.day < now + timedelta(HORIZON))
        .with_columns(ago=(now - col.day).dt.total_days())
        .group_by("id")
        .agg(
            churn=~(col.active & (col.ago <= 0)).any(),
            days_since_last_activity=seen.min(),
            days_since_first_activity=seen.max(),
            **spans("active_days", active, 30, 90, 180, 360),
            **{
                f"active_days_fading_{n}d": (seen * (-0.6931471805599453 / n)).exp().sum()
                for n in (30, 90, 180)
            },
            **spans("events", col.events, 90),
            **spans("total", col.total, 30, 90, 180),
            **spans("refunds", col.refunds, 90),
        )
        .filter(col.active_days_last_90d > 0)
        .with_columns(
            as_of=now,
            churn=col.churn.cast(pl.Int64) if now < as_of else pl.lit(None, pl.Int64),
            usual_gap_days=gap.fill_nan(None),
            usual_gaps_overdue=(col.days_since_last_activity / gap).fill_nan(None),
            activity_trend=trend("active_days"),
            total_trend=trend("total"),
            total_per_active_day=col.total_total / col.active_days_total,
        )
    )


pl.concat(snapshot(now).collect() for now in [*months, as_of]).write_parquet(
    target, compression="snappy"
)
