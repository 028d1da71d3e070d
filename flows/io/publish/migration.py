"""Reading the tables of an output folder of format 1. Its runs/ is never rewritten."""

import polars as pl

FIRST_FORMAT_HISTORY = (
    *("run", "checks", "sources", "evaluation", "evaluation_by_segment", "gains", "calibration"),
    *("comparisons", "operating_points", "stability", "models", "features", "importance"),
    *("feature_drift", "interaction_summary", "recommender_evaluation", "rating_evaluation"),
)


def migrated(table: str, rows: pl.DataFrame) -> pl.DataFrame:
    """`run`, or a table of history/, in today's format. Format 1 dated a run by its start."""
    if "as_of" in rows.columns:
        return rows
    rows = rows.with_columns(as_of="started_at")
    if table != "run":
        return rows
    none = pl.lit(None, pl.String)
    return rows.with_columns(back_filled=False, new_baseline=False, baseline_key=none, query=none)
