"""Writes entries. If one cannot be written, whatever it describes is refused."""

from functools import partial

from crmguard_server.audit.entry import ENTRY, Entry
from crmguard_server.audit.run_ids import run_for
from crmguard_server.audit.summaries import Summaries
from crmguard_server.refusal import Refusal
from crmguard_server.store.store import Store
from crmguard_server.store.transaction import Transaction


class AuditLog:
    """For requests that touched no data. An entry that must commit with other state goes through `append`."""

    def __init__(self, store: Store) -> None:
        self._store, self._summaries = store, Summaries()

    async def record(self, entry: Entry, named_run: str | None = None) -> None:
        if self._summaries.is_part_of_a_flood(entry):
            self._summaries.count(entry)
        else:
            await self._store.write(partial(append, entry=entry, named_run=named_run))

    async def write_summaries(self) -> None:
        await self._write(self._summaries.take_due())

    async def write_every_summary(self) -> None:
        await self._write(self._summaries.take_all())

    async def _write(self, summaries: list[Entry]) -> None:
        for summary in summaries:
            try:
                await self._store.write(partial(append, entry=summary))
            except Refusal:
                self._summaries.count(summary)  # the store has told the operator, and it is tried again later


def append(state: Transaction, entry: Entry, named_run: str | None = None) -> str:
    """Returns the run that the entry has joined. The entry itself is left alone, since a work may be run again."""
    given = entry.run_id
    try:
        entry.run_id = given or run_for(state, entry.identity, named_run)
        state.append(ENTRY.dump_json(entry, exclude_defaults=True))
        return entry.run_id
    finally:
        entry.run_id = given  # a copy of the entry would cost more than turning it into JSON
