"""The state in `audit.db`. Statements run on the event loop, since a thread would queue for the GIL after each row."""

import asyncio
import sqlite3
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, TypeVar

from crmguard_server.config.home import SetupError
from crmguard_server.store.lost import LogLostError
from crmguard_server.store.queries import LOCK_SECONDS, Connection
from crmguard_server.store.sqlite.files import uri
from crmguard_server.store.sqlite.schema import migrate
from crmguard_server.store.sqlite.soundness import reporting_damage
from crmguard_server.store.sqlite.watch import Watch

T = TypeVar("T")


@dataclass
class Sqlite:
    turns_between_commits: ClassVar[int] = 3
    """Other processes poll for the lock, so it must be free for a moment."""

    path: Path
    reader: sqlite3.Connection
    writer: sqlite3.Connection
    thread: ThreadPoolExecutor
    watch: Watch
    lost: bool = False

    async def read(self, query: Callable[[Connection], T]) -> T:
        with self._noting_loss():
            self.watch.check()
            return query(self.reader)

    async def transact(self, work: Callable[[Connection], T]) -> T:
        with self._noting_loss():
            await self._lock()
            try:
                [(version,)] = self.writer.execute("PRAGMA data_version")
                self.watch.check()
                self.watch.check_wal(version)
                result = work(self.writer)
                await asyncio.get_running_loop().run_in_executor(self.thread, self.writer.commit)  # waits for the disk
            finally:
                self.writer.rollback()
            self.watch.note_own_commit(version)
        return result

    def is_at_fault(self, error: Exception) -> bool:
        bad_value = isinstance(error, sqlite3.DataError | sqlite3.ProgrammingError)
        return isinstance(error, sqlite3.Error) and not bad_value

    def inspect(self) -> None:
        with self._noting_loss():
            self.watch.require_in_place()
            self.watch.examine()

    def require_in_place(self) -> None:
        self.watch.require_in_place()

    def close(self) -> None:
        """The last connection to close moves the -wal into the file and deletes it, unless it may only read."""
        with suppress(LogLostError, sqlite3.Error, OSError):
            self.inspect()
        if self.lost:  # the files may be another log's by now, so they must stay as they are
            self.writer.close()
        self.reader.close()
        self.writer.close()

    @contextmanager
    def _noting_loss(self) -> Iterator[None]:
        try:
            with reporting_damage(self.path):
                yield
        except LogLostError:
            self._give_up()
            raise

    def _give_up(self) -> None:
        self.lost = True
        if self.watch.wal_alone_is_gone():
            # Its entries would end with this process. The thread takes this in turn with any commit.
            self.thread.submit(self.writer.execute, "PRAGMA wal_checkpoint").exception()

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
    with (
        closing(_connect(path, "mode=rw")) as writer,
        closing(_connect(path, "mode=ro")) as reader,
        ThreadPoolExecutor(1) as thread,
    ):
        writer.execute("PRAGMA busy_timeout = 0")
        try:
            database = Sqlite(path, reader, writer, thread, Watch(path, reader))
        except LogLostError as lost:
            raise SetupError(f"{lost} while the server started. Start it again.") from None
        with closing(database):
            yield database


def _connect(path: Path, mode: str) -> sqlite3.Connection:
    db = sqlite3.connect(uri(path, mode), uri=True, timeout=LOCK_SECONDS, isolation_level=None, check_same_thread=False)
    db.execute("PRAGMA synchronous = FULL")
    db.execute("PRAGMA fullfsync = ON")  # on macOS a plain fsync stops at the drive's cache
    db.execute("PRAGMA user_version")  # the first read opens the -wal and the -shm
    return db
