"""Looks for damage in `audit.db`, in a time that does not grow with the log. Only `audit verify` reads every entry."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from crmguard_server.store.chain import GENESIS, link
from crmguard_server.store.lost import LogLostError
from crmguard_server.store.sqlite.files import uri

SMALL_BYTES = 16 * 1024**2
"""Up to this size every page is checked. In a larger log, a sample of the entries is."""
SAMPLES = 200
MAX_RECENT_ENTRIES = 5_000
_DAMAGE = ("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_IOERR_SHORT_READ")


@contextmanager
def reporting_damage(path: Path) -> Iterator[None]:
    """A lock that is taken, or a disk that is full, is no damage: it passes."""
    try:
        yield
    except sqlite3.Error as error:
        if getattr(error, "sqlite_errorname", "").startswith(_DAMAGE):
            raise LogLostError(f"{path} is damaged: {error}") from None
        raise


def head_in_file(path: Path) -> tuple[int, str]:
    """Where the chain ends in the file alone. Later entries are in its -wal, until SQLite moves them over."""
    with reporting_damage(path), closing(sqlite3.connect(uri(path, "immutable=1"), uri=True)) as db:
        # While pages are being moved over, the file is shorter than its header says. This makes SQLite put up with it.
        db.execute("PRAGMA writable_schema = ON")
        return _head(db, path)


def require_one_chain(db: sqlite3.Connection, path: Path, in_file: tuple[int, str]) -> None:
    """SQLite lays any -wal over any file of the same name. The two belong together only if their entries do."""
    with reporting_damage(path), _fresh_snapshot(db):
        head, archived = _head(db, path), _archived(db)
        # The file's last entry may have been archived since, by a commit that is still in the -wal.
        seq, digest = archived if archived[0] > in_file[0] else in_file
        last = db.execute("SELECT seq, hash FROM entries ORDER BY seq DESC LIMIT 1").fetchone() or (0, GENESIS)
        if last != head or (archived[1] if seq == archived[0] else _hash_of(db, seq)) != digest:
            raise LogLostError(f"{path} is damaged: its chain does not end as its servers left it")
        recent = "SELECT CAST(body AS BLOB), hash FROM entries WHERE seq > ? ORDER BY seq LIMIT ?"
        for body, stored in db.execute(recent, (seq, MAX_RECENT_ENTRIES)).fetchall():
            seq += 1
            digest = link(digest, seq, body or b"")
            if stored != digest:
                raise LogLostError(f"{path} is damaged: its chain breaks at entry {seq:,}")


def require_sound_pages(db: sqlite3.Connection, path: Path) -> None:
    with reporting_damage(path), _fresh_snapshot(db):
        if path.stat().st_size <= SMALL_BYTES:
            _require_ok(db.execute("PRAGMA quick_check(1)").fetchall(), path)
        else:
            (start, _), (last, _) = _archived(db), _head(db, path)
            for sample in range(SAMPLES):
                _hash_of(db, start + 1 + (last - start) * sample // SAMPLES)


def require_sound_tables(db: sqlite3.Connection, path: Path) -> None:
    """All but the two that grow with the log. It can take too long to do between calls, so it is for the start."""
    verdicts = db.execute(
        "SELECT quick_check FROM sqlite_master, pragma_quick_check(name)"
        " WHERE type = 'table' AND name NOT IN ('entries', 'runs')"
    )
    _require_ok(verdicts.fetchall(), path)


def _require_ok(verdicts: list[tuple[str]], path: Path) -> None:
    for (verdict,) in verdicts:
        if verdict != "ok":
            raise LogLostError(f"{path} is damaged: {verdict.splitlines()[-1]}")


def _head(db: sqlite3.Connection, path: Path) -> tuple[int, str]:
    heads = _rows_of(db, "chain_head", "SELECT CAST(seq AS INTEGER), hash FROM chain_head")
    if len(heads) != 1:
        raise LogLostError(f"{path} is damaged: it holds no chain")
    [(seq, digest)] = heads
    return seq, digest


def _archived(db: sqlite3.Connection) -> tuple[int, str]:
    """The place and the hash from which the chain goes on in this file."""
    anchors = _rows_of(db, "anchors", "SELECT last, hash FROM anchors ORDER BY first DESC LIMIT 1")
    return anchors[0] if anchors else (0, GENESIS)


def _rows_of(db: sqlite3.Connection, table: str, sql: str) -> list[tuple[int, str]]:
    has_table = db.execute("SELECT 1 FROM sqlite_master WHERE name = ?", (table,)).fetchall()
    return db.execute(sql).fetchall() if has_table else []


def _hash_of(db: sqlite3.Connection, seq: int) -> str | None:
    found = db.execute("SELECT hash FROM entries WHERE seq = ?", (seq,)).fetchone()
    return found[0] if found else None


@contextmanager
def _fresh_snapshot(db: sqlite3.Connection) -> Iterator[None]:
    db.execute("PRAGMA shrink_memory")  # or SQLite would answer from the pages that it read before the damage
    db.execute("BEGIN")
    try:
        yield
    finally:
        db.rollback()
