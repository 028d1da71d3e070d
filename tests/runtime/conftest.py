from functools import cache

import numpy as np
import polars as pl
import pytest

from liftmark.flows.jobs.demo import prepare_demo
from tests.runtime.jobs import run_job
from tests.servers import s3_server  # noqa: F401

EVALUATE = """
job = "evaluate"
sources = ["scores.parquet"]
label = "churn"
id = "id"
score = ["smooth", "half_tied"]
segment = ["region"]
weight = "weight"
"""


@pytest.fixture(scope="session")
def job_data(tmp_path_factory):
    """The demo's job files, with an `evaluate` that is large enough for many shards."""
    data = prepare_demo(tmp_path_factory.mktemp("jobs"))[0].parent
    random, rows = np.random.default_rng(0), 30_000
    churn = random.random(rows) < 0.3
    smooth = 1 / (1 + np.exp(1 - churn - random.normal(size=rows)))
    scores = {
        "id": [f"customer-{row:012}" for row in range(rows)],
        "churn": churn,
        "partition": random.choice(["train", "test"], rows),
        "region": random.choice(["north", "south", "西"], rows),
        "weight": random.uniform(0.5, 2, rows),
        "smooth": smooth,
        "half_tied": np.where(random.random(rows) < 0.5, 0.25, smooth),
    }
    pl.DataFrame(scores).write_parquet(data / "scores.parquet")
    (data / "evaluate.toml").write_text(EVALUATE)
    return data


@pytest.fixture(scope="session")
def in_memory(job_data):
    """Gives a job's result with the default resources."""
    return cache(lambda job: run_job(job_data, job, job_data.parent / job))
