"""What the authorization server remembers: secrets' hashes, consents, and each sign-in with its codes and tokens."""

import json
import re
import secrets
import time
from dataclasses import dataclass, replace
from pathlib import Path

from authlib.oauth2.rfc6749 import AuthorizationCodeMixin, TokenMixin
from sqlite_utils import Database, Migrations

from crmguard_mockcrm.database import connect
from crmguard_mockcrm.issuer.clients import CLIENTS, Client, fingerprint, self_registered

CODE_SECONDS = 60
REFRESH_TOKEN_SECONDS = 8 * 3600
CREDENTIAL_SECONDS = 30 * 86400
MAX_REGISTERED = 500
MAX_TICKETS = MAX_CONSENTS = 1_000
"""For one person and one client. Past that the oldest go, and cost a new sign-in or a new consent."""

migrations = Migrations("issuer")


@migrations(name="format-1")
def create_tables(db: Database) -> None:
    db.create_table("passwords", {"person": str, "salt": bytes, "hash": bytes}, pk="person")
    db.create_table("client_secrets", {"client": str, "hash": str}, pk="client")
    db.create_table("registered", {"client": str, "name": str, "redirect_uris": str, "secret_hash": str}, pk="client")
    consent = {"person": str, "client": str, "deal_id": str, "scope": str}
    db.create_table("consents", consent, pk=tuple(consent))
    tickets = db.create_table(
        "tickets",
        {"hash": str, "kind": str, "used": int, "expires_at": float}
        | {"family": str, "client": str, "person": str, "scope": str, "resource": str, "deal_id": int}
        | {"redirect_uri": str, "code_challenge": str},
        pk="hash",
    )
    tickets.create_index(["family"])
    tickets.create_index(["expires_at"])


@dataclass(frozen=True)
class Grant(AuthorizationCodeMixin, TokenMixin):
    """What one sign-in allowed. Its code and all the refresh tokens that follow form a family."""

    family: str
    client: str
    person: str
    scope: str
    resource: str
    deal_id: int | None
    redirect_uri: str | None = None
    code_challenge: str | None = None
    code_challenge_method = "S256"

    def get_redirect_uri(self) -> str | None:
        return self.redirect_uri

    def get_scope(self) -> str:
        return self.scope

    def check_client(self, client: Client) -> bool:
        return client.id == self.client

    def new_refresh_token(self) -> str:
        """It names its family, so that its reuse is recognised without a row for every spent token."""
        return f"{self.family}.{secrets.token_urlsafe(32)}"


class Store:
    def __init__(self, path: Path) -> None:
        self.db = connect(path)

    def client(self, client_id: str) -> Client | None:
        client = CLIENTS.get(client_id)
        if client is None:
            row = self.db.execute("SELECT * FROM registered WHERE client = ?", (client_id,)).fetchone()
            found = row and self_registered(client_id, row["name"], json.loads(row["redirect_uris"]))
            return found and replace(found, secret_hash=row["secret_hash"], public=not row["secret_hash"])
        if client.public:
            return client
        row = self.db.execute("SELECT hash FROM client_secrets WHERE client = ?", (client_id,)).fetchone()
        return replace(client, secret_hash=row["hash"]) if row else None

    def register(self, client: Client, secret: str | None) -> bool:
        """When the table is full, the oldest client that nobody is signed in to makes room. False if there is none."""
        if self.db.execute("SELECT count(*) FROM registered").fetchone()[0] >= MAX_REGISTERED:
            idle = "SELECT client FROM registered WHERE client NOT IN (SELECT client FROM tickets WHERE expires_at > ?)"
            if (oldest := self.db.execute(f"{idle} ORDER BY rowid LIMIT 1", (time.time(),)).fetchone()) is None:
                return False
            for table in ("registered", "consents"):
                self.db.execute(f"DELETE FROM {table} WHERE client = ?", tuple(oldest))
        row = (client.id, client.name, json.dumps(client.redirect_uris), fingerprint(secret) if secret else "")
        self.db.execute("INSERT INTO registered VALUES (?, ?, ?, ?)", row)
        return True

    def new_client_secret(self, client_id: str) -> str:
        secret = secrets.token_urlsafe(32)
        self.db.execute("REPLACE INTO client_secrets VALUES (?, ?)", (client_id, fingerprint(secret)))
        return secret

    def has_consent(self, person: str, client: str, deal_id: int | None, scope: str) -> bool:
        """Consent for every deal covers one deal, but not the other way round."""
        rows = self.db.execute(
            "SELECT scope FROM consents WHERE person = ? AND client = ? AND deal_id IN ('', ?)",
            (person, client, str(deal_id or "")),
        )
        return set(scope.split()) <= {row["scope"] for row in rows}

    def save_consent(self, person: str, client: str, deal_id: int | None, scope: str) -> None:
        rows = [(person, client, str(deal_id or ""), each) for each in scope.split()]
        self.db.executemany("REPLACE INTO consents VALUES (?, ?, ?, ?)", rows)
        self._keep_newest("consents", MAX_CONSENTS, person, client)

    def save(self, kind: str, ticket: str, grant: Grant, seconds: int) -> None:
        """Keep a `code` or a `refresh_token`."""
        now = time.time()
        self.db.execute("DELETE FROM tickets WHERE expires_at < ?", (now,))
        self.db.execute(
            "INSERT INTO tickets VALUES (:hash, :kind, 0, :expires_at, :family, :client, :person, :scope, :resource,"
            " :deal_id, :redirect_uri, :code_challenge)",
            vars(grant) | {"hash": fingerprint(ticket), "kind": kind, "expires_at": now + seconds},
        )
        if kind == "code":  # only a sign-in adds to the table: a refresh puts one token in the place of another
            self._keep_newest("tickets", MAX_TICKETS, grant.person, grant.client)

    def find(self, kind: str, ticket: str) -> Grant | None:
        row = self.db.execute(
            "SELECT family, client, person, scope, resource, deal_id, redirect_uri, code_challenge FROM tickets"
            " WHERE hash = ? AND kind = ? AND NOT used AND expires_at > ?",
            (fingerprint(ticket), kind, time.time()),
        ).fetchone()
        return Grant(*row) if row else None

    def spend(self, ticket: str) -> None:
        """A ticket that does not name its family is kept until it expires, so that its reuse can be recognised."""
        change = "DELETE FROM tickets" if _family_in(ticket) else "UPDATE tickets SET used = 1"
        self.db.execute(f"{change} WHERE hash = ?", (fingerprint(ticket),))

    def revoke_family(self, ticket: str, client: Client) -> None:
        # A credential that never rotates is never spent, so an unknown one is a slip in copying, and no theft.
        named = _family_in(ticket) if client.rotates else None
        family = "coalesce(?, (SELECT family FROM tickets WHERE hash = ?))"
        self.db.execute(
            f"DELETE FROM tickets WHERE family = {family} AND client = ?", (named, fingerprint(ticket), client.id)
        )

    def _keep_newest(self, table: str, most: int, person: str, client: str) -> None:
        theirs = f"SELECT rowid FROM {table} WHERE person = ? AND client = ? ORDER BY rowid DESC"
        self.db.execute(f"DELETE FROM {table} WHERE rowid IN ({theirs} LIMIT -1 OFFSET ?)", (person, client, most))


def _family_in(ticket: str) -> str | None:
    found = re.match(r"([0-9a-f]{32})\.", ticket)
    return found[1] if found else None
