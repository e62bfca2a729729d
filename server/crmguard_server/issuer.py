"""This server's requests to the authorization server."""

from typing import Any

import aiohttp

from crmguard_server.refusal import Refusal
from crmguard_server.upstream import Answer, Unreachable, ask


class IssuerUnavailable(Refusal):
    def __init__(self) -> None:
        message = "The authorization server is not answering. Try again in a few seconds."
        super().__init__("issuer_unavailable", message, stopped_at="issuer", retry_after=5)


class Issuer:
    def __init__(self, http: aiohttp.ClientSession, url: str, client_id: str, client_secret: str | None) -> None:
        self.url = url
        self._http = http
        self._credentials = {"client_id": client_id} | ({"client_secret": client_secret} if client_secret else {})
        self._metadata: dict[str, Any] | None = None

    async def token(self, **form: str) -> tuple[str, float] | None:
        """An access token and the seconds that it lasts, or `None` if the issuer refuses."""
        answer = await self._ask("POST", await self.endpoint("token_endpoint"), data=form | self._credentials)
        match answer.status, answer.body:
            case 200, {"access_token": str(token), "expires_in": int(seconds) | float(seconds)}:
                return token, seconds
            case 200, _:
                raise IssuerUnavailable
        return None

    async def endpoint(self, name: str) -> str:
        if self._metadata is None:
            answer = await self._ask("GET", f"{self.url.rstrip('/')}/.well-known/openid-configuration")
            if answer.body.get("issuer") != self.url or not {"jwks_uri", "token_endpoint"} <= answer.body.keys():
                raise IssuerUnavailable
            self._metadata = answer.body
        return str(self._metadata[name])

    async def key_set(self) -> dict[str, Any]:
        return (await self._ask("GET", await self.endpoint("jwks_uri"))).body

    async def _ask(self, method: str, url: str, **request: Any) -> Answer:
        try:
            answer = await ask(self._http, method, url, **request)
        except Unreachable:
            raise IssuerUnavailable from None
        if answer.status == 429 or not answer.body:
            raise IssuerUnavailable
        return answer
