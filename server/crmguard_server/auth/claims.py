"""Reads a caller from the claims of a verified token, in whichever way the provider spells them."""

import math
from collections.abc import Mapping
from typing import Any

from crmguard_server.auth import scopes
from crmguard_server.config.identity import SERVICES
from crmguard_server.config.settings import Settings
from crmguard_server.refusal import Refusal
from crmguard_server.tokens import Caller

Claims = Mapping[str, Any]
CLIENT_CLAIMS = ("client_id", "azp", "cid", "appid")
MAX_NAME_LENGTH = 255


def caller_of(token: str, header: Claims, claims: Claims, settings: Settings) -> Caller:
    if reason := _why_unusable(header, claims, settings):
        raise Refusal("invalid_token", reason)
    client, granted = client_in(claims), scopes.granted_in(claims, settings)
    stated = client if settings.account_claim == "client_id" else name_in(claims, settings.account_claim)
    if stated == client == settings.desk_client_id:
        stated = ""  # the desk's client is no flow
    return Caller(
        account=settings.flows.get(stated, "") if settings.flows else stated,
        person=name_in(claims, settings.person_claim),
        scopes=scopes.ours(granted, settings),
        audiences=_as_urls(audiences_in(claims), settings),
        expires_at=float(claims["exp"]),
        token=token,
        key_id=header.get("kid"),
        client=client,
        stated_account=stated,
        granted=granted,
    )


def name_in(claims: Claims, claim: str) -> str:
    """Empty unless the claim is one short line of text, or a whole number."""
    value = claims.get(claim)
    name = str(value) if type(value) in (str, int) else ""
    return name if name.isprintable() and len(name) <= MAX_NAME_LENGTH else ""


def client_in(claims: Claims) -> str:
    return next((name for claim in CLIENT_CLAIMS if (name := name_in(claims, claim))), "")


def audiences_in(claims: Claims) -> set[str]:
    stated = claims.get("aud") or []
    return set(map(str, stated)) if isinstance(stated, list) else {str(stated)}


def _as_urls(audiences: set[str], settings: Settings) -> frozenset[str]:
    """A service's audience becomes its URL. If the two differ, the URL itself is no audience of that service."""
    urls = {settings.url_of(service): "(another audience)" for service in SERVICES}
    urls |= {settings.audience_of(service): settings.url_of(service) for service in SERVICES}
    return frozenset(urls.get(each, each) for each in audiences - set(settings.ignored_audiences))


def _why_unusable(header: Claims, claims: Claims, settings: Settings) -> str | None:
    """The issuer signs more than people's bearer tokens with the same key."""
    kinds = {str(kind).lower().removeprefix("application/") for kind in (header.get("typ"), claims.get("typ"))}
    if "events" in claims or kinds & {"logout+jwt", "secevent+jwt", "logout"}:
        return "This is a logout or event token. Send an access token."
    if _is_id_token(kinds, claims, settings):
        return "This is an ID token. Send the access token that came with it."
    if "cnf" in claims:
        return "The token is bound to a key (cnf), and this server checks no proof of it. Ask for a bearer token."
    if _is_a_clients_own(claims):
        return "The token is a client's own, and names no person. Sign in as the person."
    if type(claims.get("exp")) not in (int, float) or not math.isfinite(claims["exp"]):
        return "The token has no expiry (exp). Ask for one that expires."
    return None


def _is_id_token(kinds: set[str], claims: Claims, settings: Settings) -> bool:
    if kinds & {"id", "id_token+jwt"} or claims.get("token_use") == "id":
        return True
    if "at+jwt" in kinds or "scope" in claims or "scp" in claims:
        return False
    # Most providers do not label one. It has no scopes, and answers a sign-in or is addressed to a client.
    clients = {client_in(claims), settings.desk_client_id, *settings.flows}
    return bool(claims.keys() & {"nonce", "at_hash", "c_hash"} or audiences_in(claims) & clients)


def _is_a_clients_own(claims: Claims) -> bool:
    client, subject = client_in(claims), claims.get("sub")
    return (
        subject in (client, f"{client}@clients")  # RFC 9068 and Okta; Auth0
        or claims.get("idtyp") == "app"  # Entra, if the application asks for this claim
        or ("tid" in claims and "scp" not in claims and subject == claims.get("oid"))  # Entra otherwise
        or claims.get("preferred_username") == f"service-account-{client.lower()}"  # Keycloak
    )
