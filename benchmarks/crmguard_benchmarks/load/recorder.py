"""Runs inside Locust. It gathers every process's counts on the master, which prints them as JSON Lines."""

import json
import time
from collections import Counter
from typing import Any

import gevent
from locust import events
from locust.env import Environment
from locust.runners import WorkerRunner

counts: Counter[str] = Counter()
"""`sent`, `rows`, `tasks`, `refreshes`, and one for each `refused: code` and `violation: kind`."""
peaks: Counter[str] = Counter()
ledger: list[tuple[str, float, float, int]] = []
"""Who received how many rows, between which two moments."""


@events.init_command_line_parser.add_listener  # type: ignore[untyped-decorator]
def add_options(parser: Any) -> None:
    parser.add_argument("--roster", required=True, help="From `crmguard load PROFILE --running --roster FILE`.")


@events.report_to_master.add_listener  # type: ignore[untyped-decorator]
def hand_over(data: dict[str, Any], **_: object) -> None:
    data["crmguard"] = dict(counts), dict(peaks), ledger[:]
    counts.clear()
    ledger.clear()


@events.worker_report.add_listener  # type: ignore[untyped-decorator]
def take_over(data: dict[str, Any], **_: object) -> None:
    their_counts, their_peaks, their_ledger = data["crmguard"]
    counts.update(their_counts)
    peaks.update(Counter(their_peaks) - peaks)
    ledger.extend(their_ledger)


@events.init.add_listener  # type: ignore[untyped-decorator]
def report_each_second(environment: Environment, **_: object) -> None:
    def sample() -> None:
        while True:
            gevent.sleep(1)
            total, runner = environment.stats.total, environment.runner
            if runner and runner.user_count:
                p99 = total.get_current_response_time_percentile(0.99)
                _print(
                    at=time.time(),
                    users=runner.user_count,
                    calls=total.num_requests,
                    p99=p99 or 0,
                    errors=total.num_failures,
                )

    def finish(**_: object) -> None:
        stats, runner = environment.stats, environment.runner
        calls = {
            name: {"calls": each.num_requests, "errors": each.num_failures}
            | {f"p{rank}": round(each.get_response_time_percentile(rank / 100)) for rank in (50, 99)}
            for (name, _), each in stats.entries.items()
        }
        errors = {f"{each.name}: {each.error}"[:200]: each.occurrences for each in stats.errors.values()}
        crashes = {str(each["msg"])[:200]: each["count"] for each in (runner.exceptions.values() if runner else ())}
        busy = bool(runner and (runner.cpu_warning_emitted or runner.worker_cpu_warning_emitted))
        totals = {"calls_by_name": calls, "error_counts": errors | crashes, "counts": counts, "peaks": peaks}
        _print(totals=totals | {"generator_busy": busy}, ledger=ledger, crashes=list(crashes))

    def fail_on_a_violation(**_: object) -> None:
        if any(name.startswith("violation: ") for name in counts):
            environment.process_exit_code = 1

    if not isinstance(environment.runner, WorkerRunner):
        events.quitting.add_listener(fail_on_a_violation)  # type: ignore[no-untyped-call]
        gevent.spawn(sample)
        events.quit.add_listener(finish)  # type: ignore[no-untyped-call]


def _print(**values: object) -> None:
    print(json.dumps(values), flush=True)
