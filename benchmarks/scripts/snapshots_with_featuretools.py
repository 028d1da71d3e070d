"""Nine aggregations of CDNOW's purchases for each customer and date, by featuretools."""

import sys

import featuretools
import pandas as pd

source, dates, target = sys.argv[1:]
log = pd.read_csv(
    source, sep=r"\s+", dtype={"customer_id": str}, parse_dates=["date"], date_format="%Y%m%d"
)
shop = featuretools.EntitySet().add_dataframe(
    log, "purchases", index="row", make_index=True, time_index="date"
)
shop.normalize_dataframe("purchases", "customers", "customer_id")
cutoffs = pd.read_csv(dates, dtype={"instance_id": str}, parse_dates=["time"])
aggregations = ["count", "sum", "mean", "max", "min", "std"]
aggregations += ["time_since_last", "time_since_first", "avg_time_between"]
features, _ = featuretools.dfs(
    entityset=shop,
    target_dataframe_name="customers",
    cutoff_time=cutoffs,
    include_cutoff_time=False,
    agg_primitives=aggregations,
    trans_primitives=[],
    max_depth=1,
)
features.to_csv(target)
