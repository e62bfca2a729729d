"""Turns a request's bearer token into a viewer, and hands endpoints the database."""

import hashlib
import hmac
import sqlite3
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Annotated, Any, TypeVar

import anyio.to_thread
import jwt
from cachetools import LRUCache
from fastapi import Depends, Header, Request
from fastapi.requests import HTTPConnection
from fastapi.security import HTTPBearer

from crmguard_mockcrm.database import connect, limit_growth
from crmguard_mockcrm.errors import CrmError
from crmguard_mockcrm.key_set import Keys, KeySet, verify
from crmguard_mockcrm.visibility import Viewer, find_viewer
from crmguard_mockcrm.writing import Writer

T = TypeVar("T")
KEY_SECONDS = 1
"""How long a verified token may outlive the withdrawal of its key."""
MAX_GROWTH_BYTES = 4 * 1024**3
"""One quota for records, history and idempotency keys. None expires: a forgotten key would let a write happen twice."""


class Crm:
    def __init__(self, database: Path, url: str, issuer: str, key_set: KeySet, admin_key: str | None) -> None:
        self.database = database
        self.db = connect(database)
        limit_growth(self.db, MAX_GROWTH_BYTES)
        self._url, self._issuer, self._key_set, self._admin_key = url, issuer, key_set, admin_key
        self._keys: Keys = {}
        self._keys_due = 0.0
        self._verified: LRUCache[str, dict[str, Any]] = LRUCache(10_000)

    def claims(self, request: HTTPConnection) -> dict[str, Any]:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            raise CrmError(401, "invalid_token", "Send a token for the CRM as `Authorization: Bearer …`.")
        if self._admin_key and hmac.compare_digest(token.encode(), self._admin_key.encode()):
            return {"sub": "admin", "scope": "crm.deals.write crm.contacts.write"}
        if self._keys_due <= time.monotonic():
            self._read_keys()
        try:
            claims = self._verified[token]
        except KeyError:
            return self._verify(token)
        return claims if claims["exp"] > time.time() else self._verify(token)

    def _verify(self, token: str) -> dict[str, Any]:
        self._read_keys()  # this may be the first token of a new key
        try:
            claims = self._verified[token] = verify(token, self._keys, self._issuer, [self._url])
        except jwt.InvalidTokenError as error:
            # Escaped, because the error may quote the token's header, which need not be valid Unicode.
            detail = f"This is not a valid token for {self._url}: {str(error)!a}."
            raise CrmError(401, "invalid_token", detail) from None
        return claims

    def _read_keys(self) -> None:
        keys = self._key_set.current()
        if self._keys.keys() - keys.keys():
            self._verified.clear()
        self._keys, self._keys_due = keys, time.monotonic() + KEY_SECONDS

    async def off_the_loop(self, query: Callable[[sqlite3.Connection], T]) -> T:
        """For a query that no index narrows, which must not hold up the quick ones."""

        def run() -> T:
            with closing(connect(self.database)) as db:
                return query(db)

        return await anyio.to_thread.run_sync(run)


def crm_of(request: HTTPConnection) -> Crm:
    crm: Crm = request.app.state.crm
    return crm


class _PersonsToken(HTTPBearer):
    """Subclassed, so that the OpenAPI page shows the scheme without the cost of a second dependency."""

    async def __call__(self, request: HTTPConnection) -> Any:
        crm = crm_of(request)
        claims = crm.claims(request)
        if "sub" not in claims:
            raise CrmError(403, "no_person", "A token that names no person reaches no record.")
        scopes = frozenset(claims["scope"].split())
        return find_viewer(crm.db, claims["sub"], claims.get("account"), scopes, claims.get("deal_id"))


Viewing = Annotated[Viewer, Depends(_PersonsToken(scheme_name="token"))]


async def _writer(
    request: Request, viewer: Viewing, idempotency_key: Annotated[str | None, Header(max_length=200)] = None
) -> Writer:
    digest = hashlib.sha256(f"{request.method} {request.url.path} ".encode() + await request.body()).hexdigest()
    return Writer(crm_of(request).db, viewer, idempotency_key or None, digest)


Writing = Annotated[Writer, Depends(_writer)]
