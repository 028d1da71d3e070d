"""One `liftmark serve` for the whole file. The last tests stop and restart it."""

import os
import shutil
import socket
import stat
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import httpx
import polars as pl
import pytest
from filelock import FileLock
from prefect.utilities.callables import parameter_schema

from liftmark import InputError
from liftmark.config.jobs import JOBS, settings_model
from liftmark.flows.deployments import read_jobs
from liftmark.flows.job_flow import deployed_flow
from tests.browser import browser, page  # noqa: F401
from tests.orchestration.serving import Serve, still_running, wait_for
from tests.publish.folders import contents, run_ids, runs_in
from tests.servers import HOST

pytestmark = pytest.mark.skipif(os.name != "posix", reason="Ctrl-C is sent as a POSIX signal")

JOB = """
job = "evaluate"
sources = ["scored.csv"]
label = "churn"
score = ["tree_a", "tree_b"]
min_auc = 0.7
"""
EVERY_MINUTE = '[schedule]\ncron = "* * * * *"\ntimezone = "Asia/Shanghai"\n'
PROFILE = 'active = "mine"\n[profiles.mine]\nPREFECT_LOGGING_LEVEL = "DEBUG"\n'


@pytest.fixture(scope="module")
def serve(tmp_path_factory, worked_example):
    served = Serve(tmp_path_factory.mktemp("serve"))
    jobs = served.folder / "jobs"
    jobs.mkdir()
    shutil.copy(worked_example / "churn_scored.csv", jobs / "scored.csv")
    (jobs / "churn.toml").write_text(JOB)
    (jobs / "minutely.toml").write_text(JOB + EVERY_MINUTE)
    (served.folder / "profile").mkdir()
    (served.folder / "profile" / "profiles.toml").write_text(PROFILE)
    try:
        served.start("jobs")
        yield served
    finally:
        served.kill()


@pytest.fixture(scope="module")
def out(serve):
    return serve.folder / "jobs" / "reports" / "churn"


@pytest.fixture(scope="module")
def good_run(serve):
    run_id = serve.api.start("churn")
    assert serve.api.ended(run_id)["type"] == "COMPLETED"
    return run_id


def test_it_says_where_it_is_and_keeps_the_login_private(serve):
    assert serve.address in serve.log.read_text()
    assert str(serve.login_file) in serve.log.read_text()
    assert serve.api.login not in serve.log.read_text()
    assert stat.S_IMODE(serve.login_file.stat().st_mode) == 0o600
    assert stat.S_IMODE(serve.login_file.parent.stat().st_mode) == 0o700


def test_it_listens_on_loopback_only(serve):
    family = [serve.process, *serve.process.children(recursive=True)]
    sockets = [one for process in still_running(family) for one in process.net_connections()]
    assert {one.laddr.ip for one in sockets if one.status == "LISTEN"} == {HOST}


def test_a_request_without_the_login_or_the_csrf_token_is_refused(serve):
    path = f"/deployments/{serve.api.deployment('churn')['id']}/create_flow_run"
    url, token = f"{serve.address}/api{path}", serve.api.client.headers
    with httpx.Client(trust_env=False) as client:
        assert client.get(f"{serve.address}/api/admin/settings").status_code == 401
        assert client.post(url, json={}, headers=token).status_code == 401
        assert client.post(url, json={}, headers=token, auth=("a", "b")).status_code == 401
        assert client.post(url, json={}, auth=serve.api.client.auth).status_code == 403


def test_only_its_own_origin_may_call_it(serve):
    def allowed(origin):
        answer = serve.api.client.get("/hello", headers={"Origin": origin})
        return answer.headers.get("access-control-allow-origin")

    assert allowed(serve.address) == serve.address
    assert allowed(f"http://{HOST}:{serve.port + 1}") is None


def test_the_form_has_each_setting_with_its_description_and_value(serve):
    deployment = serve.api.deployment("churn")
    form = deployment["parameter_openapi_schema"]["properties"]
    fields = settings_model("evaluate").model_fields
    assert {name: box["description"] for name, box in form.items()} == {
        name: field.description for name, field in fields.items()
    }
    assert (form["trial"]["type"], form["trial"]["position"]) == ("boolean", 0)
    assert form["min_auc"]["type"] == "number"
    assert deployment["parameters"]["min_auc"] == 0.7


def test_a_click_never_fails_because_the_database_is_busy(serve):
    path = f"/deployments/{serve.api.deployment('churn')['id']}/create_flow_run"
    much_later = {"type": "SCHEDULED", "state_details": {"scheduled_time": "2999-01-01T00:00:00Z"}}

    def click(_):
        return serve.api.post(path, state=much_later)["id"]

    with ThreadPoolExecutor(2) as pool:
        created = list(pool.map(click, range(12)))
    runs = {"expected_start_time": {"after_": "2998-01-01T00:00:00Z"}}
    assert serve.api.post("/flow_runs/count", flow_runs=runs) == len(created)
    for run_id in created:
        serve.api.client.delete(f"/flow_runs/{run_id}").raise_for_status()


def test_a_run_shows_its_steps_progress_table_and_charts(serve, good_run):
    def steps():
        tasks = serve.api.of_run("task_runs", good_run)
        return {task["name"] for task in tasks if task["state_type"] == "COMPLETED"}

    wait_for(lambda: steps() >= {"Load sources", "Write the report", "Publish"})
    shown = {one["key"]: one for one in serve.api.of_run("artifacts", good_run)}
    assert shown["progress"]["data"] == 100
    assert "0.711" in shown["churn-summary"]["data"]
    images = [one["data"] for one in shown.values() if one["type"] == "image"]
    assert images
    assert all(image.startswith("data:image/svg+xml") for image in images)


def test_a_worse_file_fails_the_gate_in_plain_words(serve, good_run, out, tmp_path):
    scored = pl.read_csv(serve.folder / "jobs" / "scored.csv")
    scored.with_columns(pl.col("tree_a").reverse()).write_csv(tmp_path / "worse.csv")
    before = contents(out / "latest")
    run_id = serve.api.start("churn", sources=[str(tmp_path / "worse.csv")])
    state = serve.api.ended(run_id)
    assert state["type"] == "FAILED"
    assert "--min-auc 0.7" in state["message"]
    assert serve.api.get(f"/flow_runs/{run_id}")["name"].startswith("churn 20")
    steps = lambda: serve.api.of_run("task_runs", run_id)  # noqa: E731
    wait_for(
        lambda: [t["name"] for t in steps() if t["state_type"] == "FAILED"] == ["Pass the gates"]
    )
    assert contents(out / "latest") == before
    assert "churn-summary" in {one["key"] for one in serve.api.of_run("artifacts", run_id)}
    assert "Finished in state" in wait_for(lambda: closed_log(serve, run_id))


@pytest.mark.parametrize("is_late", [False, True])
def test_a_cancelled_run_says_what_is_live(serve, tmp_path, is_late):
    gate, out = tmp_path / "gate", tmp_path / "out"
    out.mkdir()
    gate.write_text("Publish" if is_late else "Load sources")
    serve.hold.symlink_to(gate)
    try:
        run_id = serve.api.start("churn", out=str(out))
        wait_for(lambda: gate.read_text() == "reached")
    finally:
        serve.hold.unlink()
    serve.api.post(f"/flow_runs/{run_id}/set_state", state={"type": "CANCELLING"})
    wait_for(lambda: "latest/" in (serve.api.state(run_id)["message"] or ""), 90)
    state = serve.api.state(run_id)
    assert (out / "latest").exists() == is_late == ("latest/ holds it" in state["message"])
    assert state["type"] == "CANCELLED"
    wait_for(lambda: state["message"] in [e["message"] for e in serve.api.of_run("logs", run_id)])


@pytest.mark.parametrize("job", JOBS)
def test_every_share_is_a_box_for_text(job):
    """A box for numbers would drop the % of 10%."""
    boxes = parameter_schema(deployed_flow(job)).properties
    for name, field in settings_model(job).model_fields.items():
        if "_from_percentage" in repr(field):
            assert boxes[name]["type"] == "string", name
    assert boxes["max_row_drop"]["type"] == "string"


def closed_log(serve, run_id):
    log = "\n".join(line["message"] for line in serve.api.of_run("logs", run_id))
    assert "Traceback" not in log
    return "Finished in state" in log and log


def test_bad_input_fails_at_once_with_the_message_of_the_command(serve):
    run_id = serve.api.start("churn", label="chum")
    state = serve.api.ended(run_id)
    assert state["type"] == "FAILED"
    assert state["message"].endswith("no column 'chum' for --label. Did you mean 'churn'?")
    assert "Trying again" not in wait_for(lambda: closed_log(serve, run_id))


def test_in_the_ui_a_user_logs_in_changes_a_setting_and_sees_the_artifact(
    serve,
    good_run,
    out,
    page,  # noqa: F811
):
    elsewhere = []

    def stay_on_the_server(route):
        if urlsplit(route.request.url).netloc == urlsplit(serve.address).netloc:
            route.continue_()
        else:
            elsewhere.append(route.request.url)
            route.abort()

    page.route("**/*", stay_on_the_server)
    page.set_default_timeout(120_000)
    before = contents(out / "latest"), contents(out / "history")
    page.goto(serve.address)
    page.locator("input[type=password]").fill(serve.api.login)
    page.keyboard.press("Enter")
    page.get_by_role("link", name="Deployments").click()
    page.get_by_role("link", name="churn", exact=True).click()
    page.get_by_role("button", name="Run", exact=True).click()
    page.get_by_role("menuitem", name="Custom run").click()
    page.get_by_role("switch", name="trial").click()
    page.get_by_label("min_auc (Optional)", exact=True).fill("0.73")
    with page.expect_response("**/create_flow_run") as created:
        page.get_by_role("button", name="Submit").click()
    run_id = created.value.json()["id"]
    assert "--min-auc 0.73" in serve.api.ended(run_id)["message"]

    page.goto(f"{serve.address}/runs/flow-run/{run_id}")
    page.get_by_role("tab", name="Artifacts").click()
    page.get_by_text("churn-summary").click()
    page.get_by_role("cell", name="0.711").wait_for()
    assert pl.read_parquet(out / "runs" / runs_in(out)[-1] / "run.parquet")["trial"].item()
    assert (contents(out / "latest"), contents(out / "history")) == before
    assert not elsewhere


def test_a_tracked_command_shows_in_the_running_ui(serve, tmp_path):
    """Also for a user whose profile names another API, once the empty variable turns that off."""
    elsewhere = f'PREFECT_API_URL = "{serve.address}/other"\nPREFECT_API_KEY = "key"\n'
    (tmp_path / "profiles.toml").write_text(PROFILE.replace("DEBUG", "INFO") + elsewhere)
    status, printed = serve.command(
        "run",
        "jobs/churn.toml",
        "--track",
        "--out",
        "tracked",
        PREFECT_HOME=str(tmp_path),
        PREFECT_API_URL="",
    )
    assert status == 0
    assert "0.711" in printed
    assert "Flow run" not in printed
    runs = serve.api.post("/flow_runs/filter", flow_runs={"name": {"any_": ["churn"]}})
    assert [run["state_type"] for run in runs] == ["COMPLETED"]


@pytest.fixture
def as_team_server(serve):
    return {"PREFECT_API_URL": f"{serve.address}/api", "PREFECT_API_AUTH_STRING": serve.api.login}


def test_a_team_runs_the_same_flow_on_a_process_worker(serve, as_team_server):
    (serve.folder / "team.toml").write_text(JOB.replace("scored.csv", "jobs/scored.csv"))
    (serve.folder / "rollout.py").write_text(
        "from liftmark.flows.deployments import deploy\ndeploy('team.toml', work_pool='analytics')"
    )
    team = as_team_server | {"DO_NOT_TRACK": "1", "PREFECT_HOME": str(serve.folder / "worker")}
    template = serve.api.get("/collections/views/aggregate-worker-metadata")["prefect"]["process"]
    pool = {"name": "analytics", "type": "process"}
    serve.api.post(
        "/work_pools/", **pool, base_job_template=template["default_base_job_configuration"]
    )
    assert serve.command(module="rollout", **team) == (0, "")
    run_id = serve.api.start("team")
    worker = ("worker", "start", "--pool", "analytics", "--run-once")
    status, printed = serve.command(*worker, module="prefect", **team)
    assert (status, serve.api.ended(run_id)["type"]) == (0, "COMPLETED"), printed
    assert pl.read_parquet(serve.folder / "reports/team/latest/evaluation.parquet").height == 4


def test_serve_uses_the_server_that_the_environment_names(serve, as_team_server, tmp_path):
    guest = Serve(tmp_path)
    (tmp_path / "guest.toml").write_text(
        JOB.replace("scored.csv", f"{serve.folder}/jobs/scored.csv")
    )
    try:
        guest.start("guest.toml", **as_team_server)
        assert serve.address in guest.log.read_text()
        assert serve.api.ended(serve.api.start("guest"))["type"] == "COMPLETED"
        assert guest.press_ctrl_c()[0] == 0
    finally:
        guest.kill()
    assert serve.api.deployment("guest")["paused"]


def test_a_second_serve_and_a_taken_port_are_explained(serve):
    status, printed = serve.command("serve", "jobs")
    assert (status, f"already running, at {serve.address}" in printed) == (2, True)
    with socket.create_server((HOST, 0)) as taken:
        port, home = taken.getsockname()[1], str(serve.folder / "other")
        status, printed = serve.command("serve", "jobs", "--port", port, LIFTMARK_HOME=home)
    assert (status, f"Port {port} cannot be used" in printed) == (2, True)


def test_a_schedule_fires(serve):
    schedule = serve.api.deployment("minutely")["schedules"][0]["schedule"]
    assert (schedule["cron"], schedule["timezone"]) == ("* * * * *", "Asia/Shanghai")
    latest = serve.folder / "jobs" / "reports" / "minutely" / "latest"
    wait_for(latest.exists)
    assert pl.read_parquet(latest / "evaluation.parquet").height == 4
    assert (latest / "report.html").exists()


def waiting_run(serve):
    run_id = serve.api.start("churn")
    logs = lambda: [line["message"] for line in serve.api.of_run("logs", run_id)]  # noqa: E731
    wait_for(lambda: any("Waiting for another run" in line for line in logs()))
    return run_id


def test_ctrl_c_stops_everything_and_a_restart_resumes(serve, good_run, out):
    history = run_ids(out / "history" / "run.parquet")
    with FileLock(out / ".liftmark" / "lock"):
        interrupted = waiting_run(serve)
        assert serve.press_ctrl_c() == (0, [])
    assert "Traceback" not in serve.log.read_text()

    serve.start("jobs", PREFECT_SERVER_API_AUTH_STRING="ana:own-login")
    assert serve.api.state(good_run)["type"] == "COMPLETED"
    assert serve.api.state(interrupted)["type"] in ("CANCELLED", "CRASHED")
    assert run_ids(out / "history" / "run.parquet") == history
    assert not serve.api.deployment("minutely")["paused"]
    scheduled = {"state": {"type": {"any_": ["SCHEDULED"]}}}
    wait_for(lambda: serve.api.post("/flow_runs/count", flow_runs=scheduled))


def test_after_a_kill_the_server_ends_and_a_restart_clears_up(serve, good_run, out):
    with FileLock(out / ".liftmark" / "lock"):
        orphan = waiting_run(serve)
        children = serve.process.children()
        servers = [child for child in children if "server_process" in " ".join(child.cmdline())]
        for process in {serve.process, *children} - set(servers):
            process.kill()
        wait_for(lambda: servers and not still_running(servers))
    serve.start("jobs/churn.toml")
    assert serve.api.state(orphan)["type"] == "CRASHED"
    assert serve.api.deployment("minutely")["paused"]


def test_no_other_host_was_contacted_and_the_profile_is_untouched(serve, good_run):
    assert not serve.api.get("/admin/settings")["server"]["analytics_enabled"]
    assert not serve.contacts.exists(), serve.contacts.read_text()
    assert contents(serve.folder / "profile") == {"profiles.toml": PROFILE.encode()}


@pytest.mark.parametrize(
    ("second", "message"), [('name = "a"\nout = "x"', "`name`"), ('out = "reports/a"', "`out`")]
)
def test_two_jobs_cannot_share_a_name_or_a_folder(second, message, tmp_path):
    with pytest.raises(InputError, match="holds no job file"):
        read_jobs([tmp_path])
    (tmp_path / "a.toml").write_text(JOB)
    (tmp_path / "pyproject.toml").write_text("[project]")
    assert len(read_jobs([tmp_path, tmp_path / "a.toml"])) == 1
    (tmp_path / "b.toml").write_text(JOB + second)
    with pytest.raises(InputError, match=f"have the same {message}"):
        read_jobs([tmp_path])
