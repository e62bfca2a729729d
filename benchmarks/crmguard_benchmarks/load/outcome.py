"""What one test received, and how that compares with the limits and with the audit log."""

import time
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any

from crmguard_benchmarks.load.roster import Roster
from crmguard_server.config.settings import Settings
from crmguard_server.evidence.reader import Log
from crmguard_server.evidence.verify import verify

LOG_SECONDS = 5
"""How long the log may lag. A flood's last summary entry is due within a second."""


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


def reconcile(
    outcome: Outcome, ledger: Sequence[Sequence[Any]], settings: Settings, roster: Roster, log: Log, first: int
) -> None:
    """Fills in the violations. The test's entries are those after `first`."""
    outcome.violations = outcome.counted("violation: ")
    if excess := beyond_the_budget(ledger, settings.row_budget, settings.budget_window):
        outcome.violations["rows beyond the budget"] = excess
    deadline = time.monotonic() + LOG_SECONDS
    while (logged := _logged(log, first, roster))["sent"] < outcome.counts.get("sent", 0):
        if time.monotonic() > deadline:
            break
        time.sleep(0.2)
    outcome.logged = logged["sent"]
    for name, what in (("sent", "requests without an audit entry"), ("rows", "rows that the log does not show")):
        if (missing := outcome.counts.get(name, 0) - logged[name]) > 0:
            outcome.violations[what] = missing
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
