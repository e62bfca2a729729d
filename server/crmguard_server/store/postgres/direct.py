"""Lets a command write to a PostgreSQL database, and only to one that is the home's own."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from crmguard_server.config.home import Home, SetupError
from crmguard_server.config.keys import Keys
from crmguard_server.store.postgres.connection import Link, connect, explained, name_of, spelled
from crmguard_server.store.postgres.schema import require_current_format
from crmguard_server.store.queries import LOCK_SECONDS, Connection, Parameters


def is_in_use_by(home: Home, url: str) -> bool:
    """False if no server has used the database yet. One that was begun with other keys is an error."""
    with explained(url), connect(url) as db:
        if db.execute("SELECT to_regclass('keys')").fetchall() == [(None,)]:
            return False
        begun_with = db.execute("SELECT name, fingerprint FROM keys").fetchall()
        secrets = home.secrets("write") if home.secrets_file("write").exists() else {}
        for name, fingerprint in begun_with:
            if name not in secrets or Keys(secrets["digest_key"]).digest("key", secrets[name]) != fingerprint:
                raise SetupError(
                    f"{name_of(url)} belongs to another home: it was begun with another {name}. "
                    "Unset CRMGUARD_DATABASE_URL or database_url, or pass that home's --home."
                )
        if begun_with:
            require_current_format(db, url)
    return bool(begun_with)


def require_owner(home: Home, url: str) -> None:
    if not is_in_use_by(home, url):
        raise SetupError(f"No server has written a log to {name_of(url)}.")
    with explained(url), connect(url) as db:
        if db.execute("SELECT has_table_privilege('entries', 'DELETE')").fetchall() != [(True,)]:
            raise SetupError(f"The role {db.info.user} may not archive the log. Give the URL of the tables' owner.")


@contextmanager
def locked(url: str) -> Iterator[Connection]:
    """One transaction, under the write lock that the servers share."""
    with explained(url), connect(url) as db, db.transaction():
        db.execute(f"SET LOCAL lock_timeout = '{LOCK_SECONDS}s'; SET LOCAL synchronous_commit = on")
        db.execute("SELECT FROM chain_head FOR UPDATE")
        yield _Spelling(db)


@dataclass(frozen=True)
class _Spelling:
    db: Link

    def execute(self, sql: str, parameters: Parameters = (), /) -> Any:
        return self.db.execute(spelled(sql), parameters)

    def executemany(self, sql: str, rows: Sequence[Parameters], /) -> None:
        for row in rows:
            self.execute(sql, row)
