"""Opens a SQLite file for reading, also in a folder that cannot be written, where SQLite cannot make its -shm file."""

import shutil
import sqlite3
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

from crmguard_server.config.home import SetupError
from crmguard_server.store.sqlite.files import Stamp, has_content, stamp_of, uri, wal_of

_CANNOT_MAKE_FILES = ("SQLITE_CANTOPEN", "SQLITE_READONLY")


class ReadOnlyFile:
    def __init__(self, path: Path) -> None:
        self._path, self._wal = path, wal_of(path)
        self._without_locks: list[Stamp | None] | None = None
        """The stamps that the files had, if they are read in a way that their writers do not know of."""
        with ExitStack() as cleanup:
            try:
                self.db = cleanup.enter_context(closing(self._open(cleanup)))
            except OSError as error:
                raise SetupError(f"Cannot read {error.filename or path}: {error.strerror}.") from None
            self._cleanup = cleanup.pop_all()

    def require_unchanged(self) -> None:
        if self._without_locks is not None and self._without_locks != self._stamps():
            raise SetupError(f"{self._path} changed while it was read. Run the command again.")

    def close(self) -> None:
        self._cleanup.close()

    def _open(self, cleanup: ExitStack) -> sqlite3.Connection:
        try:
            return _connect(self._path, "mode=ro")
        except sqlite3.OperationalError as error:
            if not error.sqlite_errorname.startswith(_CANNOT_MAKE_FILES):
                raise
        self._without_locks = self._stamps()
        if not has_content(self._wal):
            self._path.open("rb").close()  # SQLite would not say why it cannot open a file
            return _connect(self._path, "immutable=1")
        # An immutable file is read without its -wal, which would leave out the latest commits.
        copy = Path(cleanup.enter_context(tempfile.TemporaryDirectory()), self._path.name)
        shutil.copyfile(self._wal, wal_of(copy))
        shutil.copyfile(self._path, copy)
        return _connect(copy, "mode=ro")

    def _stamps(self) -> list[Stamp | None]:
        return [stamp_of(self._path), stamp_of(self._wal)]


def _connect(path: Path, options: str) -> sqlite3.Connection:
    db = sqlite3.connect(uri(path, options), uri=True, isolation_level=None, check_same_thread=False)
    try:
        db.execute("PRAGMA user_version")  # SQLite opens the -wal only at the first read
    except sqlite3.Error:
        db.close()
        raise
    return db
