"""Join scores to outcomes, and give the AUC and PSI of each month, with polars and rapidstats."""

import sys

import numpy as np
import polars as pl
import rapidstats
from polars import col

scores, outcomes, target = sys.argv[1:]
rows = (
    pl.scan_parquet(scores)
    .join(pl.scan_parquet(outcomes), ["id", "day"])
    .select("score", "churn", period=col.day.dt.month_start())
    .collect()
)
periods = sorted(rows.partition_by("period", as_dict=True).items(), key=lambda one: one[0])
edges = np.quantile(periods[0][1]["score"].to_numpy(), np.arange(1, 10) / 10)


def shares(scores: pl.Series) -> np.ndarray:
    return np.bincount(np.searchsorted(edges, scores.to_numpy()), minlength=10) / len(scores)


expected, table = shares(periods[0][1]["score"]), []
for (period,), part in periods:
    actual = shares(part["score"]).clip(1e-4)
    psi = ((actual - expected) * np.log(actual / expected)).sum()
    table.append((period, rapidstats.metrics.roc_auc(part["churn"], part["score"]), psi))
pl.DataFrame(table, ["period", "auc", "psi"], orient="row").write_parquet(target)
