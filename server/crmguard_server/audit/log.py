"""Writes entries. If one cannot be written, the call that it describes is refused."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from crmguard_server.audit.describing import describe
from crmguard_server.audit.entry import ENTRY, Entry
from crmguard_server.audit.runs import named_run, run_for
from crmguard_server.refusal import Refusal
from crmguard_server.state.sql import Identity, Transaction
from crmguard_server.state.store import Store
from crmguard_server.throttle import Throttle

if TYPE_CHECKING:
    from crmguard_server.call import Call

# Refusals are free for the caller, so past this rate they are counted rather than allowed to fill the disk.
REFUSALS_PER_SECOND, REFUSALS_BURST = 10, 1_000


class AuditLog:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._refusals = Throttle(REFUSALS_PER_SECOND, REFUSALS_BURST)
        self._summaries: dict[tuple[Identity, str | None], Entry] = {}

    async def record(self, call: Call) -> None:
        """Commit the call's effects and its one entry. Either can still turn its reply into a refusal."""
        call.logged = True
        entry = describe(call)
        try:
            if call.refusal and not (call.asked_crm or call.effects):
                await self.refused(_with_facts(entry, call), named_run(call.meta))
            else:
                await self._store.write(partial(_commit, call, entry))
        except Refusal as refusal:
            call.refusal = refusal

    def intent(self, state: Transaction, call: Call) -> str:
        """Say, ahead of a write, what it will be. Returns the call's run."""
        return append(state, _with_facts(replace(describe(call), kind="intent"), call), named_run(call.meta))

    async def refused(self, entry: Entry, named: str | None = None) -> None:
        """For a refusal that has touched nothing."""
        if self._refusals.wait(entry.identity):
            self._count(entry)
        else:
            await self._store.write(partial(append, entry=entry, named=named))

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


def append(state: Transaction, entry: Entry, named: str | None = None) -> str:
    entry.run_id = entry.run_id or run_for(state, entry.identity, named)
    state.append(ENTRY.dump_json(entry, exclude_defaults=True))
    return entry.run_id


def _commit(call: Call, entry: Entry, state: Transaction) -> None:
    try:
        call.commit_effects(state)
    except Refusal as refusal:
        call.refusal = refusal
        entry = describe(call)
    append(state, _with_facts(entry, call), named_run(call.meta))


def _with_facts(entry: Entry, call: Call) -> Entry:
    entry.proposal, entry.change = call.facts.get("proposal"), call.facts.get("change")
    return entry
