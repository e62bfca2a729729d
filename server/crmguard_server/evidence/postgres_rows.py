"""The log on PostgreSQL, for `audit` and `replay`."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from psycopg import IsolationLevel

from crmguard_server.store.postgres.connection import connect, explained, name_of, spelled, storable
from crmguard_server.store.postgres.schema import require_current_format
from crmguard_server.store.tables import FORMAT


class PostgresRows:
    def __init__(self, url: str) -> None:
        self.name, self._url = name_of(url), url
        self._snapshots, self._numbers = 0, itertools.count()
        with explained(url):
            self._db = connect(url, autocommit=False)
        self._db.read_only, self._db.isolation_level = True, IsolationLevel.REPEATABLE_READ

    def format(self) -> int:
        with self.snapshot():
            require_current_format(self._db, self._url)
        return FORMAT

    def rows(self, sql: str, values: Sequence[object]) -> Iterator[Any]:
        with self.snapshot(), self._db.cursor(f"rows{next(self._numbers)}") as cursor:  # named, so that it streams
            cursor.itersize = 2_000
            yield from cursor.execute(spelled(sql), storable(values))

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """Reads overlap in any order, so the last one to finish ends the transaction."""
        self._snapshots += 1
        with explained(self._url):
            try:
                yield
            finally:
                self._snapshots -= 1
                if not (self._snapshots or self._db.closed):
                    self._db.rollback()

    def close(self) -> None:
        self._db.close()
