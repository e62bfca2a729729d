"""Creates `audit.db`, or brings it up to date."""

import sqlite3
from pathlib import Path

from filelock import FileLock
from sqlite_utils import Database

from crmguard_server.audit import tables
from crmguard_server.home import SetupError
from crmguard_server.state.migrations import migrations


def migrate(path: Path) -> None:
    """Create the file or bring it up to date. Servers start side by side, so they take turns."""
    try:
        with file_lock(path):
            # A new log is made under another name, so that a reader never finds it without its tables.
            target = path if path.exists() else path.with_suffix(".draft")
            if target != path:
                target.touch(0o600)
            with Database(target, execute_plugins=False) as db:
                tables.require_known_format(db.conn, path)
                migrations.apply(db)
                db.enable_wal()
            if target != path:
                target.replace(path)
    except sqlite3.Error as error:
        raise SetupError(f"Cannot open {path}: {error}. Restore it, or move it away to start a new log.") from None


def file_lock(path: Path) -> FileLock:
    return FileLock(path.with_suffix(".lock"))
