"""Drives one server flat out with wrk, which leaves the cores to the server. Every reply must be a success."""

import json
import random
import subprocess
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

import psutil

from crmguard_benchmarks.wire import Request
from crmguard_server.config.home import SetupError

SERIAL = "<--serial-->"
"""In a request, it becomes twelve digits that are new for each pass through the requests."""
NEW_RUN = "{:08x}-0000-4000-8000-" + SERIAL
"""A run id that is new for each pass. Format it with a number of the caller's own."""
SUCCESS = '"structuredContent"'
"""crmguard sends this with every success, and with no refusal."""


class Measured(NamedTuple):
    calls: int
    seconds: float
    bytes: float
    """Of all the replies' bodies."""
    p50_ms: float
    p99_ms: float
    generator_seconds: float
    """The processor time that sending and checking took."""

    @property
    def per_second(self) -> float:
        return self.calls / self.seconds


def wrk(
    url: str, requests: Sequence[Request], connections: int, seconds: int, expected: Sequence[str] = (SUCCESS,)
) -> Measured:
    """Sends the requests in turn, again and again. Each reply must hold one of the `expected` texts."""
    with tempfile.TemporaryDirectory() as private:  # the requests hold tokens
        (job := Path(private, "requests")).write_bytes(b"\0".join(_as_http(url, each) for each in requests))
        options = [
            f"-c{connections}",
            f"-d{seconds}s",
            "-t1",
            "--timeout=30s",
            f"-s{Path(__file__).with_suffix('.lua')}",
        ]
        for_script = [str(job), str(random.randrange(10**11)), *expected]
        done = subprocess.run(["wrk", *options, url, "--", *for_script], capture_output=True, check=False)
    complaint = done.stderr.decode(errors="replace").strip()
    if done.returncode:
        raise SetupError(f"wrk failed: {complaint}")
    totals = json.loads(done.stdout.splitlines()[-1])
    if (failed := totals.pop("failed")) or not totals["calls"]:
        raise SetupError(f"{failed} calls to {url} failed, and {totals['calls']} were answered. {complaint!a}")
    return Measured(**totals)


def cpu_seconds(pids: Iterable[int | None]) -> float:
    return sum(sum(psutil.Process(pid).cpu_times()[:2]) for pid in pids)


def _as_http(url: str, request: Request) -> bytes:
    address, (headers, body) = urlsplit(url), request
    lines = [f"POST {address.path} HTTP/1.1", f"Host: {address.netloc}", f"Content-Length: {len(body)}"]
    lines += [f"{name}: {value}" for name, value in headers.items()]
    return "\r\n".join([*lines, "", ""]).encode() + body
