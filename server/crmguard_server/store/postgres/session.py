"""One connection, which sends many statements as one message, and is made again after a failure.

psycopg's pipeline mode would send a message for each. PostgreSQL runs no timeout between those, so a replica that
froze there would keep the lock from all the others.
"""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

import psycopg

from crmguard_server.store.postgres.connection import options_for
from crmguard_server.store.postgres.script import Rows
from crmguard_server.store.postgres.statements import Cursor, Statement


class Session:
    def __init__(self, url: str, settings: str) -> None:
        self._url, self._settings = url, settings
        self._cursor: Cursor | None = None

    @asynccontextmanager
    async def in_use(self) -> AsyncIterator[None]:
        """After any failure the connection is closed, which rolls back."""
        try:
            yield
        except BaseException:
            await self.hang_up()
            raise

    async def ask_first(self, statements: Sequence[Statement]) -> list[Rows]:
        """For statements that are safe to send twice. A connection that died while it was idle must not cost a call."""
        if self._cursor is not None:
            db = self._cursor.connection
            try:
                return await self.ask(statements)
            except psycopg.Error:
                if not db.closed:
                    raise
        await self.hang_up()
        db = await psycopg.AsyncConnection.connect(autocommit=True, prepare_threshold=None, **options_for(self._url))
        self._cursor = psycopg.AsyncClientCursor(db)
        await self._cursor.execute(self._settings)
        return await self.ask(statements)

    async def ask(self, statements: Sequence[Statement]) -> list[Rows]:
        """One round trip. Returns the rows that each statement gave."""
        cursor = self._cursor
        assert cursor is not None
        await cursor.execute(";".join(each if isinstance(each, str) else each.as_text(cursor) for each in statements))
        return [await cursor.fetchall() if cursor.rownumber is not None else [] async for _ in cursor.results()]

    async def hang_up(self) -> None:
        cursor, self._cursor = self._cursor, None
        if cursor is not None:
            await cursor.connection.close()
