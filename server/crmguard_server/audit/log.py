"""Writes entries. If one cannot be written, the call that it describes is refused."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from functools import partial

from crmguard_server.audit.describing import describe
from crmguard_server.audit.entry import Entry
from crmguard_server.audit.runs import named_run, run_for
from crmguard_server.call import Call
from crmguard_server.refusal import Refusal
from crmguard_server.state.sql import Identity, Transaction
from crmguard_server.state.store import Store
from crmguard_server.throttle import Throttle

# Refusals are free for the caller, so past this rate they are counted rather than allowed to fill the disk.
REFUSALS_PER_SECOND, REFUSALS_BURST = 10, 1_000
SUMMARY_SECONDS = 1


class AuditLog:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._refusals = Throttle(REFUSALS_PER_SECOND, REFUSALS_BURST)
        self._summaries: dict[tuple[Identity, str | None], Entry] = {}

    async def record(self, call: Call) -> None:
        """Commit the call's effects and its one entry. Either can still turn its reply into a refusal."""
        call.logged = True
        entry = describe(call)
        if call.refusal and not call.effects and self._refusals.wait(entry.identity):
            self._count(entry)
            return
        try:
            await self._store.write(partial(_commit, call, entry))
        except Refusal as refusal:
            call.refusal = refusal

    async def write_summaries(self) -> None:
        for key in list(self._summaries):
            summary = self._summaries.pop(key)
            try:
                await self._store.write(partial(append, entry=summary))
            except Refusal:
                self._count(summary)
                return

    def _count(self, entry: Entry) -> None:
        blank = replace(entry, kind="summary", count=0, method=None, tool=None, tool_version=None, arguments={})
        self._summaries.setdefault((entry.identity, entry.code), blank).count += entry.count


def append(state: Transaction, entry: Entry, named: str | None = None) -> None:
    entry.run_id = entry.run_id or run_for(state, entry.identity, named)
    state.append(entry.to_json())


def _commit(call: Call, entry: Entry, state: Transaction) -> None:
    try:
        for effect in call.effects:
            effect(state)
    except Refusal as refusal:
        call.refusal = refusal
        entry = describe(call)
    append(state, entry, named_run(call.meta))


@asynccontextmanager
async def open_log(store: Store) -> AsyncIterator[AuditLog]:
    log, closing = AuditLog(store), asyncio.Event()

    async def keep_up() -> None:
        while not closing.is_set():
            with suppress(TimeoutError):
                await asyncio.wait_for(closing.wait(), SUMMARY_SECONDS)
            await log.write_summaries()

    task = asyncio.create_task(keep_up())
    try:
        yield log
    finally:
        closing.set()
        await task
