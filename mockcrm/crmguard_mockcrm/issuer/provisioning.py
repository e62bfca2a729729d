"""Sets up a new authorization server: a password for each person and a secret for each confidential client."""

from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

from crmguard_mockcrm.database import migrate
from crmguard_mockcrm.issuer.clients import CLIENTS
from crmguard_mockcrm.issuer.passwords import new_password
from crmguard_mockcrm.issuer.store import Store, migrations


def provision(database: Path, people: Iterable[str]) -> tuple[dict[str, str], dict[str, str]]:
    """Return the passwords and the client secrets. The database keeps only their hashes."""
    migrate(database, migrations)
    store = Store(database)
    with closing(store.db):
        passwords = {person: new_password(store, person) for person in people}
        return passwords, {name: store.new_client_secret(name) for name, each in CLIENTS.items() if not each.public}


def end_sign_ins(database: Path) -> None:
    """Ends every code, refresh token, stdio credential and consent. Passwords and clients stay."""
    migrate(database, migrations)
    with closing(Store(database).db) as db:
        db.executescript("PRAGMA synchronous = FULL; DELETE FROM tickets; DELETE FROM consents")
