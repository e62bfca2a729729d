"""What the servers must forget, and what their log must say, when the CRM's data is replaced."""

import sqlite3
from contextlib import closing
from pathlib import Path

from crmguard_server.audit import checkpoints
from crmguard_server.audit.entry import DATA_REPLACED, ENTRY, new_entry
from crmguard_server.config.home import Home, SetupError, checkpoints_beside
from crmguard_server.config.keys import Keys
from crmguard_server.store.queries import Connection
from crmguard_server.store.sqlite.schema import file_lock, migrate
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
        from crmguard_server.store.postgres.reseeding import is_in_use_by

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
    if database_url:
        from crmguard_server.store.postgres.reseeding import is_in_use_by, locked

        if is_in_use_by(home, database_url):
            with locked(database_url) as postgres:
                head = _record(postgres, home, replacement_id)
            _sign(home, database_url, head)
    if home.state.exists():
        try:
            with closing(sqlite3.connect(home.state, timeout=10)) as db, db:
                db.execute("PRAGMA synchronous = FULL")
                db.execute("BEGIN IMMEDIATE")
                head = _record(db, home, replacement_id)
        except sqlite3.Error as error:
            raise SetupError(f"Cannot write to {home.state}: {error}. Mend that, and run the command again.") from None
        _sign(home, "", head)


def _record(db: Connection, home: Home, replacement_id: str) -> tuple[int, str]:
    """Returns the chain's new head."""
    for statement in FORGET_WRITES.split(";"):
        db.execute(statement)
    state = Transaction(db, Keys(home.secrets("write")["digest_key"]))
    if not db.execute("SELECT 1 FROM entries WHERE run_id = '' AND tool_call_id = ?", [replacement_id]).fetchall():
        entry = new_entry(DATA_REPLACED, "seed", outcome="ok", tool_call_id=replacement_id)
        state.append(ENTRY.dump_json(entry, exclude_defaults=True))
        state.end_every_session()
        state.flush()
    return state.head()


def _sign(home: Home, database_url: str, head: tuple[int, str]) -> None:
    with file_lock(home.state):
        checkpoints.write(checkpoints_beside(home.state, database_url), home.secrets("write")["checkpoint_key"], *head)
