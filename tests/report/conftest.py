import numpy as np
import polars as pl
import pytest

import liftmark
from liftmark.flows.jobs.demo import STORY, prepare_demo
from tests.report.texts import AWKWARD


@pytest.fixture(scope="session")
def demo_runs(tmp_path_factory):
    """The result of each of the demo's jobs, by the name of its file."""
    job_files = prepare_demo(tmp_path_factory.mktemp("demo"))
    data = job_files[0].parent
    return {name: liftmark.run(data / f"{name}.toml", **overrides) for name, overrides in STORY}


@pytest.fixture(scope="session")
def worked_run(tmp_path_factory, worked_example):
    return liftmark.evaluate(
        worked_example / "churn_scored.csv",
        label="churn",
        score=["tree_a", "tree_b", "tree_c"],
        threshold=0.5,
        customer_value=200,
        contact_cost=20,
        success_rate=1,
        out=tmp_path_factory.mktemp("worked"),
    )


@pytest.fixture(scope="session")
def awkward_run(tmp_path_factory):
    """Models, partitions and segments that are all named like markup or code."""
    random = np.random.default_rng(0)
    churn = random.random(600) < 0.4
    rows = {
        "<b>churn</b>": churn,
        "partition": random.choice(AWKWARD[:3], 600),
        "<i>region</i>": random.choice(AWKWARD, 600),
        **{name: random.normal(churn * (2 - at / 5)) for at, name in enumerate(AWKWARD)},
    }
    return liftmark.evaluate(
        pl.DataFrame(rows),
        label="<b>churn</b>",
        score=AWKWARD,
        segment="<i>region</i>",
        name="<h1>&amp;",
        out=tmp_path_factory.mktemp("awkward"),
    )
