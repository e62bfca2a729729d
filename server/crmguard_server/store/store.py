"""Group commit: all the work that arrives during one sync to disk shares the next one."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Protocol, TypeVar

from cachetools import LRUCache

from crmguard_server.config.keys import Keys
from crmguard_server.refusal import InternalError, Refusal
from crmguard_server.store.lost import LogLostError
from crmguard_server.store.queries import BudgetKey, Connection, Queries
from crmguard_server.store.sqlite.database import open_sqlite
from crmguard_server.store.transaction import Transaction

T = TypeVar("T")
Work = Callable[[Transaction], Any]
MAX_BATCH = 100
"""So that one busy server never keeps the lock from the others for long."""
GATHERING_TURNS = 3
"""Turns of the loop in which calls that are nearly done can join a commit. On an idle server they take no time."""

logger = logging.getLogger(__name__)


class Database(Protocol):
    """All that differs between SQLite and PostgreSQL. Each method raises `LogLostError` if it finds the log lost."""

    turns_between_commits: ClassVar[int]

    async def read(self, query: Callable[[Connection], T]) -> T: ...

    async def transact(self, work: Callable[[Connection], T]) -> T:
        """Run the work under the one write lock that all servers share, and return when it is on disk."""

    def is_at_fault(self, error: Exception) -> bool:
        """Whether any other work would have met this error too."""

    def inspect(self) -> None:
        """Look at the log's files more closely than each read and commit can afford to."""

    def require_in_place(self) -> None:
        """Make sure that the log's files are still in the home. Any thread may call it."""


class Store:
    """A query or a work may be run several times, and only its last run counts.

    So it must change nothing but the transaction, and ask the same each time: of `state.now`, and of no new random id.
    """

    def __init__(self, database: Database, keys: Keys) -> None:
        self._database, self._keys = database, keys
        self.commits = 0
        self.last_spent = LRUCache[BudgetKey, int](100_000)
        """How much of each budget was spent after the latest commit of this process that looked at it."""
        self._lost = False
        self._waiting: list[tuple[Work, asyncio.Future[Any]]] = []
        self._committing: asyncio.Task[None] | None = None

    async def read(self, query: Callable[[Queries], T]) -> T:
        self._refuse_if_lost()
        now = time.time()
        try:
            return await self._database.read(lambda db: query(Queries(db, self._keys, now)))
        except Exception as error:  # noqa: BLE001  # whatever went wrong, nobody may be answered
            self._report("The servers' state cannot be read", error)
            raise self._unavailable() from None

    async def write(self, work: Callable[[Transaction], T]) -> T:
        """Return once the work is on disk. If it raises a `Refusal`, what it did until then still commits."""
        done: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self._waiting.append((work, done))
        self._committing = self._committing or asyncio.create_task(self._commit_waiting())
        return await done

    async def inspect(self) -> None:
        """So that an idle server, too, notices a loss and tells the operator."""
        self._refuse_if_lost()
        try:
            self._database.inspect()
        except Exception as error:  # noqa: BLE001  # it is reported like the failure of any read
            self._report("The audit log cannot be inspected", error)

    def require_in_place(self) -> None:
        try:
            self._database.require_in_place()
        except LogLostError:
            raise self._unavailable() from None

    async def drain(self) -> None:
        if self._committing:
            await self._committing

    async def _commit_waiting(self) -> None:
        await _let_the_loop_turn(GATHERING_TURNS)
        while self._waiting:
            batch, self._waiting = self._waiting[:MAX_BATCH], self._waiting[MAX_BATCH:]
            _settle(batch, await self._commit([work for work, _ in batch]))
            await _let_the_loop_turn(self._database.turns_between_commits)
        self._committing = None

    async def _commit(self, batch: list[Work]) -> list[Any]:
        """Each work's result, or the refusal that takes its place."""
        try:
            self._refuse_if_lost()
            results, spent = await self._database.transact(partial(self._run, batch, time.time()))
        except Exception as error:
            if self._lost or isinstance(error, LogLostError | OSError) or self._database.is_at_fault(error):
                return self._refuse_all(batch, error)
            if len(batch) == 1:
                logger.exception("A call could not be committed")
                return [InternalError("audit")]
            # All has been rolled back. Each work is tried again alone, so that only the faulty one fails.
            return [result for work in batch for result in await self._commit([work])]
        self.commits += 1
        self.last_spent.update(spent)
        return results

    def _run(self, batch: list[Work], now: float, db: Connection) -> tuple[list[Any], dict[BudgetKey, int]]:
        transaction = Transaction(db, self._keys, now)
        results = [_result_of(work, transaction) for work in batch]
        for result in results:
            if isinstance(result, Exception) and not isinstance(result, Refusal):
                raise result
        transaction.flush()
        return results, transaction.spent_by_budget()

    def _refuse_all(self, batch: list[Work], error: Exception) -> list[Refusal]:
        """Those in the queue share the failure, or each batch would wait out a timeout in turn."""
        self._report("The audit log cannot be written", error)
        queued, self._waiting = self._waiting, []
        _settle(queued, [self._unavailable() for _ in queued])
        return [self._unavailable() for _ in batch]

    def _refuse_if_lost(self) -> None:
        if self._lost:
            raise self._unavailable()

    def _report(self, failure: str, error: Exception) -> None:
        if self._lost:
            return  # the cause has been told, and would be buried under its repetitions
        if isinstance(error, LogLostError):
            self._lost = True
            logger.error("The audit log is lost: %s. This server answers nothing until it is restarted.", error)
        else:
            logger.error("%s: %r", failure, error)

    def _unavailable(self) -> Refusal:
        message = "The audit log cannot be written, so nothing is answered. Try the same call again in a few seconds."
        if self._lost:
            message = "The audit log is gone or damaged, so nothing is answered until the operator restarts the server."
        return Refusal("audit_unavailable", message, stopped_at="audit", retry_after=5)


async def _let_the_loop_turn(turns: int) -> None:
    for _ in range(turns):
        await asyncio.sleep(0)


def _result_of(work: Work, transaction: Transaction) -> Any:
    try:
        return work(transaction)
    except Exception as error:  # noqa: BLE001  # the works after it must still get to ask their questions
        return error


def _settle(batch: list[tuple[Work, asyncio.Future[Any]]], results: list[Any]) -> None:
    for (_, done), result in zip(batch, results, strict=True):
        if done.cancelled():
            continue
        if isinstance(result, Refusal):
            done.set_exception(result)
        else:
            done.set_result(result)


@asynccontextmanager
async def open_store(path: Path, database_url: str, keys: Keys, fingerprints: dict[str, str]) -> AsyncIterator[Store]:
    async with AsyncExitStack() as opened:
        database: Database
        if database_url:
            from crmguard_server.store.postgres.database import open_postgres

            database = await opened.enter_async_context(open_postgres(database_url, fingerprints))
        else:
            database = opened.enter_context(open_sqlite(path))
        store = Store(database, keys)
        opened.push_async_callback(store.drain)
        yield store
