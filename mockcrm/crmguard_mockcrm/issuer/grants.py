"""The ways to get a token, and the way to give one up. Authlib runs the protocol; these classes supply the storage."""

import secrets
from typing import Any, ClassVar

import jwt
from authlib.oauth2 import rfc6749 as oauth
from authlib.oauth2.rfc7009 import RevocationEndpoint
from authlib.oauth2.rfc7636 import CodeChallenge
from authlib.oauth2.rfc9207 import IssuerParameter

from crmguard_mockcrm.issuer.authority import Authority, positive_number
from crmguard_mockcrm.issuer.clients import CLIENTS, TOKEN_EXCHANGE, Client
from crmguard_mockcrm.issuer.registration import Registration
from crmguard_mockcrm.issuer.store import CODE_SECONDS, Grant

ACCESS_TOKEN_TYPE = "urn:ietf:params:oauth:token-type:access_token"
SECRET_METHODS = ["client_secret_basic", "client_secret_post"]
Request = oauth.OAuth2Request[Client, str]


class S256Only(CodeChallenge):
    SUPPORTED_CODE_CHALLENGE_METHOD: ClassVar[list[str]] = ["S256"]  # type: ignore[misc]

    def is_code_challenge_required(self, request: Request) -> bool:
        return True


class CodeGrant(oauth.AuthorizationCodeGrant[Client, str, Grant]):
    TOKEN_ENDPOINT_AUTH_METHODS: ClassVar[list[str]] = [*SECRET_METHODS, "none"]  # type: ignore[misc]
    server: Authority
    resource: str
    deal_id: int | None

    def validate_authorization_request_payload(self, redirect_uri: str) -> None:
        self.resource = self.server.resource_for(self.request)
        self.request.scope = self.server.scope_for(self.request, self.resource)
        bound_to = self.request.client.deal_id
        self.deal_id = positive_number("deal_id", self.request.payload.data.get("deal_id")) or bound_to
        if bound_to and self.deal_id != bound_to:
            raise oauth.InvalidRequestError(f"This client is bound to deal {bound_to}.")

    @property
    def can_be_remembered(self) -> bool:
        """Any program can use a public client's id (RFC 8252, 8.6). Only the desk can be known by its address."""
        if self.client.id == "desk":
            return self.redirect_uri == self.server.desk_callback
        return not self.client.public

    def save_authorization_code(self, code: str, request: Request) -> None:
        grant = Grant(
            secrets.token_hex(16),
            request.client.id,
            request.user,
            request.scope or "",
            self.resource,
            self.deal_id,
            request.payload.redirect_uri,
            request.payload.data["code_challenge"],
        )
        self.server.store.save("code", code, grant, CODE_SECONDS)

    def query_authorization_code(self, code: str, client: Client) -> Grant | None:
        grant = self.server.store.find("code", code)
        return grant if grant and grant.check_client(client) else None

    def delete_authorization_code(self, authorization_code: Grant) -> None:
        self.server.store.spend(self.request.form["code"])

    def revoke_authorization_code_tokens(self, code: str, client: Client) -> None:
        self.server.store.revoke_family(code, client)

    def authenticate_user(self, authorization_code: Grant) -> str:
        return self.server.enabled_person(authorization_code, self.client)


class RefreshGrant(oauth.RefreshTokenGrant[Client, str, Grant]):
    """Each refresh token works once. A use after the grace means that one of two holders is a thief, so both lose."""

    TOKEN_ENDPOINT_AUTH_METHODS = CodeGrant.TOKEN_ENDPOINT_AUTH_METHODS
    INCLUDE_NEW_REFRESH_TOKEN = True
    server: Authority
    successor: str | None = None
    """The refresh token to answer with, if the sign-in got a new one a moment ago."""

    def authenticate_refresh_token(self, refresh_token: str) -> Grant | None:
        # A successor that has been spent in its turn is not found, so only the latest spent token has a grace.
        self.successor = self.server.grace.successor_of(refresh_token)
        if self.client.is_host and self.server.grace.is_settling(refresh_token):
            self.successor = refresh_token
        return self.server.store.find("refresh_token", self.successor or refresh_token)

    def _validate_token_scope(self, token: Grant) -> None:
        """A host may repeat the whole `scope` of its sign-in, with the parts that it did not get."""
        asked = self.client.get_allowed_scope(self.request.payload.scope)
        if not set(asked.split()) <= set(token.scope.split()):
            raise oauth.InvalidScopeError("A refresh cannot add a scope. Sign in again to ask for it.")
        self.request.scope = asked or token.scope

    def authenticate_user(self, refresh_token: Grant) -> str:
        return self.server.enabled_person(refresh_token, self.client)

    def issue_token(self, user: str, refresh_token: Grant) -> dict[str, Any]:
        return self.generate_token(user=user, scope=self.request.scope, include_refresh_token=self.successor is None)

    def save_token(self, token: dict[str, Any]) -> None:
        if self.successor:
            token["refresh_token"] = self.successor
        elif self.client.rotates:
            super().save_token(token)
            self.server.grace.begin(self.request.form["refresh_token"], token["refresh_token"])

    def revoke_old_credential(self, refresh_token: Grant) -> None:
        if self.client.rotates and not self.successor:
            self.server.store.spend(self.request.form["refresh_token"])

    def revoke_refresh_token_tokens(self, refresh_token: str, client: Client) -> None:
        self.server.store.revoke_family(refresh_token, client)


class OwnCredentialsGrant(oauth.ClientCredentialsGrant[Client, str]):
    """A token that names no person, and so reaches no record."""

    TOKEN_ENDPOINT_AUTH_METHODS = SECRET_METHODS
    server: Authority

    def create_token_response(self) -> oauth.JsonResponse:
        if objection := self.server.directory.objection(None, self.client.account):
            raise oauth.UnauthorizedClientError(objection)
        resource = self.server.resource_for(self.request)
        token = self.server.access_token(self.request, resource, self.server.scope_for(self.request, resource))
        return oauth.JsonResponse(token, headers=self.TOKEN_RESPONSE_HEADER)


class ExchangeGrant(oauth.BaseGrant[Client, str], oauth.TokenEndpointMixin[Client, str]):
    """RFC 8693: a server trades a token that was addressed to it for one to the CRM, which can only be narrower.

    Whether the person and the flow are enabled is left to the CRM, whose refusal tells the agent why it must stop.
    """

    GRANT_TYPE = TOKEN_EXCHANGE
    TOKEN_ENDPOINT_AUTH_METHODS = SECRET_METHODS
    server: Authority
    subject: dict[str, Any]

    def validate_token_request(self) -> None:
        client = self.request.client = self.authenticate_token_endpoint_client()
        if client.serves is None:
            raise oauth.UnauthorizedClientError("Only an MCP server may exchange a token.")
        if self.request.form.get("subject_token_type") != ACCESS_TOKEN_TYPE:
            raise oauth.InvalidRequestError(f"'subject_token_type' must be {ACCESS_TOKEN_TYPE}")
        policy = self.server.policy
        services = ["read", "write"] if policy.trusting_exchange else [client.serves]
        audiences = [policy.resources[name] for name in services]
        try:
            self.subject = self.server.signer.verify(self.request.form.get("subject_token", ""), audiences)
        except jwt.InvalidTokenError:
            raise oauth.InvalidRequestError("The subject token is not a live token addressed to this server.") from None
        if "sub" not in self.subject:
            raise oauth.InvalidRequestError("The subject token names no person.")

    def create_token_response(self) -> oauth.JsonResponse:
        scopes = self.client.scopes & CLIENTS[self.subject["account"]].scopes
        if not self.server.policy.trusting_exchange:
            scopes &= set(self.subject["scope"].split())
        if asked := self.request.payload.scope:
            scopes &= set(asked.split())
        kept = {name: self.subject.get(name) for name in ("sub", "account", "deal_id", "exp")}
        resource = self.server.resource_for(self.request)
        token = self.server.access_token(
            self.request, resource, " ".join(sorted(scopes)), act={"sub": self.client.id}, **kept
        )
        return oauth.JsonResponse(token | {"issued_token_type": ACCESS_TOKEN_TYPE}, headers=self.TOKEN_RESPONSE_HEADER)


class Revocation(RevocationEndpoint[Client, str, Grant]):
    """RFC 7009, for refresh tokens. An access token is short-lived instead."""

    SUPPORTED_TOKEN_TYPES = ("refresh_token",)
    server: Authority

    def query_token(self, token_string: str, token_type_hint: str) -> Grant | None:
        return self.server.store.find("refresh_token", self.server.grace.successor_of(token_string) or token_string)

    def revoke_token(self, token: Grant, request: Request) -> None:
        self.server.store.revoke_family(request.form["token"], request.client)


class NamedIssuer(IssuerParameter):
    """RFC 9207: each authorization response says who sent it."""

    def __init__(self, url: str) -> None:
        self._url = url

    def get_issuer(self) -> str:
        return self._url


def register(authority: Authority) -> None:
    authority.register_grant(CodeGrant, [S256Only()])
    for grant in (RefreshGrant, OwnCredentialsGrant, ExchangeGrant):
        authority.register_grant(grant)
    authority.register_endpoint(Revocation(authority))  # type: ignore[arg-type]  # `server` is narrowed
    authority.register_endpoint(Registration(authority))  # type: ignore[arg-type]
    authority.register_extension(NamedIssuer(authority.policy.url))
