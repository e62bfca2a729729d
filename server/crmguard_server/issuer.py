"""This server's dealings with the authorization server: its signing keys, and tokens for the CRM."""

import time
from typing import Any

import aiohttp
import anyio
import jwt

from crmguard_server.refusal import Refusal
from crmguard_server.upstream import Answer, Unreachable, ask

KEY_SECONDS = 300
"""How long a key that the issuer has withdrawn may still be trusted."""
REFETCH_SECONDS = 1
"""Tokens with made-up key ids must not become a flood of requests to the issuer."""


class Issuer:
    def __init__(self, http: aiohttp.ClientSession, url: str, client_id: str, client_secret: str | None) -> None:
        self.url = url
        self._http = http
        self._credentials = {"client_id": client_id} | ({"client_secret": client_secret} if client_secret else {})
        self._metadata: dict[str, Any] | None = None
        self._keys: dict[str | None, jwt.PyJWK] = {}
        self._fetched = -float("inf")
        self._fetch_failed = False
        self._fetching = anyio.Lock()

    async def key(self, key_id: str | None) -> jwt.PyJWK | None:
        """While the issuer is away, the keys that it last published stay in use."""
        async with self._fetching:
            if time.monotonic() - self._fetched > (KEY_SECONDS if key_id in self._keys else REFETCH_SECONDS):
                try:
                    key_set = await self._ask("GET", await self.endpoint("jwks_uri"))
                    self._keys = {key.key_id: key for key in jwt.PyJWKSet.from_dict(key_set.body)}
                    self._fetch_failed = False
                except (Refusal, jwt.PyJWTError):
                    self._fetch_failed = True
                self._fetched = time.monotonic()
        if self._fetch_failed and key_id not in self._keys:
            raise _unavailable()
        return self._keys.get(key_id)

    async def token(self, **form: str) -> tuple[str, float] | None:
        """An access token and the seconds that it lasts, or `None` if the issuer refuses."""
        answer = await self._ask("POST", await self.endpoint("token_endpoint"), data=form | self._credentials)
        match answer.status, answer.body:
            case 200, {"access_token": str(token), "expires_in": int(seconds) | float(seconds)}:
                return token, seconds
            case 200, _:
                raise _unavailable()
        return None

    async def endpoint(self, name: str) -> str:
        if self._metadata is None:
            answer = await self._ask("GET", f"{self.url.rstrip('/')}/.well-known/openid-configuration")
            if answer.body.get("issuer") != self.url or not {"jwks_uri", "token_endpoint"} <= answer.body.keys():
                raise _unavailable()
            self._metadata = answer.body
        return str(self._metadata[name])

    async def _ask(self, method: str, url: str, **request: Any) -> Answer:
        try:
            return await ask(self._http, method, url, **request)
        except Unreachable:
            raise _unavailable() from None


def _unavailable() -> Refusal:
    message = "The authorization server is not answering. Try again in a few seconds."
    return Refusal("issuer_unavailable", message, stopped_at="issuer", retry_after=5)
