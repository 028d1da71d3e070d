"""Every job on the demo's data, to compare one way of running shards with another."""

import polars as pl
from polars.testing import assert_frame_equal

from liftmark.config.job_file import read_job_file
from liftmark.flows.runtime.runner import execute
from liftmark.flows.runtime.tracker import Tracker

ABOUT_THE_RUN = ("run", "sources", "model_timings")


def run_job(data, job, out, tracker=None, **settings):
    job_file = read_job_file(data / f"{job}.toml", {"out": str(out), **settings})
    return execute(job_file.settings, tracker=tracker or Tracker())


def assert_same_tables(ours, theirs):
    assert list(ours) == list(theirs)
    for name in set(ours) - set(ABOUT_THE_RUN):
        left, right = (
            run[name].drop("run_id", pl.selectors.ends_with("seconds")) for run in (ours, theirs)
        )
        assert_frame_equal(left, right, rel_tol=1e-9, abs_tol=1e-12)
