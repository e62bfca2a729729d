"""Runs Locust once against a stack, then reconciles what it received with the limits and with the audit log."""

import json
import subprocess
import sys
import tempfile
import time
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from itertools import accumulate
from pathlib import Path
from typing import Any

import psutil

from crmguard_benchmarks.load.roster import Roster
from crmguard_server.commands.terminal import err
from crmguard_server.config.home import Home, SetupError, read_json
from crmguard_server.config.settings import Settings
from crmguard_server.evidence.reader import Log
from crmguard_server.evidence.verify import verify

LOCUSTFILES = Path(__file__).parent.parent / "locustfiles"


@dataclass
class Outcome:
    calls_by_name: dict[str, dict[str, float]]
    error_counts: dict[str, int]
    counts: dict[str, int]
    peaks: dict[str, int]
    generator_busy: bool
    samples: list[dict[str, float]]
    violations: dict[str, int] = field(default_factory=dict)
    logged: int = 0
    chain: str = ""

    @property
    def seconds(self) -> float:
        return self.samples[-1]["at"] - self.samples[0]["at"] + 1 if self.samples else 1

    def counted(self, prefix: str) -> dict[str, int]:
        return {name.removeprefix(prefix): n for name, n in sorted(self.counts.items()) if name.startswith(prefix)}


def locust(file: str, *options: str, stdin: int = subprocess.DEVNULL) -> Iterator[dict[str, Any]]:
    """Each line of JSON that the locustfile prints."""
    command = [sys.executable, "-m", "locust", "-f", str(LOCUSTFILES / file), "--loglevel", "ERROR", "--only-summary"]
    with (
        tempfile.TemporaryFile("w+") as complaints,
        subprocess.Popen(
            [*command, *options], stdin=stdin, stdout=subprocess.PIPE, stderr=complaints, text=True
        ) as process,
    ):
        assert process.stdout is not None
        printed = False
        try:
            while True:
                with suppress(KeyboardInterrupt):  # Locust gets the Ctrl-C too, and ends with its results
                    if not (line := process.stdout.readline()):
                        break
                    if line.startswith("{"):
                        printed = True
                        yield json.loads(line)
        finally:
            process.terminate()
        if not printed:
            complaints.seek(0)
            raise SetupError(
                f"Locust stopped without a result: {(complaints.read().strip().splitlines() or ['?'])[-1]}"
            )


def locust_for(roster: Roster, file: str, *options: str, stdin: int = subprocess.DEVNULL) -> Iterator[dict[str, Any]]:
    with tempfile.TemporaryDirectory() as private:
        (path := Path(private, "roster.json")).write_text(roster.model_dump_json(), encoding="utf-8")
        yield from locust(file, "--roster", str(path), "--stop-timeout", "30", *options, stdin=stdin)


def run(file: str, home: Home, settings: Settings, roster: Roster, options: Sequence[str], title: str) -> Outcome:
    server = read_json(home.stack)["pids"]["read"]
    samples: list[dict[str, float]] = []
    final: dict[str, Any] = {}
    with closing(Log(home.state, settings.database_url)) as log, err.status(title) as status:
        first = log.last_seq()
        for line in locust_for(roster, file, *options):
            if "ledger" in line:
                final = line
                continue
            before = samples[-1] if samples else {"calls": 0, "at": line["at"] - 1}
            line["rate"] = max(line["calls"] - before["calls"], 0) / (line["at"] - before["at"])
            samples.append(line | {"memory": _megabytes(server)})
            live = f"{title}: " + "{users} users, {rate:,.0f} calls/s, p99 {p99:.0f} ms, {errors} errors".format(**line)
            status.update(live)
            if not err.is_terminal and len(samples) % 10 == 0:
                err.print(live)
        if not final:
            raise SetupError("Locust ended before it had reported. Run it again, for longer.")
        status.update(f"{title}: reconciling with the audit log")
        outcome = Outcome(**final["totals"], samples=samples)
        outcome.violations = outcome.counted("violation: ")
        if excess := beyond_the_budget(final["ledger"], settings.row_budget, settings.budget_window):
            outcome.violations["rows beyond the budget"] = excess
        _reconcile(outcome, log, first, roster)
    return outcome


def _megabytes(pid: int) -> float:
    try:
        return psutil.Process(pid).memory_info().rss / 1e6
    except psutil.NoSuchProcess:  # `crmguard serve` may have taken its place
        return 0


def beyond_the_budget(ledger: Sequence[Sequence[Any]], budget: int, window: int) -> int:
    """The worst excess over any window. A reply counts in a window only if it was both asked for and received in it."""
    by_caller: dict[str, list[Sequence[Any]]] = {}
    for reply in sorted(ledger, key=lambda reply: reply[2]):
        by_caller.setdefault(reply[0], []).append(reply)
    worst = 0
    for replies in by_caller.values():
        received, totals = [reply[2] for reply in replies], [0, *accumulate(reply[3] for reply in replies)]
        for last, (_, _, end, _) in enumerate(replies):
            first = bisect_left(received, end - window)
            if totals[last + 1] - totals[first] > budget + worst:
                inside = sum(rows for _, sent, _, rows in replies[first : last + 1] if sent >= end - window)
                worst = max(worst, inside - budget)
    return worst


def _reconcile(outcome: Outcome, log: Log, first: int, roster: Roster) -> None:
    time.sleep(1.5)  # a flood's last summary entry is written within a second
    people, logged = {(member.flow, member.person) for member in roster.members}, Counter[str]()
    for account, person, requests, rows in log.totals_since(first):
        if (account, person) in people:
            logged.update(sent=requests, rows=rows)
    outcome.logged = logged["sent"]
    for name, what in (("sent", "requests without an audit entry"), ("rows", "rows that the log does not show")):
        if (missing := outcome.counts.get(name, 0) - logged[name]) > 0:
            outcome.violations[what] = missing
    verification = verify(log)
    outcome.chain = verification.sentence
    if verification.problem:
        outcome.violations["a broken chain"] = 1
