"""Counts floods of requests that touch no data. They cost the caller nothing, so they must not fill the disk."""

import time
from dataclasses import dataclass, replace

from crmguard_server.audit.entry import Entry
from crmguard_server.store.queries import Identity
from crmguard_server.store.throttle import Throttle

# For one caller: the refusals that get entries of their own, as many answered requests, and the summaries.
ENTRIES_AT_ONCE, SUMMARIES_AT_ONCE = 500, 300
THEN_PER_SECOND = 1 / 300
QUIET_SECONDS, LONGEST_SECONDS = 0.3, 60
"""A summary is due when its flood has ended, or has lasted this long."""


@dataclass
class _Flood:
    summary: Entry
    began: float
    latest: float


class Summaries:
    def __init__(self) -> None:
        self._entries = Throttle(THEN_PER_SECOND, ENTRIES_AT_ONCE)
        self._summaries = Throttle(THEN_PER_SECOND, SUMMARIES_AT_ONCE)
        self._floods: dict[tuple[Identity, str | None], _Flood] = {}

    def is_part_of_a_flood(self, entry: Entry) -> bool:
        return self._entries.wait((entry.identity, entry.outcome == "ok")) > 0

    def count(self, entry: Entry) -> None:
        """Refusals are counted by their code, and answered requests by their method."""
        key, now = (entry.identity, entry.code or entry.method), time.monotonic()
        if key not in self._floods:
            blank = replace(entry, kind="summary", count=0, tool=None, tool_version=None, arguments={}, proposal=None)
            self._floods[key] = _Flood(blank, now, now)
        flood = self._floods[key]
        flood.summary.count += entry.count
        flood.latest = now

    def take_due(self) -> list[Entry]:
        now, due = time.monotonic(), []
        for key, flood in list(self._floods.items()):
            is_over = now - flood.latest > QUIET_SECONDS or now - flood.began > LONGEST_SECONDS
            if is_over and not self._summaries.wait(flood.summary.identity):
                due.append(self._floods.pop(key).summary)
        return due

    def take_all(self) -> list[Entry]:
        floods, self._floods = self._floods, {}
        return [flood.summary for flood in floods.values()]
