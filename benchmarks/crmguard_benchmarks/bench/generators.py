"""What sends the calls: wrk where it is installed, and otherwise Locust, which takes a core from the server."""

import json
import shutil
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from crmguard_benchmarks.load.running import locust
from crmguard_benchmarks.wire import Request
from crmguard_benchmarks.wrk import Measured, wrk
from crmguard_server.config.home import SetupError

Generator = Callable[[str, Sequence[Request], int, int, Sequence[str]], Measured]


def best_generator() -> tuple[str, Generator]:
    return ("wrk", wrk) if shutil.which("wrk") else ("Locust", with_locust)


def with_locust(
    url: str, requests: Sequence[Request], connections: int, seconds: int, expected: Sequence[str]
) -> Measured:
    """It does what `wrk` does."""
    calls = [(headers, body.decode()) for headers, body in requests]
    with tempfile.TemporaryDirectory() as private:  # the requests hold tokens
        job = Path(private, "job.json")
        job.write_text(json.dumps({"url": url, "calls": calls, "seconds": seconds, "expected": expected}))
        [totals] = locust("bench.py", "--headless", "-u", str(connections), "-r", "1000", "--job", str(job))
    if errors := totals.pop("errors"):
        raise SetupError(f"Calls to {url} failed. {errors[0]}")
    return Measured(**totals)
