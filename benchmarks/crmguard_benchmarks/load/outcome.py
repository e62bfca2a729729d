"""What one test received, and how that compares with the limits and with the audit log."""

import time
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any

from crmguard_benchmarks.load.roster import Roster
from crmguard_server.evidence.reader import Log
from crmguard_server.evidence.verify import verify

LOG_SECONDS = 3
"""How long to wait for a flood's last summary entry. After a very long flood a server holds it back for longer."""


@dataclass
class Outcome:
    calls_by_name: dict[str, dict[str, float]]
    counts: dict[str, int]
    peaks: dict[str, int]
    users_asked: int
    generator_busy: bool
    samples: list[dict[str, float]]
    violations: dict[str, int] = field(default_factory=dict)
    logged: int = 0
    not_yet_logged: int = 0
    """Refusals that a server which is still running may be holding back for a summary entry."""
    chain: str = ""
    interrupted: bool = False
    """Whether Ctrl-C had been pressed by the time that it was judged."""

    @property
    def seconds(self) -> float:
        return sum(sample["seconds"] for sample in self.samples)

    @property
    def users(self) -> int:
        """The most that ran at once."""
        return int(max(sample["users"] for sample in self.samples))

    @property
    def error_counts(self) -> dict[str, int]:
        errors = self.counted("error: ") | self.counted("crash: ")
        if lost := self.counts.get("users started", 0) - self.counts.get("users stopped", 0):
            errors["users whose last replies were never reported"] = lost
        return errors

    def counted(self, prefix: str) -> dict[str, int]:
        return {name.removeprefix(prefix): n for name, n in sorted(self.counts.items()) if name.startswith(prefix)}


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


def reconcile(outcome: Outcome, log: Log, first: int, roster: Roster, restart: Callable[[], None] | None) -> None:
    """The test's entries are those after `first`. A server that stops writes every summary that it holds."""
    sent, deadline = outcome.counts.get("sent", 0), time.monotonic() + LOG_SECONDS
    while (logged := _logged(log, first, roster))["sent"] < sent and time.monotonic() < deadline:
        time.sleep(0.2)
    if logged["sent"] < sent and restart:
        restart()
        logged = _logged(log, first, roster)
    outcome.logged, missing = logged["sent"], max(sent - logged["sent"], 0)
    if not restart and missing <= sum(outcome.counted("refused: ").values()):
        outcome.not_yet_logged = missing
    elif missing:
        outcome.violations["requests without an audit entry"] = missing
    if (rows := outcome.counts.get("rows", 0) - logged["rows"]) > 0:
        outcome.violations["rows that the log does not show"] = rows
    verification = verify(log)
    outcome.chain = verification.sentence
    if verification.problem:
        outcome.violations["a broken chain"] = 1


def _logged(log: Log, first: int, roster: Roster) -> Counter[str]:
    people, logged = {(member.flow, member.person) for member in roster.members}, Counter[str]()
    for account, person, requests, rows in log.totals_since(first):
        if (account, person) in people:
            logged.update(sent=requests, rows=rows)
    return logged
