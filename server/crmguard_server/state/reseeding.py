"""What the servers must forget when the CRM's data is replaced."""

import sqlite3
from contextlib import closing
from pathlib import Path

from crmguard_server.state.schema import migrate
from crmguard_server.state.sql import FORGET_WRITES


def forget_writes(path: Path) -> None:
    if path.exists():
        migrate(path)
        with closing(sqlite3.connect(path, timeout=10)) as db:
            db.executescript(FORGET_WRITES)


def forget_writes_on_postgres(url: str) -> None:
    from crmguard_server.postgres.connection import connect, explained

    with explained(url), connect(url) as db:
        db.execute(FORGET_WRITES)
