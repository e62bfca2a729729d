"""Runs inside Locust. It gathers every process's counts on the master, which prints them as JSON Lines.

A test lasts from Locust's start to its stop. Locust's page can run several, and each is counted from nothing.
"""

import json
import time
from collections import Counter
from typing import Any

import gevent
from locust import events
from locust.env import Environment
from locust.runners import MasterRunner, Runner, WorkerRunner

VIOLATION = "violation: "

counts: Counter[str] = Counter()
"""`sent`, `rows`, `tasks` and the like, and one for each `refused: code`, `error: what` and `violation: kind`."""
peaks: Counter[str] = Counter()
ledger: list[tuple[str, float, float, int]] = []
"""Who received how many rows, between which two moments."""
reported: list[float] = []
"""When each test's totals were printed."""


@events.init_command_line_parser.add_listener  # type: ignore[untyped-decorator]
def add_options(parser: Any) -> None:
    origin = "From `crmguard load PROFILE --running --roster FILE`."
    parser.add_argument("--roster", required=True, include_in_web_ui=False, help=origin)


@events.request.add_listener  # type: ignore[untyped-decorator]
def count_an_error(name: str, exception: Exception | None = None, **_: object) -> None:
    """Locust counts errors too, but forgets them when somebody presses Reset."""
    if exception and not str(exception).startswith(VIOLATION):
        counts[f"error: {name}: {exception}"[:200]] += 1


@events.user_error.add_listener  # type: ignore[untyped-decorator]
def count_a_crash(exception: Exception, **_: object) -> None:
    counts[f"crash: {exception}"[:200]] += 1


@events.test_start.add_listener  # type: ignore[untyped-decorator]
def forget(**_: object) -> None:
    counts.clear()
    peaks.clear()
    ledger.clear()


@events.report_to_master.add_listener  # type: ignore[untyped-decorator]
def hand_over(data: dict[str, Any], **_: object) -> None:
    data["crmguard"] = dict(counts), dict(peaks), ledger[:]
    forget()


@events.worker_report.add_listener  # type: ignore[untyped-decorator]
def take_over(data: dict[str, Any], **_: object) -> None:
    their_counts, their_peaks, their_ledger = data["crmguard"]
    counts.update(their_counts)
    peaks.update(Counter(their_peaks) - peaks)
    ledger.extend(their_ledger)


@events.test_stop.add_listener  # type: ignore[untyped-decorator]
def hand_over_the_rest(environment: Environment, **_: object) -> None:
    """A worker's next regular report would come after the verdict."""
    if isinstance(worker := environment.runner, WorkerRunner):
        report: dict[str, Any] = {}
        events.report_to_master.fire(client_id=worker.client_id, data=report)  # type: ignore[no-untyped-call]
        worker.send_message("stats", report)
        environment.stop_timeout = 0  # or it would rest for that long before it takes the next test


@events.init.add_listener  # type: ignore[untyped-decorator]
def start_reporting(runner: Runner, **_: object) -> None:
    if not isinstance(runner, WorkerRunner):
        reporter = Reporter(runner)
        events.test_start.add_listener(reporter.start)  # type: ignore[no-untyped-call]
        events.test_stopping.add_listener(reporter.stop)  # type: ignore[no-untyped-call]
        events.test_stop.add_listener(reporter.print_totals)  # type: ignore[no-untyped-call]
        gevent.spawn(reporter.sample_each_second)


class Reporter:
    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self._running = False
        self._sampled_at = time.time()
        self._users = self._most_users = 0

    def start(self, **_: object) -> None:
        self._running, self._sampled_at, self._users, self._most_users = True, time.time(), 0, 0

    def stop(self, **_: object) -> None:
        self._sample()
        self._running = False

    def sample_each_second(self) -> None:
        while True:
            gevent.sleep(1)
            self._sample()

    def _sample(self) -> None:
        """Time without users is a pause, and is in no sample."""
        since, had_users = self._sampled_at, self._users
        self._sampled_at, self._users = time.time(), self._runner.user_count
        if not (self._running and (self._users or had_users)):
            print_line(idle=True)
            return
        self._most_users = max(self._most_users, self._users)
        total = self._runner.stats.total
        print_line(
            at=self._sampled_at,
            seconds=self._sampled_at - since,
            users=self._users,
            calls=total.num_requests,
            p99=total.get_current_response_time_percentile(0.99) or 0,
            errors=total.num_failures,
        )

    def print_totals(self, **_: object) -> None:
        runner = self._runner
        if not self._most_users:
            return
        self._most_users = 0
        if isinstance(runner, MasterRunner):
            _await_workers(runner)
        calls = {
            name: {"calls": each.num_requests, "errors": each.num_failures, "violations": 0}
            | {f"p{rank}": round(each.get_response_time_percentile(rank / 100)) for rank in (50, 99)}
            for (name, _), each in runner.stats.entries.items()
        }
        for failure in runner.stats.errors.values():
            if VIOLATION in str(failure.error):
                calls[failure.name]["errors"] -= failure.occurrences
                calls[failure.name]["violations"] += failure.occurrences
        totals = {
            "calls_by_name": calls,
            "counts": counts,
            "peaks": peaks,
            "users_asked": runner.target_user_count,
            "generator_busy": runner.cpu_warning_emitted or runner.worker_cpu_warning_emitted,
        }
        crashes = [name.removeprefix("crash: ") for name in counts if name.startswith("crash: ")]
        reported.append(time.time())
        print_line(totals=totals, ledger=ledger, crashes=crashes)


def _await_workers(master: MasterRunner) -> None:
    """A master that quits gives its workers only half a second, and would lose the counts of the slower ones."""
    if master.user_count:
        master.send_message("stop")
    deadline = time.monotonic() + master.environment.stop_timeout + 10
    while master.user_count and time.monotonic() < deadline:
        gevent.sleep(0.05)


def print_line(**values: object) -> None:
    print(json.dumps(values), flush=True)
