"""For `crmguard bench` without wrk: the job's requests in turn, as fast as one server will take them."""

import json
import time
from itertools import count
from pathlib import Path
from typing import Any

import gevent
from geventhttpclient import HTTPClient
from locust import User, events, task
from locust.env import Environment

from crmguard_benchmarks.wrk import SERIAL

replies: list[tuple[float, int]] = []
"""The milliseconds and the bytes of each."""
sent = count()


@events.init_command_line_parser.add_listener  # type: ignore[untyped-decorator]
def add_options(parser: Any) -> None:
    parser.add_argument("--job", type=lambda path: json.loads(Path(path).read_bytes()), required=True)


@events.test_start.add_listener  # type: ignore[untyped-decorator]
def start_the_clock(environment: Environment, **_: object) -> None:
    assert environment.parsed_options is not None
    gevent.spawn_later(environment.parsed_options.job["seconds"], finish, environment, time.time(), time.process_time())


def finish(environment: Environment, started: float, own_cpu: float) -> None:
    assert environment.runner is not None
    errors, done = [each["msg"] for each in environment.runner.exceptions.values()], sorted(replies)
    totals: dict[str, object] = {"errors": errors or ([] if done else ["None was answered."])}
    if done:
        totals |= {
            "calls": len(done),
            "seconds": time.time() - started,
            "bytes": sum(size for _, size in done),
            "p50_ms": done[len(done) // 2][0],
            "p99_ms": done[len(done) * 99 // 100][0],
            "generator_seconds": time.process_time() - own_cpu,
        }
    print(json.dumps(totals), flush=True)
    environment.runner.quit()


class Caller(User):
    """On FastHttpUser's own connection, without its per-request statistics: they would take a core from the server."""

    def on_start(self) -> None:
        self._job = self.environment.parsed_options.job
        self._http = HTTPClient.from_url(self._job["url"], network_timeout=30)

    @task
    def call(self) -> None:
        serial, position = divmod(next(sent), len(self._job["calls"]))
        (headers, body), started = self._job["calls"][position], time.perf_counter()
        response = self._http.post("/mcp", body.replace(SERIAL, f"{serial:012}").encode(), headers)
        answer = bytes(response.read())
        if response.status_code != 200 or not any(text.encode() in answer for text in self._job["expected"]):
            raise RuntimeError(f"HTTP {response.status_code} {answer[:300]!r}")
        replies.append(((time.perf_counter() - started) * 1000, len(answer)))
