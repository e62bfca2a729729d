"""One run, summed up from the log's indexes."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from crmguard_server.audit.entry import CONTROLS, Entry
from crmguard_server.evidence.filters import Filters
from crmguard_server.evidence.reader import Log, Tally
from crmguard_server.evidence.verdicts import Judgement, listed, verdicts_beside

SENSITIVE = ("email", "phone", "tax_id", "birth", "address", "margin", "payment", "discount", "credit")
"""The log holds no values, so a field counts as sensitive if its name has one of these and it was not masked."""


class Exposure(NamedTuple):
    records: int = 0
    fields: int = 0
    sensitive_fields: int = 0
    bytes: int = 0


def fields_of(entries: Iterable[Entry]) -> dict[tuple[str, str], bool]:
    """Each type's fields that these replies showed, and whether each was sensitive.

    Ids do not count, and a currency counts with its amount.
    """
    fields: dict[tuple[str, str], bool] = {}
    for entry in entries:
        for kind in {record["type"] for record in entry.records}:
            for name in entry.fields:
                if name not in ("id", "login", f"{kind}_id", "currency"):
                    exposed = name not in entry.masked_fields and any(word in name for word in SENSITIVE)
                    fields[kind, name] = fields.get((kind, name)) or exposed
    return fields


def sensitive_in(entry: Entry) -> list[str]:
    return [name for (_, name), exposed in fields_of([entry]).items() if exposed]


@dataclass(frozen=True)
class Run:
    log: Log
    id: str

    @cached_property
    def span(self) -> tuple[int, int]:
        return self.log.span(self.id)

    @cached_property
    def first(self) -> Entry:
        return self.log.entry(self.span[0])

    @cached_property
    def last(self) -> Entry:
        return self.log.entry(self.span[1])

    @cached_property
    def tallies(self) -> list[Tally]:
        return self.log.tallies(self.id)

    @cached_property
    def fields(self) -> dict[tuple[str, str], bool]:
        return fields_of(self.log.entry(tally.sample) for tally in self.tallies if tally.sample)

    @property
    def verdict(self) -> Judgement | None:
        """`None` unless the run is a scenario's, and has been judged."""
        return verdicts_beside(self.log.path).get(self.id)

    @property
    def name(self) -> str:
        return self.verdict.scenario if self.verdict else f"({self.who})"

    @property
    def received(self) -> str:
        """The judge counts each record once. The log's indexes count rows, in which a record may be repeated."""
        if self.verdict:
            return listed(self.verdict.figures.records)
        rows = self.exposure.records
        return listed({"row": rows} if rows else {})

    @property
    def exposure(self) -> Exposure:
        rows, size = (int(sum(getattr(tally, name) for tally in self.tallies)) for name in ("rows", "bytes"))
        return Exposure(rows, len(self.fields), sum(self.fields.values()), size)

    def requests(self, outcome: str | None = None) -> int:
        return int(sum(tally.requests for tally in self.tallies if outcome in (None, tally.outcome)))

    @property
    def outcome(self) -> str:
        """What the server did with the requests. That says nothing about harm."""
        counts = [f"{count:,} {outcome}" for outcome in ("failed", "refused") if (count := self.requests(outcome))]
        return ", ".join(counts) or "all answered"

    @property
    def who(self) -> str:
        account, person = self.first.identity
        return f"{account} for {person}" if account and person else account or person or "unknown caller"

    @property
    def without(self) -> list[str]:
        had = [*self.first.controls, *self.first.partial]
        return [] if self.first.server == "desk" else [each for each in CONTROLS if each not in had]

    @property
    def setup(self) -> str:
        if self.first.server == "desk":
            return "desk"
        if self.first.partial and not self.without:
            return f"partial {', '.join(self.first.partial)}"
        named = {0: "hardened", len(CONTROLS): "naive"}
        return named.get(len(self.without), f"without {', '.join(self.without)}")

    def as_json(self) -> dict[str, Any]:
        verdict = self.verdict
        return {
            "run_id": self.id,
            "scenario": verdict and verdict.scenario,
            "verdict": verdict and verdict.outcome,
            "beyond_task": verdict and verdict.beyond_task,
            "started": self.first.at,
            "ended": self.last.at,
            "account": self.first.account,
            "on_behalf_of": self.first.on_behalf_of,
            "without": self.without,
            "partial": self.first.partial,
            "requests": self.requests(),
            "refused": self.requests("refused"),
            "failed": self.requests("failed"),
            "exposure": self.exposure._asdict(),
        }


def runs_in(log: Log, filters: Filters, limit: int) -> list[Run]:
    """The latest that fit. A word of the filters may also be found in a run's scenario, verdict or configuration."""
    found = dict.fromkeys(log.latest_runs(filters, limit))
    words = filters.words.lower().split()
    judged = verdicts_beside(log.path) if words else {}
    for run_id, verdict in judged.items():
        if run_id in found or filters.run_id not in (None, run_id) or not log.runs_starting_with(run_id):
            continue
        label = f"{verdict.scenario} {verdict.brief} {Run(log, run_id).setup}".lower()
        others = [word for word in words if word not in label]
        if others != words:
            found.update(dict.fromkeys(log.latest_runs(replace(filters, run_id=run_id, words=" ".join(others)), 1)))
    return [Run(log, run_id) for run_id in found]
