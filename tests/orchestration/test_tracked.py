"""Flows from Python, through the embedded server."""

import json
import socket
from pathlib import Path

import polars as pl
import pytest

import liftmark
from liftmark import GateError, InputError
from liftmark.config.jobs import JOBS, settings_model
from liftmark.flows.io.warehouse.warehouse import Warehouse
from liftmark.flows.orchestration import connection
from liftmark.flows.orchestration.own_server import login
from liftmark.flows.orchestration.setup import import_prefect, prefect_is_configured
from liftmark.flows.runtime.tracker import Tracker
from liftmark.transforms.common.errors import UnavailableError
from tests.orchestration.serving import Api, wait_for
from tests.servers import HOST

SETTINGS = {"label": "churn", "score": "tree_a", "track": True}


@pytest.fixture
def scored(worked_example):
    return pl.read_csv(worked_example / "churn_scored.csv")


@pytest.fixture(scope="module")
def api():
    return Api(connection._embedded_server(Tracker()), login())


def run_named(api, name):
    (run,) = api.post("/flow_runs/filter", flow_runs={"name": {"any_": [name]}})
    return run


def test_each_step_is_a_task_and_no_frame_is_a_parameter(api, scored, capfd):
    result = liftmark.evaluate(scored, name="{with} frame", **SETTINGS)
    assert result.evaluation["auc"].round(3).to_list()[-1] == 0.711
    assert capfd.readouterr() == ("", "")
    run = run_named(api, "{with} frame")
    assert (run["state_type"], run["parameters"]["sources"]) == ("COMPLETED", ["<frame 1>"])
    steps = {*json.loads(result.run["timings"].item()), "Describe the run", "Write the report"}
    tasks = lambda: {task["name"] for task in api.of_run("task_runs", run["id"])}  # noqa: E731
    wait_for(lambda: tasks() == steps | {"Publish"})


def test_it_raises_as_an_untracked_run_does(api, scored):
    with pytest.raises(GateError) as failure:
        liftmark.evaluate(scored, name="gate", min_auc=0.9, **SETTINGS)
    assert not failure.value.result.passed
    assert str(failure.value) in run_named(api, "gate")["state"]["message"]
    with pytest.raises(InputError) as refusal:
        liftmark.evaluate(scored, name="bad", weight="none", **SETTINGS)
    assert run_named(api, "bad")["state"]["message"] == str(refusal.value)


@pytest.mark.parametrize(
    ("fault", "times", "attempts"),
    [(UnavailableError, 2, 3), (UnavailableError, 9, 3), (InputError, 9, 1), (KeyError, 9, 1)],
)
def test_only_passing_faults_are_retried(api, scored, monkeypatch, fault, times, attempts):
    import_prefect()
    monkeypatch.setattr("liftmark.flows.job_flow.RETRY_SECONDS", (0, 0))
    load, calls = Warehouse.load, []

    def flaky(*arguments):
        calls.append(arguments)
        if len(calls) <= times:
            raise fault("The database is down.")
        return load(*arguments)

    monkeypatch.setattr(Warehouse, "load", flaky)
    if times < attempts:
        assert liftmark.evaluate(scored, **SETTINGS).passed
    else:
        with pytest.raises(fault, match="The database is down"):
            liftmark.evaluate(scored, **SETTINGS)
    assert len(calls) == attempts


def test_the_bar_follows_the_shards_of_a_long_step(api):
    with connection.connected(Tracker()):
        from prefect import flow, runtime

        from liftmark.flows.orchestration.tracking import prefect_tracker

        @flow
        def long_step():
            with prefect_tracker(Tracker()) as tracker:
                tracker.progress("Sorting *a* `b`", 10, 40)
                bars = lambda: api.of_run("artifacts", runtime.flow_run.id)  # noqa: E731
                return wait_for(lambda: [bar for bar in bars() if bar["data"]])[0]

        bar = long_step()
    assert (bar["data"], bar["description"]) == (25, "`Sorting *a* 'b'`: 10 of 40")


def test_a_secret_block_is_read_by_name(api):
    with connection.connected(Tracker()):
        from prefect.blocks.system import Secret

        Secret(value="p@ss w'rd").save("warehouse")
    assert connection.read_secret("warehouse") == "p@ss w'rd"
    for name in ("other", "Not a/name"):
        with pytest.raises(InputError, match="no Secret block"):
            connection.read_secret(name)


def test_an_api_that_is_down_or_refuses_the_login_is_explained(api, scored):
    import_prefect()
    from prefect.settings import temporary_settings

    with (
        temporary_settings({"PREFECT_API_URL": f"{api.address}/api"}),
        pytest.raises(InputError, match="answered 401"),
    ):
        liftmark.evaluate(scored, **SETTINGS)
    with socket.socket() as deaf:
        deaf.bind((HOST, 0))
        with (
            temporary_settings({"PREFECT_API_URL": f"http://{HOST}:{deaf.getsockname()[1]}/api"}),
            pytest.raises(UnavailableError, match="does not answer"),
        ):
            liftmark.evaluate(scored, **SETTINGS)
    assert not Path("reports").exists()


@pytest.mark.parametrize("job", JOBS)
def test_every_setting_is_one_plain_box_in_the_form(job):
    import_prefect()
    from liftmark.flows import job_flow

    form = getattr(job_flow, job).parameters.properties
    assert form.keys() == settings_model(job).model_fields.keys()
    for box in form.values():
        assert box["description"]
        assert box["type"] in ("string", "number", "integer", "boolean", "array")
        assert box.get("default", "") is not None


@pytest.mark.parametrize(
    ("file", "text"),
    [
        (".env", "PREFECT_API_URL=http://server/api"),
        ("prefect.toml", "api.url = 'http://server/api'"),
        ("pyproject.toml", "[tool.prefect]\napi.url = 'http://server/api'"),
        ("profiles.toml", "active = 'a'\n[profiles.a]\nPREFECT_API_URL = 'http://server/api'"),
    ],
)
def test_a_configured_api_is_found_where_prefect_looks(file, text, tmp_path, monkeypatch):
    monkeypatch.setenv("PREFECT_HOME", str(tmp_path))
    monkeypatch.delenv("PREFECT_API_URL", raising=False)
    Path(file).write_text(text.replace("url", "key").replace("URL", "KEY"))
    assert not prefect_is_configured()
    Path(file).write_text(text)
    assert prefect_is_configured()
    monkeypatch.setenv("PREFECT_API_URL", "")
    assert not prefect_is_configured()
