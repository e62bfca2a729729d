"""What the authorization server remembers: secrets' hashes, consents, and each sign-in with its codes and tokens."""

import json
import re
import secrets
import time
from dataclasses import dataclass, field, replace
from pathlib import Path

from authlib.oauth2.rfc6749 import AuthorizationCodeMixin, TokenMixin
from sqlite_utils import Database, Migrations

from crmguard_mockcrm.database import connect
from crmguard_mockcrm.issuer.clients import CLIENTS, Client, fingerprint, host_for_one_deal, self_registered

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


@dataclass
class Access:
    """All that one person has allowed one client, for one deal or for every deal."""

    client: Client
    deal_id: int | None
    scopes: set[str] = field(default_factory=set)
    resources: set[str] = field(default_factory=set)
    sign_ins: set[str] = field(default_factory=set)
    """The families that are alive."""
    remembered: bool = False

    @property
    def key(self) -> str:
        return f"{self.client.id}/{self.deal_id or ''}"


class Store:
    def __init__(self, path: Path) -> None:
        self.db = connect(path)

    def client(self, client_id: str) -> Client | None:
        client = CLIENTS.get(client_id) or host_for_one_deal(client_id)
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
        return bool(scope) and set(scope.split()) <= {row["scope"] for row in rows}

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
        """Ends one sign-in. The person's consent to the client goes too, so that the next sign-in asks again."""
        # A credential that never rotates is never spent, so an unknown one is a slip in copying, and no theft.
        named = _family_in(ticket) if client.rotates else None
        values = {"named": named, "hash": fingerprint(ticket), "client": client.id}
        family = "family = coalesce(:named, (SELECT family FROM tickets WHERE hash = :hash)) AND client = :client"
        self.db.execute(
            f"DELETE FROM consents WHERE client = :client AND person IN (SELECT person FROM tickets WHERE {family})",
            values,
        )
        self.db.execute(f"DELETE FROM tickets WHERE {family}", values)

    def access_given_by(self, person: str) -> list[Access]:
        rows = self.db.execute(
            "SELECT client, deal_id, scope, resource, family FROM tickets"
            " WHERE person = :person AND NOT used AND expires_at > :now"
            " UNION ALL SELECT client, CAST(nullif(deal_id, '') AS INTEGER), scope, NULL, NULL FROM consents"
            " WHERE person = :person ORDER BY client, deal_id",
            {"person": person, "now": time.time()},
        )
        given: dict[tuple[str, int | None], Access] = {}
        for client_id, deal_id, scope, resource, family in rows.fetchall():
            if (client := self.client(client_id)) is None:
                continue
            if family is None and client.public and client.id != "desk":
                continue  # an earlier version remembered this consent, which no longer counts
            access = given.setdefault((client_id, deal_id), Access(client, deal_id))
            access.scopes.update(scope.split())
            if family is None:
                access.remembered = True
            else:
                access.resources.add(resource)
                access.sign_ins.add(family)
        return list(given.values())

    def withdraw(self, person: str, client: str, deal_id: int | None) -> None:
        theirs = "person = :person AND client = :client"
        values = {"person": person, "client": client, "deal_id": deal_id, "as_text": str(deal_id or "")}
        # Consent for every deal goes too, or it would let the client straight back in to this one.
        self.db.execute(f"DELETE FROM consents WHERE {theirs} AND deal_id IN ('', :as_text)", values)
        self.db.execute(f"DELETE FROM tickets WHERE {theirs} AND deal_id IS :deal_id", values)

    def _keep_newest(self, table: str, most: int, person: str, client: str) -> None:
        """A host's clients for single deals count as one with it, since there is no end to their ids."""
        theirs = (
            f"SELECT rowid FROM {table} WHERE person = :person"
            " AND (client = :client OR client GLOB :client || '-deal-*') ORDER BY rowid DESC"
        )
        self.db.execute(
            f"DELETE FROM {table} WHERE rowid IN ({theirs} LIMIT -1 OFFSET :most)",
            {"person": person, "client": client.partition("-deal-")[0], "most": most},
        )


def _family_in(ticket: str) -> str | None:
    found = re.match(r"([0-9a-f]{32})\.", ticket)
    return found[1] if found else None
