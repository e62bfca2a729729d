"""Puts an ASGI application on a socket."""

import gc
import os
import socket
import sys
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, suppress

import anyio
import uvicorn
from starlette.types import ASGIApp

from crmguard_server.home import SetupError

STOP_SECONDS = 10


def listen(port: int) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", port), backlog=2048)
    except OSError as error:
        cause = os.strerror(error.errno or 0).lower()
        raise SetupError(f"Cannot listen on port {port}: {cause}. Choose another with --port.") from None


def serve(
    opened: AbstractAsyncContextManager[ASGIApp],
    sockets: list[socket.socket],
    on_start: Callable[[uvicorn.Server], object] = lambda server: None,
) -> None:
    """Serve until Ctrl-C or SIGTERM, or until `should_exit` is set on the server. Calls in flight are finished."""

    async def main() -> None:
        async with opened as app:
            config = uvicorn.Config(
                app,
                interface="asgi3",
                lifespan="off",
                ws="none",
                log_level="error",
                access_log=False,
                server_header=False,
                proxy_headers=False,
                timeout_keep_alive=75,
                timeout_graceful_shutdown=STOP_SECONDS,
            )
            server = _Server(config)
            on_start(server)
            gc.freeze()  # what start-up made lives for ever, and scanning it again doubles the slowest calls
            await server.serve(sockets)

    gc.set_threshold(20_000)  # calls leave few cycles, and the default of 700 spends a fifth of start-up collecting
    with suppress(KeyboardInterrupt):
        anyio.run(main, backend_options={"use_uvloop": sys.platform != "win32"})


class _Server(uvicorn.Server):
    def handle_exit(self, sig: int, frame: object) -> None:
        """Uvicorn's own handler raises the signal again afterwards, before the audit log could be closed."""
        self.should_exit = True
