"""One connection, which sends many statements as one message, and is made again after a failure.

psycopg's pipeline mode would send a message for each. PostgreSQL runs no timeout between those, so a replica that
froze there would keep the lock from all the others.
"""

import re
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Any

import psycopg

from crmguard_server.store.postgres.connection import options_for, spelled, storable
from crmguard_server.store.postgres.script import Rows, Statement

_INSERT = re.compile(r"(INSERT INTO .* VALUES )(\([?, ]+\))(.*)")

Cursor = psycopg.AsyncClientCursor[tuple[Any, ...]]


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

    async def ask_first(self, statements: Sequence[str | Statement]) -> list[Rows]:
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

    async def ask(self, statements: Sequence[str | Statement]) -> list[Rows]:
        """One round trip. Returns the rows that each statement gave."""
        cursor = self._cursor
        assert cursor is not None
        await cursor.execute(";".join(each if isinstance(each, str) else _bound(each, cursor) for each in statements))
        return [await cursor.fetchall() if cursor.rownumber is not None else [] async for _ in cursor.results()]

    async def hang_up(self) -> None:
        cursor, self._cursor = self._cursor, None
        if cursor is not None:
            await cursor.connection.close()


def _bound(statement: Statement, cursor: Cursor) -> str:
    """The driver quotes the values. An insert gets all its rows at once, since planning it costs more than a row."""

    def for_each_row(sql: str) -> list[str]:
        return [cursor.mogrify(spelled(sql), storable(row)) for row in statement.rows]

    if insert := _INSERT.fullmatch(statement.sql):
        start, values, end = insert.groups()
        return start + ",".join(for_each_row(values)) + end
    return ";".join(for_each_row(statement.sql))
