"""A server's connections. Each has a thread of its own, is made again after a failure, and is cut if it hangs."""

import asyncio
import socket
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import Any, TypeVar

import psycopg

from crmguard_server.store.postgres.connection import DURABLE_COMMITS, Link, connect, name_of, spelled, storable
from crmguard_server.store.postgres.schema import require_fit_for_a_server
from crmguard_server.store.postgres.watch import Watch
from crmguard_server.store.queries import LOCK_SECONDS, Connection, Parameters

T = TypeVar("T")
READERS = 3
ANSWER_SECONDS = 5
"""For one read or one commit, its wait for a connection and for the lock included."""

# The third setting frees the lock of a replica that has frozen.
_SESSION = f"""
    SET default_transaction_isolation = 'read committed';
    SET lock_timeout = '{LOCK_SECONDS}s';
    SET idle_in_transaction_session_timeout = '{ANSWER_SECONDS}s';
"""
# The setting is read anew for each commit, so that a reload can make it stricter, though never weaker.
_BEGIN = f"BEGIN; RESET synchronous_commit; {DURABLE_COMMITS}; SELECT FROM chain_head FOR UPDATE;"


class Session:
    """One connection."""

    def __init__(self, url: str, watch: Watch) -> None:
        self._url, self._watch, self._thread = url, watch, ThreadPoolExecutor(1)
        self._db: Link | None = None

    async def run(self, work: Callable[[Connection], T], *, locked: bool) -> T:
        given_up = threading.Event()
        try:
            return await asyncio.get_running_loop().run_in_executor(self._thread, self._run, work, locked, given_up)
        except asyncio.CancelledError:
            given_up.set()
            self._cut()
            raise

    def execute(self, sql: str, parameters: Parameters = (), /) -> Any:
        assert self._db is not None
        return self._db.execute(spelled(sql), storable(parameters))

    def executemany(self, sql: str, rows: Sequence[Parameters], /) -> None:
        assert self._db is not None
        if rows:
            self._db.cursor().executemany(spelled(sql), map(storable, rows))

    def close(self) -> None:
        self._cut()
        self._thread.shutdown()
        self._hang_up()

    def _run(self, work: Callable[[Connection], T], locked: bool, given_up: threading.Event) -> T:
        try:
            db = self._open(_BEGIN if locked else "")
            if given_up.is_set():  # its callers have been refused, so it must not take effect after all
                raise TimeoutError
            result = work(self)
            if locked:
                self._watch.commit(db)
        except BaseException:
            self._hang_up()  # which rolls back
            raise
        return result

    def _open(self, opening: str) -> Link:
        """A connection may have died while it was idle, as after a restart. That must not cost a call."""
        if self._db is not None:
            try:
                self._watch.check_after(opening, self._db)
            except psycopg.Error:
                if not self._db.broken:
                    raise
            else:
                return self._db
        self._hang_up()
        self._db = connect(self._url)
        self._db.execute(_SESSION)
        self._watch.check_after(opening, self._db)
        return self._db

    def _hang_up(self) -> None:
        db, self._db = self._db, None
        if db is not None:
            db.close()

    def _cut(self) -> None:
        """Wakes a thread that waits for a server which no longer answers."""
        if db := self._db:
            with suppress(OSError, psycopg.Error), socket.fromfd(db.fileno(), socket.AF_INET, socket.SOCK_STREAM) as it:
                it.shutdown(socket.SHUT_RDWR)


class Postgres:
    def __init__(self, writer: Session, readers: Sequence[Session]) -> None:
        self._writer = writer
        self._idle = asyncio.LifoQueue[Session]()
        for reader in readers:
            self._idle.put_nowait(reader)

    async def read(self, query: Callable[[Connection], T]) -> T:
        async with asyncio.timeout(ANSWER_SECONDS):
            reader = await self._idle.get()
            try:
                return await reader.run(query, locked=False)
            finally:
                self._idle.put_nowait(reader)

    async def transact(self, work: Callable[[Connection], T]) -> T:
        async with asyncio.timeout(ANSWER_SECONDS):
            return await self._writer.run(work, locked=True)

    def is_at_fault(self, error: Exception) -> bool:
        bad_value = isinstance(error, psycopg.DataError | psycopg.errors.ProgramLimitExceeded)
        return isinstance(error, psycopg.Error) and not bad_value

    def inspect(self) -> None:
        """There are no files to look at, and every read and commit checks the chain."""

    def require_in_place(self) -> None:
        """This log has no files in the home."""


@contextmanager
def open_postgres(url: str, fingerprints: dict[str, str]) -> Iterator[Postgres]:
    require_fit_for_a_server(url, fingerprints)
    watch = Watch(name_of(url))
    with ExitStack() as sessions:
        writer, *readers = (sessions.enter_context(closing(Session(url, watch))) for _ in range(1 + READERS))
        yield Postgres(writer, readers)
