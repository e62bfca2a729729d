"""The runs for which the log cannot tell whether they received a record. None may pass for a run that did not."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from crmguard_server.evidence.filters import Filters
from crmguard_server.evidence.reader import Log, Reply

UNATTRIBUTED, UNMASKED, TYPED = "unattributed", "unmasked", "typed"
REASONS = {
    UNATTRIBUTED: "received rows that belong to no known record, such as those of a SQL report",
    UNMASKED: "received text that was not masked, which can hold anybody's name, address or number",
    TYPED: "received text that people typed, in which names are not masked",
}
"""The gravest first."""
_REPLIES = {UNATTRIBUTED: Log.unattributed_replies, UNMASKED: Log.unmasked_replies, TYPED: Log.replies}


class Doubt(NamedTuple):
    reason: str
    runs: list[Reply]
    """The latest such reply of each run, the latest first."""
    more: bool

    def as_json(self) -> dict[str, object]:
        runs = [run._asdict() for run in self.runs]
        return {"reason": self.reason, "meaning": REASONS[self.reason], "runs": runs, "more": self.more}


def doubts(
    asked: Sequence[tuple[Log, Collection[str]]], filters: Filters, limit: int, certain: Collection[str] = ()
) -> list[Doubt]:
    """`asked` has each log with the reasons that apply to it. A run stands once, under its gravest reason."""
    found, named = [], set(certain)
    for reason in REASONS:
        runs: list[Reply] = []
        for log, reasons in asked:
            if reason in reasons:
                runs += _latest_runs(log, reason, filters, limit + 1, named)
        runs.sort(key=lambda reply: reply.at, reverse=True)
        named.update(reply.run_id for reply in runs[:limit])
        if runs:
            found.append(Doubt(reason, runs[:limit], len(runs) > limit))
    return found


def _latest_runs(log: Log, reason: str, filters: Filters, limit: int, named: set[str]) -> list[Reply]:
    runs: dict[str, Reply] = {}
    for reply in _REPLIES[reason](log, filters):
        if reply.run_id not in named:
            runs.setdefault(reply.run_id, reply)
        if len(runs) == limit:
            break
    return list(runs.values())
