"""Authlib's framework-neutral server, adapted to Starlette, and the rules that every issued token follows."""

import time
from dataclasses import dataclass, replace
from typing import Any

from authlib.oauth2 import OAuth2Error
from authlib.oauth2.rfc6749 import (
    AuthorizationServer,
    InvalidGrantError,
    InvalidRequestError,
    InvalidScopeError,
    JsonRequest,
    OAuth2Payload,
    OAuth2Request,
)
from starlette.datastructures import ImmutableMultiDict
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from crmguard_mockcrm.issuer.clients import READ_SCOPES, Client
from crmguard_mockcrm.issuer.directory import Directory
from crmguard_mockcrm.issuer.grace import Grace
from crmguard_mockcrm.issuer.store import CREDENTIAL_SECONDS, REFRESH_TOKEN_SECONDS, Grant, Store
from crmguard_mockcrm.issuer.tokens import Signer
from crmguard_mockcrm.visibility import SCOPES

A_CENTURY = 100 * 365 * 86400
ADDED_BY_HOSTS = frozenset({"offline_access", "openid", "profile", "email"})
"""Scopes that hosts ask for out of habit. They mean nothing here."""
HEAD_START_SECONDS = 10
"""A host is told that its token ends this much sooner. Python's `mcp` 1.x signs in anew if it ever meets a 401."""


@dataclass(frozen=True)
class Policy:
    url: str
    resources: dict[str, str]
    """The URL of each service by name: `crm`, `read`, `write`, `desk`."""
    token_ttl: int | None
    """Seconds. `None` is the mistake of tokens that last for ever."""
    trusting_exchange: bool = False
    """The mistake of one all-purpose credential: a server may trade any token for all of its account's scopes."""
    weakened: bool = False
    """Some control is left out of the stack, so the consent page cannot promise what a server will do."""
    allowed_origins: tuple[str, ...] = ()
    """Besides loopback, the origins whose scripts may call the endpoints for programs."""


class InvalidTargetError(OAuth2Error):
    error = "invalid_target"


class Payload(OAuth2Payload):
    def __init__(self, values: ImmutableMultiDict[str, Any]) -> None:
        self._values = values

    @property
    def data(self) -> dict[str, Any]:
        return dict(self._values)

    @property
    def datalist(self) -> dict[str, list[Any]]:
        return {name: self._values.getlist(name) for name in self._values}


class OAuthRequest(OAuth2Request[Client, str]):
    def __init__(self, request: Request, values: ImmutableMultiDict[str, Any], issuer: str) -> None:
        super().__init__(request.method, issuer + request.url.path, headers=request.headers)
        self.payload = Payload(values)

    @property
    def form(self) -> dict[str, str]:
        return dict(self.payload.data)


class Authority(AuthorizationServer[Client, str, Response]):
    # No redirect address is a web site's, so an error can go straight back to the client without a sign-in.
    defer_anonymous_errors = False

    def __init__(self, policy: Policy, store: Store, signer: Signer, directory: Directory) -> None:
        super().__init__()
        self.policy, self.store, self.signer, self.directory = policy, store, signer, directory
        self.grace = Grace()
        self.register_authorization_parameters({"resource": str, "deal_id": str})
        self.register_token_generator("default", self._continue_sign_in)

    def resource_for(self, request: OAuth2Request[Client, str]) -> str:
        """The one service that the token will be good for (RFC 8707), by name."""
        allowed = {self.policy.resources[name]: name for name in request.client.resources}
        asked = request.payload.datalist.get("resource") or list(allowed)
        if len(asked) != 1 or asked[0].rstrip("/") not in allowed:
            raise InvalidTargetError(f"The resource must be exactly one of: {', '.join(allowed)}")
        return allowed[asked[0].rstrip("/")]

    def scope_for(self, request: OAuth2Request[Client, str], resource: str) -> str:
        """The permitted part of what was asked for or, if nothing was, all that the client can use at this service."""
        client: Client = request.client
        asked = set((request.payload.scope or "").split()) - ADDED_BY_HOSTS
        if not asked:
            usable = client.own_scopes or (client.scopes & READ_SCOPES if resource == "read" else client.scopes)
            return " ".join(sorted(usable))
        if permitted := client.get_allowed_scope(request.payload.scope):
            return permitted
        if client.is_host and resource == "write" and asked <= SCOPES:
            return ""  # a host of a flow that only reads has followed the challenge; it signs in, and gets no tool
        raise InvalidScopeError(f"The client {client.id} can ask only for {' '.join(sorted(client.scopes))}.")

    def enabled_person(self, grant: Grant, client: Client) -> str:
        """A refusal leaves the code or refresh token unspent, so it works again once both are enabled."""
        if objection := self.directory.objection(grant.person, client.account):
            raise InvalidGrantError(objection)
        return grant.person

    def access_token(
        self, request: OAuth2Request[Client, str], resource: str, scope: str, **claims: Any
    ) -> dict[str, Any]:
        """The token response. `claims` add to the client's own, and an `exp` among them is an upper bound."""
        now = int(time.time())
        expires = min(now + self._lifetime(request), claims.pop("exp", now + A_CENTURY))
        audience = self.policy.resources[resource]
        own = {"aud": audience, "client_id": request.client.id, "account": request.client.account, "scope": scope}
        token = self.signer.sign(own | claims | {"iat": now, "exp": expires})
        return {"access_token": token, "token_type": "Bearer", "expires_in": expires - now, "scope": scope}

    def _lifetime(self, request: OAuth2Request[Client, str]) -> int:
        """A client may ask for a shorter life than the policy's, with `lifetime`, but never for a longer one."""
        if self.policy.token_ttl is None:
            return A_CENTURY
        asked = request.payload.data.get("lifetime")
        return min(positive_number("lifetime", asked) or A_CENTURY, self.policy.token_ttl)

    def _continue_sign_in(
        self, request: OAuth2Request[Client, str], scope: str, include_refresh_token: bool, **_: Any
    ) -> dict[str, Any]:
        grant: Grant = request.authorization_code or request.refresh_token
        if "resource" in request.payload.data and self.resource_for(request) != grant.resource:
            raise InvalidTargetError(f"This sign-in was for {self.policy.resources[grant.resource]}")
        token = self.access_token(request, grant.resource, scope or "", sub=grant.person, deal_id=grant.deal_id)
        if request.client.is_host:
            token["expires_in"] -= min(HEAD_START_SECONDS, token["expires_in"] // 2)
        if include_refresh_token and (request.authorization_code or request.client.rotates):
            token["refresh_token"] = grant.new_refresh_token()
        return token

    def save_token(self, token: dict[str, Any], request: OAuth2Request[Client, str]) -> None:
        if "refresh_token" in token:
            grant = request.authorization_code or request.refresh_token
            seconds = REFRESH_TOKEN_SECONDS if request.client.rotates else CREDENTIAL_SECONDS
            self.store.save("refresh_token", token["refresh_token"], grant, seconds)

    @property
    def desk_callback(self) -> str:
        """The desk may be behind a proxy."""
        return f"{self.policy.resources['desk'].rstrip('/')}/callback"

    def query_client(self, client_id: str) -> Client | None:
        client = self.store.client(client_id)
        if client and client.id == "desk":
            return replace(client, redirect_uris=(*client.redirect_uris, self.desk_callback))
        return client

    def create_oauth2_request(self, request: OAuthRequest) -> OAuthRequest:
        return request

    def create_json_request(self, request: JsonRequest) -> JsonRequest:
        return request

    def handle_response(
        self, status: int | None, body: dict[str, Any] | str | None, headers: list[tuple[str, str]]
    ) -> Response:
        return (JSONResponse if isinstance(body, dict) else Response)(body, status or 200, dict(headers))

    def send_signal(self, name: str, *args: Any, **kwargs: Any) -> None:
        """Nothing listens."""


def positive_number(name: str, text: str | None) -> int | None:
    if not text:
        return None
    if not (text.isascii() and text.isdigit() and len(text) <= 18 and int(text) > 0):
        raise InvalidRequestError(f"'{name}' must be a positive whole number.")
    return int(text)
