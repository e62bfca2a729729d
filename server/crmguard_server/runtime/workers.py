"""Several processes on one socket, under uvicorn's supervisor, which spawns them and replaces any that dies."""

import logging
import multiprocessing
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, nullcontext

import anyio
from starlette.routing import Router
from starlette.types import Receive, Scope, Send
from uvicorn.config import STARTUP_FAILURE
from uvicorn.supervisors import Multiprocess

from crmguard_server.config.home import SetupError
from crmguard_server.runtime import metrics, serving
from crmguard_server.runtime.stopping import sheltering_children, uninterrupted

HUNG_SECONDS = 10

logger = logging.getLogger(__name__)


def serve(
    opener: Callable[[], serving.Opened],
    listener: socket.socket,
    count: int,
    on_start: Callable[[], object],
    stop_seconds: int,
) -> None:
    """`opener` is pickled, and called in each worker."""

    async def rehearse() -> None:
        """So that a mistake in the setup is one line here, and not a traceback from each worker."""
        async with opener():
            pass

    with uninterrupted():
        anyio.run(rehearse)
    worker = _Worker(opener, stop_seconds)
    config = serving.configure(
        worker, stop_seconds, lifespan="on", workers=count, timeout_worker_healthcheck=HUNG_SECONDS
    )
    if sys.platform != "win32":
        hangup = signal.getsignal(signal.SIGHUP)
    supervisor = _Supervisor(config, [listener])
    if sys.platform != "win32":  # uvicorn has taken every signal over, even one that `nohup` ignores
        signal.signal(signal.SIGHUP, hangup)
    on_start()
    supervisor.run()
    if any(process.exitcode == STARTUP_FAILURE for process in supervisor.processes):
        raise SetupError("A worker could not start, so all have stopped. Mend the cause that it gave above.")


class _Worker:
    """Uvicorn runs its workers' loops itself, so the application is opened and closed by the lifespan protocol."""

    def __init__(self, opener: Callable[[], serving.Opened], stop_seconds: int) -> None:
        self._opener, self._stop_seconds = opener, stop_seconds

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await (Router(lifespan=self._open) if scope["type"] == "lifespan" else self._app)(scope, receive, send)

    @asynccontextmanager
    async def _open(self, _: object) -> AsyncIterator[None]:
        threading.Thread(target=self._follow_parent, daemon=True).start()
        async with serving.tuned(self._opener()) as self._app:
            yield

    def _follow_parent(self) -> None:
        """A parent that is killed cannot tell its workers to stop."""
        parent = multiprocessing.parent_process()
        assert parent is not None
        parent.join()
        signal.raise_signal(signal.SIGTERM)  # within the process, which Windows can do too
        time.sleep(self._stop_seconds + HUNG_SECONDS)
        os._exit(1)


class _Supervisor(Multiprocess):
    def init_processes(self) -> None:
        with sheltering_children():
            super().init_processes()

    def keep_subprocess_alive(self) -> None:
        before = list(self.processes)
        # This runs twice a second, and Windows loses a Ctrl-C that comes while children are sheltered.
        with nullcontext() if sys.platform == "win32" else sheltering_children():
            super().keep_subprocess_alive()
        for process in before:
            if process not in self.processes:
                logger.error("Worker %s ended with status %s, and was replaced.", process.pid, process.exitcode)
                metrics.forget_worker(process.pid)

    def terminate_all(self) -> None:
        # While this copy is open, a proxy's connections wait for nobody instead of going to another replica.
        for listener in self.sockets:
            listener.close()
        super().terminate_all()

    def handle_hup(self) -> None:
        """Uvicorn would restart the workers, with the old settings, and so outlive a closed terminal."""
        self.should_exit.set()
