"""The process of Liftmark's own Prefect server. Its one argument is the port.

It prints its port, or why it cannot have it, and runs until its standard input closes. So it ends
with the process that started it, even when that one is killed.
"""

import os
import socket
import sys
import threading
from typing import Any

from filelock import FileLock

LOOPBACK = "127.0.0.1"


def main(port: int) -> None:
    try:
        # Bound before the slow start, so that no other program gets the port and the login.
        listener = socket.create_server((LOOPBACK, port))
    except OSError as error:
        print(os.strerror(error.errno or 0), flush=True)
        return
    port = listener.getsockname()[1]
    print(port, flush=True)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    origins = f"http://{LOOPBACK}:{port},http://localhost:{port}"
    os.environ["PREFECT_SERVER_CORS_ALLOWED_ORIGINS"] = origins
    os.environ["PREFECT_API_URL"] = f"http://{LOOPBACK}:{port}/api"
    _run(listener)


def _run(listener: socket.socket) -> None:
    import uvicorn
    from prefect.server.api.collections import KNOWN_VIEWS
    from prefect.server.api.server import create_app

    from liftmark.flows.orchestration.busy_database import repeating_when_busy

    # Prefect fetches its list of worker types from the internet, and failing that uses its own.
    KNOWN_VIEWS.update(dict.fromkeys(KNOWN_VIEWS, ""))

    class Server(uvicorn.Server):
        async def startup(self, sockets: Any = None) -> None:
            with FileLock("startup.lock"):  # Two servers must not migrate one database at once.
                await super().startup(sockets)

    config = uvicorn.Config(
        repeating_when_busy(create_app(final=True)),
        log_level="error",
        lifespan="on",
        timeout_graceful_shutdown=2,
    )
    server = Server(config)

    def stop_with_parent() -> None:
        os.read(sys.stdin.fileno(), 1)
        server.should_exit = True

    threading.Thread(target=stop_with_parent, daemon=True).start()
    server.run([listener])


if __name__ == "__main__":
    main(int(sys.argv[1]))
