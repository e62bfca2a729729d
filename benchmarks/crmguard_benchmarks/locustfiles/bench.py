"""For `crmguard bench`: the same few calls, as fast as one server will take them. It does as little as it can."""

import json
import time
from typing import Any

import gevent
import psutil
from geventhttpclient import HTTPClient
from locust import User, events, task
from locust.env import Environment

from crmguard_benchmarks.wire import tool_call

flows: list[tuple[float, int]] = []
"""Each finished flow's seconds and bytes."""


@events.init_command_line_parser.add_listener  # type: ignore[untyped-decorator]
def add_options(parser: Any) -> None:
    parser.add_argument("--job", type=json.loads, required=True)


@events.test_start.add_listener  # type: ignore[untyped-decorator]
def measure(environment: Environment, **_: object) -> None:
    def warm_then_measure(job: dict[str, Any]) -> None:
        server = psutil.Process(job["pid"])
        gevent.sleep(job["warm"])
        flows.clear()
        started, cpu, own_cpu = time.perf_counter(), sum(server.cpu_times()[:2]), time.process_time()
        gevent.sleep(job["seconds"])
        elapsed, done = time.perf_counter() - started, sorted(flows) or [(0, 0)]
        measured = {
            "per_second": len(flows) / elapsed,
            "cpu_us": (sum(server.cpu_times()[:2]) - cpu) / len(done) * 1e6,
            "p50_ms": done[len(done) // 2][0] * 1000,
            "p99_ms": done[len(done) * 99 // 100][0] * 1000,
            "memory_mb": server.memory_info().rss / 1e6,
            "bytes": done[0][1],
            "generator_load": (time.process_time() - own_cpu) / elapsed,
        }
        assert environment.runner is not None
        print(
            json.dumps(measured | {"errors": [each["msg"] for each in environment.runner.exceptions.values()]}),
            flush=True,
        )
        environment.runner.quit()

    assert environment.parsed_options is not None
    gevent.spawn(warm_then_measure, environment.parsed_options.job)


class Caller(User):
    """On FastHttpUser's own connection, without its per-request statistics: they would take a core from the server."""

    def on_start(self) -> None:
        job = self.environment.parsed_options.job
        self._http = HTTPClient.from_url(job["url"], network_timeout=30)
        self._calls = [tool_call(job["token"], tool, arguments) for tool, arguments in job["calls"]]

    @task
    def flow(self) -> None:
        started, size = time.perf_counter(), 0
        for headers, body in self._calls:
            answer = bytes(self._http.post("/mcp", body, headers).read())
            if b"Fleet tracking" not in answer and b"Site visit" not in answer:
                raise RuntimeError(f"not the record: {answer[:200]!r}")
            size += len(answer)
        flows.append((time.perf_counter() - started, size))
