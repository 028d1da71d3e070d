"""Liftmark's own Prefect server: on loopback, behind a login, and apart from the user's profile."""

import os
import secrets
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from liftmark.flows.orchestration.server_process import LOOPBACK
from liftmark.flows.orchestration.setup import liftmark_home
from liftmark.transforms.common.errors import InputError

USERS_LOGIN = "PREFECT_SERVER_API_AUTH_STRING"
START_SECONDS = 600
STOP_SECONDS = 20

SERVER_SETTINGS = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_SERVER_CSRF_PROTECTION_ENABLED": "true",
    "PREFECT_SERVER_UI_API_URL": "/api",
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL": "1",
}
WITHOUT_UI_AND_SCHEDULER = {
    "PREFECT__SERVER_EPHEMERAL": "1",
    "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
}


def login_file() -> Path:
    return liftmark_home() / "login.txt"


def login() -> str:
    """The user's own login, or else one that is made once and that only they can read."""
    if given := os.environ.get(USERS_LOGIN):
        return given
    path = login_file()
    with FileLock(path.with_suffix(".lock")):
        path.touch(mode=0o600)
        path.chmod(0o600)
        if not path.read_text("utf-8").strip():
            path.write_text(f"liftmark:{secrets.token_urlsafe(24)}\n", "utf-8")
        return path.read_text("utf-8").strip()


def client_settings(address: str) -> dict[str, str]:
    """The Prefect settings with which a client reaches the own server."""
    return {
        "PREFECT_HOME": str(liftmark_home()),
        "PREFECT_API_URL": f"{address}/api",
        "PREFECT_API_AUTH_STRING": login(),
        "PREFECT_CLIENT_CSRF_SUPPORT_ENABLED": "true",
        "PREFECT_RESULTS_LOCAL_STORAGE_PATH": str(liftmark_home() / "storage"),
    }


def bypass_proxies() -> None:
    """Keep a company's proxy from getting, and failing, the requests to loopback."""
    for name in ("no_proxy", "NO_PROXY"):
        listed = os.environ.get(name) or os.environ.get(name.swapcase(), "")
        if listed != "*" and LOOPBACK not in listed.split(","):
            os.environ[name] = ",".join(filter(None, [listed, LOOPBACK]))


@contextmanager
def own_server(port: int = 0, *, embedded: bool = False) -> Iterator[str]:
    """Run the server and give its address. An embedded one only records runs."""
    home = liftmark_home()
    inherited = {name: value for name, value in os.environ.items() if "PREFECT_" not in name}
    settings = SERVER_SETTINGS | (WITHOUT_UI_AND_SCHEDULER if embedded else {})
    places = {"PREFECT_HOME": str(home), "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(home / "ui")}
    log = home / ("embedded.log" if embedded else "server.log")
    with log.open("w") as errors:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "liftmark.flows.orchestration.server_process", str(port)],
            env=inherited | settings | places | {USERS_LOGIN: login()},
            cwd=home,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            text=True,
            # Out of reach of Ctrl-C: runs and schedules are wound up before the server stops.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
    assert process.stdout
    try:
        answer = process.stdout.readline().strip()
        if answer and not answer.isdigit():
            raise InputError(f"Port {port} cannot be used: {answer}. Choose another with --port.")
        address = f"http://{LOOPBACK}:{answer}"
        if not (answer and _comes_up(address)):
            raise InputError(f"The Prefect server did not start. {log} says why.")
    except BaseException:
        process.kill()
        process.communicate()
        raise
    try:
        yield address
    finally:
        try:
            process.communicate(timeout=STOP_SECONDS)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


def _comes_up(address: str) -> bool:
    import httpx

    try:  # The port is open already, so this waits until the server has started.
        return httpx.get(f"{address}/api/health", timeout=START_SECONDS, trust_env=False).is_success
    except httpx.TransportError:
        return False


@contextmanager
def served(port: int) -> Iterator[str]:
    """Run the server with its UI and scheduler, where the user's tracked runs can find it."""
    home = liftmark_home()
    lock = FileLock(home / "serve.lock")
    try:
        lock.acquire(timeout=1)
    except Timeout:
        raise InputError(
            f"liftmark serve is already running, at {served_address() or 'another port'}. Give all "
            "job files to one, or set LIFTMARK_HOME to another folder for the second."
        ) from None
    note = home / "address.txt"
    try:
        note.unlink(missing_ok=True)
        with own_server(port) as address:
            note.write_text(address, "utf-8")
            try:
                yield address
            finally:
                note.unlink()
    finally:
        lock.release()


def served_address() -> str | None:
    """The address of this user's `liftmark serve`, if it is running."""
    home = liftmark_home()
    try:
        with FileLock(home / "serve.lock", timeout=0):
            return None
    except Timeout:
        note = home / "address.txt"
        return note.read_text("utf-8") if note.exists() else None
