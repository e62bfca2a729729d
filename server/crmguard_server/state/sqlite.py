"""The state in `audit.db`. Statements run on the event loop, since a thread would queue for the GIL after each row."""

import asyncio
import sqlite3
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from crmguard_server.state.schema import migrate
from crmguard_server.state.sql import LOCK_SECONDS, Connection

T = TypeVar("T")


@dataclass(frozen=True)
class Sqlite:
    reader: sqlite3.Connection
    writer: sqlite3.Connection
    thread: ThreadPoolExecutor

    async def read(self, query: Callable[[Connection], T]) -> T:
        return query(self.reader)

    async def transact(self, work: Callable[[Connection], T]) -> T:
        await self._lock()
        try:
            result = work(self.writer)
            await asyncio.get_running_loop().run_in_executor(self.thread, self.writer.commit)  # it waits for the disk
        finally:
            self.writer.rollback()
        return result

    async def _lock(self) -> None:
        """SQLite's own wait would block the loop, and backs off so far that a busy neighbour could starve it."""
        deadline = time.monotonic() + LOCK_SECONDS
        while not self.writer.in_transaction:
            try:
                self.writer.execute("BEGIN IMMEDIATE")
            except sqlite3.OperationalError as error:
                if not error.sqlite_errorname.startswith("SQLITE_BUSY") or time.monotonic() > deadline:
                    raise
                await asyncio.sleep(0.001)


@contextmanager
def open_sqlite(path: Path) -> Iterator[Sqlite]:
    migrate(path)
    with closing(_connect(path)) as reader, closing(_connect(path)) as writer, ThreadPoolExecutor(1) as thread:
        writer.execute("PRAGMA busy_timeout = 0")
        yield Sqlite(reader, writer, thread)


def _connect(path: Path) -> sqlite3.Connection:
    db = sqlite3.connect(path, timeout=LOCK_SECONDS, isolation_level=None, check_same_thread=False)
    db.execute("PRAGMA synchronous = FULL")
    db.execute("PRAGMA fullfsync = ON")  # on macOS a plain fsync stops at the drive's cache
    return db
