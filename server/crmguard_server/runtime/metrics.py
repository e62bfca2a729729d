"""Prometheus metrics. Every label's value is a name from this program's source, never one that a caller sent."""

import os
import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from functools import cache
from queue import SimpleQueue
from tempfile import TemporaryDirectory

import uvicorn
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, make_asgi_app, multiprocess

from crmguard_server.runtime import serving

SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"
SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)

OWN = CollectorRegistry()
CALLS = Counter("crmguard_calls", "Requests answered.", ["server", "tool", "outcome", "code"], registry=OWN)
DURATION = Histogram("crmguard_call_seconds", "Time to answer.", ["server", "tool"], buckets=SECONDS, registry=OWN)
ROWS = Counter("crmguard_rows", "Rows returned.", ["server", "tool"], registry=OWN)
IN_FLIGHT = Gauge("crmguard_calls_in_flight", "Being answered.", ["server"], multiprocess_mode="livesum", registry=OWN)


def count(server: str, tool: str, outcome: str, code: str, seconds: float, rows: int = 0) -> None:
    calls, duration, returned = _series(server, tool, outcome, code)
    calls.inc()
    duration.observe(seconds)
    if rows:
        returned.inc(rows)


@cache
def _series(server: str, tool: str, outcome: str, code: str) -> tuple[Counter, Histogram, Counter]:
    """Finding a series by its labels costs more than counting in it."""
    return CALLS.labels(server, tool, outcome, code), DURATION.labels(server, tool), ROWS.labels(server, tool)


@contextmanager
def published(listener: socket.socket, workers: int) -> Iterator[None]:
    """On a port of their own, so that no proxy in front of the service can pass them on by mistake."""
    with ExitStack() as cleanup:
        registry = OWN
        if workers > 1:  # each counts in files of its own, which this process adds up
            folder = TemporaryDirectory(prefix="crmguard-metrics-", ignore_cleanup_errors=True)
            os.environ[SHARED_FOLDER] = cleanup.enter_context(folder)
            cleanup.callback(os.environ.pop, SHARED_FOLDER)
            multiprocess.MultiProcessCollector(registry := CollectorRegistry())  # type: ignore[no-untyped-call]
        started: SimpleQueue[uvicorn.Server] = SimpleQueue()
        page = nullcontext(make_asgi_app(registry))
        thread = threading.Thread(target=serving.serve, args=(page, [listener], started.put), daemon=True)
        thread.start()
        cleanup.callback(thread.join)
        cleanup.callback(setattr, started.get(), "should_exit", True)
        yield


def forget_worker(pid: int | None) -> None:
    """Its calls are no longer in flight. What it counted stays."""
    multiprocess.mark_process_dead(pid)  # type: ignore[no-untyped-call]
