"""Repeating a request that found the Prefect server's database busy.

SQLite fails a transaction that reads and then writes if another has written in between, and every
poll for new runs writes. Prefect answers 503, which its Python client repeats and its UI does not.
"""

import asyncio
from collections import deque

from starlette.types import ASGIApp, Message, Receive, Scope, Send

UNAVAILABLE = 503
PAUSES = (0.02, 0.05, 0.1, 0.2, 0.4, 0.8)


class BusyError(Exception):
    pass


def repeating_when_busy(app: ASGIApp) -> ASGIApp:
    async def repeating(scope: Scope, receive: Receive, send: Send) -> None:
        request: list[Message] = []

        def from_the_start() -> Receive:
            again = deque(request)

            async def replay() -> Message:
                if again:
                    return again.popleft()
                request.append(await receive())
                return request[-1]

            return replay

        async def send_unless_busy(message: Message) -> None:
            if message.get("status") == UNAVAILABLE:
                raise BusyError
            await send(message)

        for pause in PAUSES if scope["type"] == "http" else ():
            try:
                return await app(dict(scope), from_the_start(), send_unless_busy)
            except BusyError:
                await asyncio.sleep(pause)
        return await app(scope, from_the_start() if request else receive, send)

    return repeating
