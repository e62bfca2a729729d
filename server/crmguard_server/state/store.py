"""Group commit: all the work that arrives during one sync to disk shares the next one."""

import asyncio
import logging
import sqlite3
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, closing
from pathlib import Path
from typing import Any, TypeVar

from crmguard_server.keys import Keys
from crmguard_server.refusal import Refusal
from crmguard_server.state.schema import migrate
from crmguard_server.state.sql import Queries, Transaction

T = TypeVar("T")
Work = Callable[[Transaction], Any]
LOCK_SECONDS = 3
GATHER_SECONDS = 0.003
"""A commit costs as much as several calls, so a busy server lets more gather. A lone caller never waits for this."""

logger = logging.getLogger(__name__)


class Store:
    def __init__(
        self, reader: sqlite3.Connection, writer: sqlite3.Connection, thread: ThreadPoolExecutor, keys: Keys
    ) -> None:
        self._queries, self._writer, self._thread, self._keys = Queries(reader, keys), writer, thread, keys
        self.commits = 0
        self._busy = False
        self._waiting: list[tuple[Work, asyncio.Future[Any]]] = []
        self._committing: asyncio.Task[None] | None = None

    async def read(self, query: Callable[[Queries], T]) -> T:
        try:
            return query(self._queries)
        except sqlite3.Error as error:
            raise _unavailable(error) from None

    async def write(self, work: Callable[[Transaction], T]) -> T:
        """Return once the work is on disk. If it raises a `Refusal`, what it did until then still commits."""
        done: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self._waiting.append((work, done))
        self._committing = self._committing or asyncio.create_task(self._commit_waiting())
        return await done

    async def drain(self) -> None:
        if self._committing:
            await self._committing

    async def _commit_waiting(self) -> None:
        while self._waiting:
            if self._busy:
                await asyncio.sleep(GATHER_SECONDS)
            batch, self._waiting = self._waiting, []
            self._busy = len(batch) > 1
            try:
                results = await asyncio.wrap_future(self._thread.submit(self._commit, [work for work, _ in batch]))
            except Exception as error:  # noqa: BLE001  # whatever went wrong, nobody in the batch may be answered
                results = [_unavailable(error) for _ in batch]
            for (_, done), result in zip(batch, results, strict=True):
                if not done.cancelled():
                    (done.set_exception if isinstance(result, Refusal) else done.set_result)(result)
        self._committing = None

    def _commit(self, batch: list[Work]) -> list[Any]:
        results = []
        try:
            transaction = Transaction(self._writer, self._keys)
            for work in batch:
                try:
                    results.append(work(transaction))
                except Refusal as refusal:
                    results.append(refusal)
            transaction.commit()
            self.commits += 1
        finally:
            self._writer.rollback()
        return results


@asynccontextmanager
async def open_store(path: Path, keys: Keys) -> AsyncIterator[Store]:
    migrate(path)
    with closing(_connect(path)) as reader, closing(_connect(path)) as writer, ThreadPoolExecutor(1) as thread:
        store = Store(reader, writer, thread, keys)
        try:
            yield store
        finally:
            await store.drain()


def _connect(path: Path) -> sqlite3.Connection:
    db = sqlite3.connect(path, timeout=LOCK_SECONDS, isolation_level=None, check_same_thread=False)
    db.execute("PRAGMA synchronous = FULL")
    db.execute("PRAGMA fullfsync = ON")  # on macOS a plain fsync stops at the drive's cache
    return db


def _unavailable(error: Exception) -> Refusal:
    logger.error("The audit log cannot be written: %r", error)
    message = "The audit log cannot be written, so nothing is answered. Try the same call again in a few seconds."
    return Refusal("audit_unavailable", message, stopped_at="audit", retry_after=5)
