"""Deletes the entries that are safe in an archive, a few at a time, so that the servers never wait for long."""

import sqlite3
import time
from collections.abc import Callable
from contextlib import suppress

from crmguard_server.store.tables import NO_DELETE

TURN_SECONDS = 0.05
"""How long SQLite's one write lock is held at a time. The servers then have it for half as long."""
# Of two upper bounds SQLite would search by one alone, and read the whole log for the other.
_OLDEST = "DELETE FROM entries WHERE seq < {least}((SELECT min(seq) FROM entries) + {count:d}, {last:d} + 1)"


def trim_sqlite(db: sqlite3.Connection, last: int, advance: Callable[[int], object]) -> bool:
    """Returns whether the file has shrunk. If not, new entries will fill its free pages."""

    def delete_some() -> bool:
        db.execute("DROP TRIGGER IF EXISTS entries_no_delete")  # no other connection ever sees it gone
        deleted = db.execute(_OLDEST.format(least="min", last=last, count=200)).rowcount
        db.execute(NO_DELETE)
        advance(deleted)
        return deleted > 0

    def free_a_page() -> bool:
        db.execute("PRAGMA incremental_vacuum(1)").fetchall()
        return db.execute("PRAGMA freelist_count").fetchall() != [(0,)]

    db.execute("PRAGMA secure_delete = OFF")  # entries hold no values, and it would write every freed page again
    _in_turns(db, delete_some)
    if db.execute("PRAGMA auto_vacuum").fetchall() == [(0,)]:
        return _rebuild_if_alone(db)
    _in_turns(db, free_a_page)
    return True


def trim_postgres(owner_url: str, last: int, advance: Callable[[int], object]) -> None:
    """It takes no lock that the servers need. PostgreSQL fills the freed pages with new entries."""
    from crmguard_server.store.postgres.connection import connect, explained

    with explained(owner_url), connect(owner_url) as db:
        while deleted := db.execute(_OLDEST.format(least="least", last=last, count=5_000)).rowcount:
            advance(deleted)
        db.execute("VACUUM (TRUNCATE false) entries")  # truncating would lock the table


def _in_turns(db: sqlite3.Connection, step: Callable[[], bool]) -> None:
    """Repeats the step for as long as it says that there is more to do."""
    more = True
    while more:
        with db:
            db.execute("BEGIN IMMEDIATE")
            until = time.monotonic() + TURN_SECONDS
            while (more := step()) and time.monotonic() < until:
                pass
        db.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()  # or a server's commit would have to do it
        time.sleep(TURN_SECONDS / 2)


def _rebuild_if_alone(db: sqlite3.Connection) -> bool:
    """A file from before format 3 can shrink only by being written anew, which no running server could sit out."""
    with suppress(sqlite3.OperationalError):
        db.executescript(
            "PRAGMA busy_timeout = 0; PRAGMA locking_mode = EXCLUSIVE; BEGIN IMMEDIATE; COMMIT;"
            " PRAGMA auto_vacuum = INCREMENTAL; VACUUM"
        )
        return True
    return False
