"""`liftmark serve` in a process of its own, and its API as a user would call it."""

import os
import signal
import subprocess
import sys
import time

import httpx
import psutil

from tests.servers import HOST, free_ports

NO_NETWORK = """
import os, sys

def refuse_other_hosts(event, arguments):
    address = {"socket.connect": arguments[1:], "socket.getaddrinfo": [arguments]}.get(event)
    if address and isinstance(address[0], tuple):
        if address[0][0] not in ("127.0.0.1", b"127.0.0.1", "localhost", "::1", None):
            with open(os.environ["CONTACTS"], "a") as file:
                print(address[0], file=file)
            raise OSError("tests stay on loopback")

sys.addaudithook(refuse_other_hosts)
"""
HOLD = """
import pathlib, time

# A run that starts while this file exists comes to a halt after the step that the file names.
if (gate := pathlib.Path("hold").resolve()).exists():
    from liftmark.flows.runtime.tracker import Tracker

    def step(self, title, work):
        outcome = work()
        if title == gate.read_text():
            gate.write_text("reached")
            time.sleep(120)
        return outcome

    Tracker.step = step
"""


def wait_for(find, seconds=240):
    deadline = time.monotonic() + seconds
    while not (found := find()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.3)
    return found


def still_running(processes):
    def runs(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return list(filter(runs, processes))


class Api:
    def __init__(self, address, login):
        self.address, self.login = address, login
        self.client = httpx.Client(
            base_url=f"{address}/api", auth=tuple(login.split(":")), timeout=60, trust_env=False
        )
        token = self.get("/csrf-token?client=tests")["token"]
        self.client.headers.update({"Prefect-Csrf-Token": token, "Prefect-Csrf-Client": "tests"})

    def get(self, path):
        return self.client.get(path).raise_for_status().json()

    def post(self, path, **body):
        return self.client.post(path, json=body).raise_for_status().json()

    def deployment(self, name, job="evaluate"):
        return self.get(f"/deployments/name/liftmark-{job}/{name}")

    def start(self, name, job="evaluate", **parameters):
        path = f"/deployments/{self.deployment(name, job)['id']}/create_flow_run"
        return self.post(path, parameters=parameters)["id"]

    def state(self, run_id):
        return self.get(f"/flow_runs/{run_id}")["state"]

    def ended(self, run_id):
        final = ("COMPLETED", "FAILED", "CRASHED", "CANCELLED")
        wait_for(lambda: self.state(run_id)["type"] in final)
        return self.state(run_id)

    def of_run(self, kind, run_id):
        if kind == "logs":
            return self.post("/logs/filter", logs={"flow_run_id": {"any_": [run_id]}})
        return self.post(f"/{kind}/filter", flow_runs={"id": {"any_": [run_id]}})


class Serve:
    """Runs in `folder`, with a home of its own, and notes any contact with another host."""

    def __init__(self, folder):
        self.folder, self.port = folder, free_ports(1)[0]
        self.address = f"http://{HOST}:{self.port}"
        self.log, self.contacts = folder / "serve.log", folder / "contacts"
        self.hold = folder / "hold"
        self.login_file = folder / "home" / "prefect" / "login.txt"
        (folder / "site").mkdir()
        (folder / "site" / "sitecustomize.py").write_text(NO_NETWORK + HOLD)
        # Prefect reports nothing from CI or with DO_NOT_TRACK, which would hide a fault.
        kept = ("PATH", "SYSTEMROOT", "TMP", "TEMP", "HOME", "PYTHONDONTWRITEBYTECODE")
        self.environment = {
            name: value
            for name, value in os.environ.items()
            if name in kept or name.startswith(("NUMBA_", "XDG_", "LD_"))
        } | {
            "LIFTMARK_HOME": str(folder / "home"),
            "PREFECT_HOME": str(folder / "profile"),
            "PYTHONPATH": str(folder / "site"),
            "PYTHONUTF8": "1",
            "CONTACTS": str(self.contacts),
        }

    def popen(self, module, *arguments, log, **environment):
        with log.open("w") as output:
            return psutil.Popen(
                [sys.executable, "-m", module, *map(str, arguments)],
                cwd=self.folder,
                env=self.environment | environment,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
                # A test run in the background would pass on its deafness to Ctrl-C.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )

    def command(self, *arguments, module="liftmark", **environment):
        log = self.folder / "command.log"
        return self.popen(module, *arguments, log=log, **environment).wait(300), log.read_text()

    def start(self, *jobs, **environment):
        arguments = ("serve", *jobs, "--port", self.port)
        self.process = self.popen("liftmark", *arguments, log=self.log, **environment)
        wait_for(lambda: "Ctrl-C" in self.log.read_text() or self.process.poll() is not None)
        assert self.process.poll() is None, self.log.read_text()
        given = environment.get("PREFECT_SERVER_API_AUTH_STRING")
        if "PREFECT_API_URL" not in environment:
            self.api = Api(self.address, given or self.login_file.read_text().strip())

    def press_ctrl_c(self):
        """Gives the exit status, and the processes that are left."""
        family = self.process.children(recursive=True)
        os.killpg(self.process.pid, signal.SIGINT)
        return self.process.wait(120), still_running(family)

    def kill(self):
        if self.process.poll() is None:
            for process in [*self.process.children(recursive=True), self.process]:
                process.kill()
            self.process.wait()
