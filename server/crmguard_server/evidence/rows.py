"""Where a log's rows come from: a SQLite file, or PostgreSQL."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, Protocol

from crmguard_server.config.home import SetupError
from crmguard_server.evidence.read_only import ReadOnlyFile
from crmguard_server.store.tables import require_known_format


class Rows(Protocol):
    name: str

    def format(self) -> int:
        """It refuses one that this version cannot read."""

    def rows(self, sql: str, values: Sequence[object]) -> Iterator[Any]: ...

    def snapshot(self) -> AbstractContextManager[None]:
        """What is read inside does not change, though servers go on writing."""

    def close(self) -> None: ...


def open_rows(path: Path, database_url: str) -> Rows:
    if not database_url:
        return SqliteRows(path)
    from crmguard_server.evidence.postgres_rows import PostgresRows

    return PostgresRows(database_url)


class SqliteRows:
    def __init__(self, path: Path) -> None:
        self.name, self._path = str(path), path
        self._snapshots, self._closed = 0, False
        with self._readable():
            self._file = ReadOnlyFile(path)
        self._db = self._file.db
        self._db.text_factory = lambda text: text.decode(errors="replace")

    def format(self) -> int:
        with self._readable():
            return require_known_format(self._db, self._path)

    def rows(self, sql: str, values: Sequence[object]) -> Iterator[Any]:
        with self._readable():
            try:
                rows = self._db.execute(sql, values)
                while batch := rows.fetchmany(1_000):
                    self._file.require_unchanged()
                    yield from batch
            except sqlite3.Error:
                self._file.require_unchanged()  # a file that changes under its reader only looks damaged
                raise
            self._file.require_unchanged()

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """Reads overlap in any order, so the last one to finish ends the transaction."""
        if not self._snapshots:
            self._db.execute("BEGIN")
        self._snapshots += 1
        try:
            yield
        finally:
            self._snapshots -= 1
            if not (self._snapshots or self._closed):
                self._db.rollback()

    def close(self) -> None:
        self._closed = True
        self._file.close()

    @contextmanager
    def _readable(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise SetupError(f"{self.name} is damaged, or is not a crmguard audit log ({error}).") from None
