"""Puts an ASGI application on a socket."""

import gc
import os
import socket
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, ExitStack, asynccontextmanager, suppress
from typing import Any

import anyio
import uvicorn
from filelock import FileLock
from starlette.types import ASGIApp

from crmguard_server.config.home import Home, SetupError
from crmguard_server.runtime.connection import IDLE_SECONDS, MAX_CONNECTIONS, Connection
from crmguard_server.runtime.stopping import noting_stops

STOP_SECONDS = 10
TURN_SECONDS = 2

Opened = AbstractAsyncContextManager[ASGIApp]


def listen(port: int, host: str = "127.0.0.1", option: str = "--port") -> socket.socket:
    try:
        return socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=2048
        )
    except OSError as error:
        cause = os.strerror(error.errno or 0).lower()
        raise SetupError(f"Cannot listen on port {port} of {host}: {cause}. Choose another with {option}.") from None


def serve(
    opened: Opened,
    sockets: list[socket.socket],
    on_start: Callable[[uvicorn.Server], object] = lambda server: None,
    stop_seconds: int = STOP_SECONDS,
) -> None:
    """Serve until Ctrl-C or SIGTERM, or until `should_exit` is set on the server. Calls in flight are finished."""

    async def main(stop_requests: list[int]) -> None:
        async with tuned(opened) as app:
            server = _Server(configure(app, stop_seconds, lifespan="off", workers=1))
            with server.capture_signals():  # already, so that whoever is told of the start can stop it
                server.should_exit = bool(stop_requests)
                on_start(server)
                await server.serve(sockets)

    with noting_stops() as stop_requests:  # opening and closing the application are never cut short
        anyio.run(main, stop_requests, backend_options={"use_uvloop": sys.platform != "win32"})


def configure(app: ASGIApp, stop_seconds: int, **more: Any) -> uvicorn.Config:
    return uvicorn.Config(
        app,
        interface="asgi3",
        http=Connection,
        ws="none",
        log_level="error",
        access_log=False,
        server_header=False,
        proxy_headers=False,
        timeout_keep_alive=IDLE_SECONDS,
        timeout_graceful_shutdown=stop_seconds,
        **more,
    )


@asynccontextmanager
async def tuned(opened: Opened) -> AsyncIterator[ASGIApp]:
    """Opens the application, in a process that is set up to serve it."""
    if sys.platform != "win32":
        import resource

        # The usual 256 or 1,024 open files would run out long before the connections do.
        allowed, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = 2 * MAX_CONNECTIONS if most == resource.RLIM_INFINITY else min(2 * MAX_CONNECTIONS, most)
        if 0 <= allowed < wanted:
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, most))
    gc.set_threshold(20_000)  # calls leave few cycles, and the default of 700 spends a fifth of start-up collecting
    async with opened as app:
        gc.freeze()  # what start-up made lives for ever, and scanning it again doubles the slowest calls
        yield app


@asynccontextmanager
async def closing_in_turn(opened: Opened, home: Home) -> AsyncIterator[ASGIApp]:
    """The last process to close a SQLite file removes its `-wal`. Two that close at once each leave it to the other."""
    with ExitStack() as turn:
        async with opened as app:
            yield app
            with suppress(OSError):  # a timeout too: closing out of turn is better than not closing
                turn.enter_context(FileLock(home.path / "closing.lock", timeout=TURN_SECONDS))


class _Server(uvicorn.Server):
    def handle_exit(self, sig: int, frame: object) -> None:
        """Uvicorn's own handler raises the signal again afterwards, before the audit log could be closed."""
        self.should_exit = True
