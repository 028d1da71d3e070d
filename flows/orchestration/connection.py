"""Reaching a Prefect API: the caller's, that of `liftmark serve`, or an embedded one."""

import atexit
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

from liftmark.flows.orchestration.own_server import (
    bypass_proxies,
    client_settings,
    own_server,
    served_address,
)
from liftmark.flows.orchestration.setup import import_prefect, prefect_is_configured
from liftmark.flows.runtime.tracker import Tracker
from liftmark.transforms.common.errors import InputError, UnavailableError


def read_secret(name: str) -> str:
    with connected(Tracker()):
        from prefect.blocks.system import Secret

        try:
            block: Any = Secret.load(name)
        except ValueError:
            raise InputError(
                f"Prefect has no Secret block '{name}'. Add it under Blocks in the Prefect UI."
            ) from None
        return str(block.get())


def check_api() -> None:
    """Make sure that the Prefect API of the current settings answers, and accepts the login."""
    import httpx
    from prefect import get_client

    with get_client(sync_client=True) as client:
        url = client.api_url.copy_with(username=None, password=None)
        try:
            client.read_flows(limit=1)
        except httpx.HTTPStatusError as error:
            raise InputError(
                f"The Prefect API at {url} answered {error.response.status_code} "
                f"{error.response.reason_phrase}. Check PREFECT_API_URL, and the login in "
                "PREFECT_API_AUTH_STRING or PREFECT_API_KEY."
            ) from None
        except httpx.TransportError:
            raise UnavailableError(
                f"The Prefect API at {url} does not answer. Start it, or set PREFECT_API_URL to "
                "nothing to do without it."
            ) from None


@contextmanager
def connected(tracker: Tracker) -> Iterator[None]:
    """Use the caller's Prefect API, else that of `liftmark serve`, else an embedded server."""
    import_prefect()
    from prefect.context import FlowRunContext
    from prefect.settings import get_current_settings, temporary_settings

    if FlowRunContext.get():
        yield
        return
    settings: dict[Any, str] = {}
    if not (get_current_settings().api.url or prefect_is_configured()):
        bypass_proxies()
        settings = client_settings(served_address() or _embedded_server(tracker))
    with temporary_settings(settings):
        check_api()
        try:
            yield
        finally:
            _send_the_rest()


def _embedded_server(tracker: Tracker) -> str:
    if _start_for_good.cache_info().currsize:
        return _start_for_good()
    return tracker.step("Start Prefect's embedded server", _start_for_good)


@cache
def _start_for_good() -> str:
    """It takes seconds to start, so one server lasts as long as the process."""
    running = ExitStack()
    atexit.register(running.close)
    return running.enter_context(own_server(embedded=True))


def _send_the_rest() -> None:
    """Task states and logs go out in the background, and the server may be about to stop."""
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    APILogWorker.drain_all()
    EventsWorker.drain_all()
