"""What the servers must forget, and what their log must say, when the CRM's data is replaced."""

import sqlite3
from contextlib import closing
from pathlib import Path

from crmguard_server.audit import direct
from crmguard_server.audit.entry import DATA_REPLACED, new_entry
from crmguard_server.config.home import Home, SetupError, checkpoints_beside
from crmguard_server.store.queries import Connection
from crmguard_server.store.sqlite.schema import migrate
from crmguard_server.store.transaction import FORGET_WRITES, Transaction


def forget_writes(path: Path) -> None:
    if path.exists():
        migrate(path)
        with closing(sqlite3.connect(path, timeout=10)) as db:
            db.executescript(FORGET_WRITES)


def require_own_state(home: Home, database_url: str) -> None:
    """Refuses a database that is another home's, and state that `record_replacement` could not reach."""
    signed = checkpoints_beside(home.state, "postgresql://")
    if database_url:
        from crmguard_server.store.postgres.direct import is_in_use_by

        is_in_use_by(home, database_url)
    elif signed.exists():
        raise SetupError(
            f"This home has approvals in PostgreSQL, which must not outlive their data. Set database_url, or move "
            f"{signed} away if that database is gone."
        )
    if home.state.exists():
        migrate(home.state)


def record_replacement(home: Home, database_url: str, replacement_id: str) -> None:
    """In each of the home's logs, one transaction forgets the writes and adds the entry. It is safe to repeat."""
    for url in direct.logs_in_use(home, database_url):
        with direct.transaction(home, url) as db:
            _record(db, home, replacement_id)


def _record(db: Connection, home: Home, replacement_id: str) -> None:
    for statement in FORGET_WRITES.split(";"):
        db.execute(statement)
    if not db.execute("SELECT 1 FROM entries WHERE run_id = '' AND tool_call_id = ?", [replacement_id]).fetchall():
        state = Transaction(db, direct.keys_of(home))
        state.end_every_session()
        state.flush()
        direct.add_entry(db, home, new_entry(DATA_REPLACED, "seed", outcome="ok", tool_call_id=replacement_id))
