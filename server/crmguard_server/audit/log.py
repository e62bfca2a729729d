"""Writes entries. If one cannot be written, whatever it describes is refused."""

from dataclasses import replace
from functools import partial

from crmguard_server.audit.entry import ENTRY, Entry
from crmguard_server.audit.run_ids import run_for
from crmguard_server.refusal import Refusal
from crmguard_server.store.queries import Identity
from crmguard_server.store.store import Store
from crmguard_server.store.throttle import Throttle
from crmguard_server.store.transaction import Transaction

# Refusals are free for the caller, so past this rate they are counted rather than allowed to fill the disk.
REFUSALS_PER_SECOND, REFUSALS_BURST = 10, 1_000


class AuditLog:
    """For entries that commit alone. One that must commit together with other state goes through `append`."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._refusals = Throttle(REFUSALS_PER_SECOND, REFUSALS_BURST)
        self._summaries: dict[tuple[Identity, str | None], Entry] = {}

    async def record(self, entry: Entry, named_run: str | None = None) -> None:
        if entry.outcome != "ok" and self._refusals.wait(entry.identity):
            self._count(entry)
        else:
            await self._store.write(partial(append, entry=entry, named_run=named_run))

    async def write_summaries(self) -> None:
        for key in list(self._summaries):
            summary = self._summaries.pop(key)
            try:
                await self._store.write(partial(append, entry=summary))
            except Refusal:
                self._count(summary)
                raise

    def _count(self, entry: Entry) -> None:
        blank = replace(entry, kind="summary", count=0, tool=None, tool_version=None, arguments={}, proposal=None)
        self._summaries.setdefault((entry.identity, entry.code), blank).count += entry.count


def append(state: Transaction, entry: Entry, named_run: str | None = None) -> str:
    """Returns the run that the entry has joined. The entry itself is left alone, since a work may be run again."""
    run_id = entry.run_id or run_for(state, entry.identity, named_run)
    state.append(ENTRY.dump_json(replace(entry, run_id=run_id), exclude_defaults=True))
    return run_id
