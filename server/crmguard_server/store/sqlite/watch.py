"""Notices that `audit.db` is no longer what a server opened. SQLite itself would go on writing, to a deleted file too.

The usual cost is one `stat` of each file. The contents are looked at only when a file has changed.
"""

import sqlite3
from pathlib import Path

from crmguard_server.store.lost import LogLostError
from crmguard_server.store.sqlite import soundness
from crmguard_server.store.sqlite.files import Stamp, shm_of, stamp_of, wal_of


class Watch:
    def __init__(self, path: Path, reader: sqlite3.Connection) -> None:
        self._path, self._wal, self._reader = path, wal_of(path), reader
        self._opened = {file: _existing(file).identity for file in (path, self._wal, shm_of(path))}
        self._examined = _existing(path)
        self._entries_in_file, _ = soundness.head_in_file(path)
        self._after_own_commit: tuple[int, Stamp | None] | None = None

    def require_in_place(self) -> Stamp:
        """Returns the stamp of `audit.db`. Any thread may call it."""
        stamps = [self._same_file(file) for file in self._opened]
        return stamps[0]

    def check(self) -> None:
        if self.require_in_place() != self._examined:
            self.examine()

    def note_own_commit(self, version: int) -> None:
        """`version` is SQLite's `data_version`, which changes when somebody else commits."""
        self._after_own_commit = version, stamp_of(self._wal)

    def check_wal(self, version: int) -> None:
        """Under the write lock. A -wal that has changed though nobody has committed may have been written over."""
        if self._after_own_commit:
            version_then, stamp_then = self._after_own_commit
            if version == version_then and stamp_of(self._wal) != stamp_then:
                self.examine()

    def examine(self) -> None:
        """SQLite changes the file too, when it moves commits over from the -wal. But then its chain only grows."""
        try:
            self._examine()
        except LogLostError:
            self._examine()  # the first look takes no lock, so it may have met a page that was half written

    def wal_alone_is_gone(self) -> bool:
        """Whether the commits in the -wal, which is still open, can safely be moved into `audit.db`."""
        if stamp_of(self._wal) is not None:
            return False
        try:
            self._examine()
        except (LogLostError, sqlite3.Error):
            return False
        return True

    def _examine(self) -> None:
        stamp = self._same_file(self._path)
        entries, digest = soundness.head_in_file(self._path)
        if entries < self._entries_in_file:
            raise LogLostError(f"{self._path} was overwritten: it has fewer entries than before")
        soundness.require_one_chain(self._reader, self._path, (entries, digest))
        if stamp != self._examined and entries == self._entries_in_file:  # new entries do not explain the change
            soundness.require_sound_pages(self._reader, self._path)
        self._examined, self._entries_in_file = stamp, entries

    def _same_file(self, file: Path) -> Stamp:
        stamp = _existing(file)
        if stamp.identity != self._opened[file]:
            raise LogLostError(f"{file} was replaced by another file")
        return stamp


def _existing(file: Path) -> Stamp:
    if (stamp := stamp_of(file)) is None:
        raise LogLostError(f"{file} was deleted or moved")
    return stamp
