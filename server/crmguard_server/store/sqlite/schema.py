"""Creates `audit.db`, or brings it up to date."""

import logging
import sqlite3
import time
from contextlib import closing
from pathlib import Path

from filelock import FileLock

from crmguard_server.config.home import SetupError
from crmguard_server.store import tables
from crmguard_server.store.lost import LogLostError
from crmguard_server.store.sqlite import soundness
from crmguard_server.store.sqlite.files import has_content, shm_of, uri, wal_of

logger = logging.getLogger(__name__)


def migrate(path: Path) -> None:
    """Create the file or bring it up to date. Servers start side by side, so they take turns."""
    try:
        with file_lock(path), soundness.reporting_damage(path):
            if path.exists():
                _require_sound(path)
                _bring_up_to_date(path)
            else:
                _create(path)
    except LogLostError as lost:
        raise SetupError(f"{lost}. {_advice(path)}") from None
    except sqlite3.Error as error:
        raise SetupError(f"Cannot open {path}: {error}. {_advice(path)}") from None
    except OSError as error:
        raise SetupError(f"Cannot open {path}: {error}. Check its folder, and stop all that use the log.") from None


def file_lock(path: Path) -> FileLock:
    return FileLock(path.with_suffix(".lock"))


def _require_sound(path: Path) -> None:
    """It only reads: a connection that may write would, on closing, move a foreign -wal into the file."""
    in_file = soundness.head_in_file(path)  # first, since SQLite deletes the -wal of a file that it finds empty
    with closing(sqlite3.connect(uri(path, "mode=ro"), uri=True, isolation_level=None)) as db:
        tables.require_known_format(db, path)
        soundness.require_one_chain(db, path, in_file)
        soundness.require_sound_pages(db, path)
        soundness.require_sound_tables(db, path)


def _bring_up_to_date(path: Path) -> None:
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        if db.execute("PRAGMA user_version").fetchall() != [(tables.FORMAT,)]:
            _apply_migrations(path)
        db.execute("PRAGMA journal_mode = WAL")


def _apply_migrations(path: Path) -> None:
    from sqlite_utils import Database  # here, since a host would wait for this import at every start of a stdio server

    from crmguard_server.store.sqlite.migrations import migrations

    with Database(path, execute_plugins=False) as db:
        migrations.apply(db)


def _create(path: Path) -> None:
    """A new log is made under another name, so that a reader never finds it without its tables."""
    draft = path.with_suffix(".draft")
    draft.unlink(missing_ok=True)
    draft.touch(0o600)
    with closing(sqlite3.connect(draft)) as db:
        db.execute("PRAGMA auto_vacuum = INCREMENTAL")  # so that archiving can give space back while servers run
    _bring_up_to_date(draft)
    _set_leftovers_aside(path)
    draft.replace(path)


def _set_leftovers_aside(path: Path) -> None:
    """SQLite would lay an earlier log's -wal over the new one. It may be the only copy of that log's last entries."""
    wal = wal_of(path)
    if has_content(wal):
        kept = wal.rename(wal.with_name(f"leftover-{time.time_ns()}-{wal.name}"))
        logger.warning("A new audit log begins. The last entries of the one before may be only in %s.", kept)
    wal.unlink(missing_ok=True)
    shm_of(path).unlink(missing_ok=True)


def _advice(path: Path) -> str:
    advice = "Restore it, or move it and its checkpoints away to start a new log."
    if has_content(wal_of(path)):
        return f"{advice} If it is a restored copy, move {wal_of(path).name} away, which is not the copy's own."
    return advice
