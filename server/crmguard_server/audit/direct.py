"""Lets a command write to a home's log beside the running servers, under the lock that they share."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from crmguard_server.audit import checkpoints
from crmguard_server.audit.entry import ENTRY, Entry
from crmguard_server.config.home import Home, SetupError, checkpoints_beside
from crmguard_server.config.keys import Keys
from crmguard_server.store.queries import Connection, Queries
from crmguard_server.store.sqlite.files import uri
from crmguard_server.store.sqlite.schema import file_lock
from crmguard_server.store.transaction import Transaction


def keys_of(home: Home) -> Keys:
    secrets = home.secrets("write")
    return Keys(secrets["digest_key"], secrets.get("sealing_key"))


def logs_in_use(home: Home, database_url: str) -> list[str]:
    """The `database_url` of each of the home's logs. A home that has moved to PostgreSQL keeps its file too."""
    in_a_file = [""] if home.state.exists() else []
    if database_url:
        from crmguard_server.store.postgres.direct import is_in_use_by

        if is_in_use_by(home, database_url):
            return [database_url, *in_a_file]
    return in_a_file


@contextmanager
def connected(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(uri(path, "mode=rw"), uri=True, timeout=30, isolation_level=None)) as db:
            db.executescript("PRAGMA synchronous = FULL; PRAGMA secure_delete = ON")
            yield db
    except sqlite3.Error as error:
        raise SetupError(f"Cannot write to {path}: {error}. Mend that, and run the command again.") from None


@contextmanager
def transaction(home: Home, database_url: str) -> Iterator[Connection]:
    """It commits at the end, and signs a checkpoint for the entries that were added."""
    with locked(home, database_url) as db:
        yield db
        head = Queries(db, keys_of(home)).head()
    with file_lock(home.state):
        checkpoints.write(checkpoints_beside(home.state, database_url), home.secrets("write")["checkpoint_key"], *head)


def add_entry(db: Connection, home: Home, entry: Entry) -> None:
    state = Transaction(db, keys_of(home))
    state.append(ENTRY.dump_json(entry, exclude_defaults=True))
    state.flush()


@contextmanager
def locked(home: Home, database_url: str) -> Iterator[Connection]:
    if database_url:
        from crmguard_server.store.postgres.direct import locked as locked_postgres

        with locked_postgres(database_url) as postgres:
            yield postgres
    else:
        with connected(home.state) as db, db:
            db.execute("BEGIN IMMEDIATE")
            yield db
