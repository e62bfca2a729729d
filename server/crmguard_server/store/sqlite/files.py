"""The three files of a SQLite database, and how to tell cheaply that one of them has changed."""

from pathlib import Path
from typing import NamedTuple


class Stamp(NamedTuple):
    identity: tuple[int, int]
    """The device and the inode. No other file gets them while this one is open."""
    size: int
    modified: int
    changed: int


def stamp_of(file: Path) -> Stamp | None:
    try:
        status = file.stat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    return Stamp((status.st_dev, status.st_ino), status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def wal_of(database: Path) -> Path:
    """It holds the latest commits. They are nowhere else until SQLite moves them into the database."""
    return Path(f"{database.resolve()}-wal")


def shm_of(database: Path) -> Path:
    """It holds the locks and an index of the -wal, and nothing that could not be made again."""
    return Path(f"{database.resolve()}-shm")


def has_content(file: Path) -> bool:
    stamp = stamp_of(file)
    return stamp is not None and stamp.size > 0


def uri(database: Path, options: str) -> str:
    return f"{database.resolve().as_uri()}?{options}"
