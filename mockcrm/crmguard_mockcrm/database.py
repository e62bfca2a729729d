"""Opens the mock's SQLite files, at the format that this version understands."""

import sqlite3
from pathlib import Path

import click
from sqlite_utils import Database, Migrations


def connect(path: Path) -> sqlite3.Connection:
    db = sqlite3.connect(path, isolation_level=None, timeout=10)
    db.row_factory = sqlite3.Row
    db.execute("PRAGMA synchronous = NORMAL")
    # SQLite's own lower() and LIKE fold ASCII only, and the default data is Polish.
    db.create_function("casefold", 1, str.casefold, deterministic=True)
    return db


def limit_growth(db: sqlite3.Connection, most_bytes: int) -> None:
    """From then on, a write through this connection that would add more to the file fails with SQLITE_FULL."""
    pages, page_size = db.execute("SELECT * FROM pragma_page_count, pragma_page_size").fetchone()
    db.execute(f"PRAGMA max_page_count = {pages + most_bytes // page_size}")


def migrate(path: Path, migrations: Migrations) -> None:
    """Create the file, or bring it up to date."""
    try:
        with Database(path, execute_plugins=False) as db, Database(memory=True, execute_plugins=False) as empty:
            known = {migration.name for migration in migrations.pending(empty)}
            if any(migration.name not in known for migration in migrations.applied(db)):
                raise click.ClickException(f"{path} was written by a newer crmguard. Upgrade crmguard to open it.")
            db.enable_wal()
            migrations.apply(db)
    except sqlite3.Error as error:
        raise click.ClickException(f"Cannot open {path}: {error}. Restore it, or start a new --home.") from None
