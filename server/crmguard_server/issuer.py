"""This server's requests to the authorization server. Each failure leaves its cause in the operator's log."""

import math
import re
import time
from base64 import b64encode
from typing import Any, NamedTuple
from urllib.parse import quote_plus, urlsplit

import aiohttp
import jwt

from crmguard_server.refusal import Refusal
from crmguard_server.upstream import Answer, Unreachable, ask, report

UNSTATED_SECONDS = 60
"""How long a token is used if neither the reply nor the token says how long it lasts."""
ADVICE = {
    "invalid_client": "Check client_id and client_secret in the home's secrets folder",
    "unauthorized_client": "Allow the client this grant at the provider",
    "unsupported_grant_type": "Enable this grant at the provider, or give the connector credentials of its own",
    "invalid_target": "Check the settings crm_resource and audience_parameter, and the services' URLs",
    "invalid_scope": "Allow the client these scopes at the provider, and check the setting scopes",
}


class IssuerUnavailable(Refusal):
    def __init__(self) -> None:
        message = "The authorization server is not answering. Try again in a few seconds."
        super().__init__("issuer_unavailable", message, stopped_at="issuer", retry_after=5)


class Grant(NamedTuple):
    token: str
    seconds: float
    reply: dict[str, Any]
    claims: dict[str, Any]
    """Empty unless the token is a JWT. They came straight from the issuer, so the signature is not checked."""


class Issuer:
    def __init__(self, http: aiohttp.ClientSession, url: str, client_id: str, client_secret: str | None) -> None:
        self.url, self.client_id, self.client_secret = url, client_id, client_secret
        self._http = http
        self._metadata: dict[str, Any] | None = None

    async def token(self, **form: str) -> tuple[str, float] | None:
        """An access token and the seconds that it lasts, or `None` if the issuer refuses."""
        grant = await self.grant(form)
        return (grant.token, grant.seconds) if grant else None

    async def grant(self, form: dict[str, str]) -> Grant | None:
        """Like `token`, with all that the issuer said."""
        url, asked = await self.endpoint("token_endpoint"), form.get("grant_type", "").rpartition(":")[2]
        answer = await self._ask("POST", url, **await self._as_client(form))
        match answer.status, answer.body:
            case 200, {"access_token": str(token)} if token:
                claims = unverified_claims(token)
                return Grant(token, _seconds(answer.body, claims), answer.body, claims)
            case status, body if status >= 400 and body:
                self.report_refusal(asked, body.get("error"))
                return None
        raise _unavailable(url, f"its token endpoint answered with HTTP {answer.status}, and with no token")

    def report_refusal(self, asked: str, error: object) -> None:
        """Only the error's code is logged, because its description may quote a token."""
        code = error if isinstance(error, str) and re.fullmatch(r"[a-z_]{1,40}", error) else "an unknown error"
        advice = f". {ADVICE[code]}" if code in ADVICE else ""
        report(self.url, f"it refused the {asked} grant with {code}{advice}")

    async def key_set(self) -> list[Any]:
        url = await self.endpoint("jwks_uri")
        answer = await self._ask("GET", url)
        match answer.status, answer.body:
            case 200, {"keys": list(keys)}:
                if not keys:
                    report(url, "it publishes no keys, so every token is refused")
                return keys
        raise _unavailable(url, f"its jwks_uri answered with HTTP {answer.status}, and with no key set")

    async def endpoint(self, name: str) -> str:
        url = (await self.metadata()).get(name)
        if not isinstance(url, str):
            self._metadata = None  # so that a mended provider needs no restart of this server
            raise _unavailable(self.url, f"its metadata has no {name}")
        return url

    async def metadata(self) -> dict[str, Any]:
        if self._metadata is None:
            self._metadata = await self._discover()
        return self._metadata

    async def authentication(self) -> str:
        """How a client shows its secret: in the form, unless the provider takes it only in a header."""
        offered = (await self.metadata()).get("token_endpoint_auth_methods_supported") or []
        only_basic = "client_secret_basic" in offered and "client_secret_post" not in offered
        return "client_secret_basic" if only_basic else "client_secret_post"

    async def _as_client(self, form: dict[str, str]) -> dict[str, Any]:
        if not self.client_secret:
            return {"data": form | {"client_id": self.client_id}}
        if await self.authentication() == "client_secret_post":
            return {"data": form | {"client_id": self.client_id, "client_secret": self.client_secret}}
        pair = f"{quote_plus(self.client_id)}:{quote_plus(self.client_secret)}"
        return {"data": form, "headers": {"Authorization": f"Basic {b64encode(pair.encode()).decode()}"}}

    async def _discover(self) -> dict[str, Any]:
        """OpenID Connect puts its well-known name after the issuer's path, and RFC 8414 puts its own before."""
        parts = urlsplit(self.url.rstrip("/"))
        for path in (
            f"{parts.path}/.well-known/openid-configuration",
            f"/.well-known/oauth-authorization-server{parts.path}",
        ):
            answer = await self._ask("GET", f"{parts.scheme}://{parts.netloc}{path}")
            if answer.status == 200 and "issuer" in answer.body:
                if answer.body["issuer"] == self.url:
                    return answer.body
                named = f"{answer.body['issuer']!a:.200}"
                raise _unavailable(self.url, f"it calls itself {named}, and the setting issuer_url is {self.url!a}")
        raise _unavailable(self.url, f"it has no metadata (HTTP {answer.status}). Check the setting issuer_url")

    async def _ask(self, method: str, url: str, **request: Any) -> Answer:
        try:
            answer = await ask(self._http, method, url, **request)
        except Unreachable:  # `ask` has reported why
            raise IssuerUnavailable from None
        if answer.status == 429:
            raise _unavailable(url, "it answered with HTTP 429")
        return answer


def unverified_claims(token: str) -> dict[str, Any]:
    """Never a ground for admitting anybody. Empty if the token is no JWT."""
    try:
        return jwt.decode(token, options={"verify_signature": False})
    except (jwt.PyJWTError, ValueError):
        return {}


def _seconds(reply: dict[str, Any], claims: dict[str, Any]) -> float:
    """`expires_in` is optional, and some providers send it as text."""
    for stated, since in ((reply.get("expires_in"), 0), (claims.get("exp"), time.time())):
        try:
            seconds = float(str(stated)) - since
        except ValueError:
            continue
        if math.isfinite(seconds):
            return seconds
    return UNSTATED_SECONDS


def _unavailable(url: str, cause: str) -> IssuerUnavailable:
    report(url, cause)
    return IssuerUnavailable()
