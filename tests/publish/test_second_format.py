"""Output folders and models of format 2 must stay usable for good. Never write the archive anew.

It holds `table`, `models` and `calls`: snapshots of LOG as of 1 July, models trained on them, and
two lists of which --keep-runs has removed the first. The reports and the warehouse are left out.
"""

import shutil
from pathlib import Path

import polars as pl

import liftmark
from tests.publish.folders import run_ids
from tests.snapshots.logs import events, snapshots

ARCHIVE = Path(__file__).parents[1] / "fixtures" / "output_format_2.tar.gz"
LOG = events(customers=150)


def test_the_loop_goes_on_from_folders_of_the_second_format():
    shutil.unpack_archive(ARCHIVE, filter="data")
    issued = pl.read_parquet("calls/latest/predictions.parquet")
    listed = liftmark.score("table", models="models", control=0.4, name="calls", out="calls")
    assert listed.predictions.drop("run_id").equals(issued.drop("run_id"))
    assert len(run_ids("calls/history/call_list_summary.parquet")) == 3
    snapshots(LOG, amount="total", name="table", out="table")
    judged = liftmark.evaluate("calls", outcomes="table")
    assert judged.evaluation_by_period["period"].dt.month().to_list() == [6, 7]
