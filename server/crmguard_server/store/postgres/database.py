"""A server's connections. A commit takes two round trips: one locks and reads, and the other writes and commits.

It takes one more if a query depends on the answer to another, however many calls of the batch have such a query.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from typing import ClassVar, TypeVar

import anyio
import psycopg

from crmguard_server.store.postgres.connection import DURABLE_COMMITS, name_of
from crmguard_server.store.postgres.schema import require_fit_for_a_server
from crmguard_server.store.postgres.script import Script
from crmguard_server.store.postgres.session import Session
from crmguard_server.store.postgres.watch import Place, Watch
from crmguard_server.store.queries import LOCK_SECONDS, Connection

T = TypeVar("T")
READERS = 3
ANSWER_SECONDS = 5
"""For one read or one commit, its wait for a connection and for the lock included."""
MAX_REHEARSALS = 200
"""The longest chain of queries that depend on each other follows a record through 100 edits."""

# The third setting frees the lock of a replica that has frozen.
_SESSION = f"""
    SET default_transaction_isolation = 'read committed';
    SET lock_timeout = '{LOCK_SECONDS}s';
    SET idle_in_transaction_session_timeout = '{ANSWER_SECONDS}s';
"""
# The setting is read anew for each commit, so that a reload can make it stricter, though never weaker.
_LOCK = ("BEGIN", "RESET synchronous_commit", DURABLE_COMMITS, "SELECT FROM chain_head FOR UPDATE")


class Postgres:
    """Its timeouts are anyio's, which cancel every wait. After asyncio's, psycopg waits 10 s more for a hung server."""

    turns_between_commits: ClassVar[int] = 0
    """The next commit is on its way while the calls of the last one are answered."""

    def __init__(self, writer: Session, readers: Sequence[Session], watch: Watch) -> None:
        self._writer, self._watch = writer, watch
        self._idle = asyncio.LifoQueue[Session]()
        for reader in readers:
            self._idle.put_nowait(reader)

    async def read(self, query: Callable[[Connection], T]) -> T:
        with anyio.fail_after(ANSWER_SECONDS):
            reader = await self._idle.get()
            try:
                async with reader.in_use():
                    return await self._run(query, Script(), reader, opening=())
            finally:
                self._idle.put_nowait(reader)

    async def transact(self, work: Callable[[Connection], T]) -> T:
        script = Script()
        with anyio.fail_after(ANSWER_SECONDS):
            async with self._writer.in_use():
                result = await self._run(work, script, self._writer, opening=_LOCK)
                *_, [head], _ = await self._writer.ask([*script.writes, "SELECT seq, hash FROM chain_head", "COMMIT"])
        self._watch.reached(Place(*head))
        return result

    def is_at_fault(self, error: Exception) -> bool:
        bad_value = psycopg.DataError | psycopg.errors.ProgramLimitExceeded | psycopg.errors.CardinalityViolation
        return isinstance(error, psycopg.Error) and not isinstance(error, bad_value)

    def inspect(self) -> None:
        """There are no files to look at, and every read and commit checks the chain."""

    def require_in_place(self) -> None:
        """This log has no files in the home."""

    async def _run(
        self, work: Callable[[Connection], T], script: Script, session: Session, opening: Sequence[str]
    ) -> T:
        """Runs the work until all its queries have their answers. An error before then may come of a missing one."""
        with suppress(Exception):
            work(script)
        seen = self._watch.furthest
        answers = await session.ask_first([*opening, seen.question, *script.questions])
        of_the_chain, *answers = answers[len(opening) :]
        self._watch.check(seen, of_the_chain)
        for _ in range(MAX_REHEARSALS):
            script.start_again(answers)
            try:
                result = work(script)
            except Exception:
                if not script.questions:
                    raise
            if not script.questions:
                return result
            answers = await session.ask(script.questions)
        raise RuntimeError(f"A work asks something new each time that it is run: {script.questions[0].sql}")


@asynccontextmanager
async def open_postgres(url: str, fingerprints: dict[str, str]) -> AsyncIterator[Postgres]:
    require_fit_for_a_server(url, fingerprints)
    writer, *readers = (Session(url, _SESSION) for _ in range(1 + READERS))
    try:
        yield Postgres(writer, readers, Watch(name_of(url)))
    finally:
        for session in (writer, *readers):
            await session.hang_up()
