"""Plays the person at the browser: types the password into the real sign-in page, and consents."""

import html
import re
import ssl
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cache
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import httpx2

from crmguard_agent.errors import AgentError, Unauthorized

# The redirect is read from the issuer's answer, so nothing has to listen here.
REDIRECT_URI = "http://127.0.0.1/callback"
TIMEOUT_SECONDS = 30


@dataclass(frozen=True)
class Login:
    issuer: str
    client_id: str
    client_secret: str | None = field(repr=False)
    person: str
    password: str = field(repr=False)


def confined_to(urls: Collection[str]) -> dict[str, Any]:
    """Options for an HTTP client that goes to these URLs' origins only, whatever metadata or a redirect says."""
    origins = {urlsplit(url)[:2] for url in urls}

    async def check(request: httpx2.Request) -> None:
        if urlsplit(str(request.url))[:2] not in origins:
            raise AgentError(f"Refusing to contact {request.url.netloc.decode()!r}, which the agent was not given.")

    return {"event_hooks": {"request": [check]}, "timeout": TIMEOUT_SECONDS, "trust_env": False, "verify": _tls()}


@cache
def _tls() -> ssl.SSLContext:
    """Loading the system's certificates for each new client would be a third of the agent's time."""
    return httpx2.create_ssl_context()


async def walk_pages(login: Login, authorization_url: str) -> str:
    """Returns the address that the browser is sent back to."""
    async with httpx2.AsyncClient(**confined_to([login.issuer])) as browser:
        page = await browser.get(authorization_url)
        for form in ({"username": login.person, "password": login.password}, {"decision": "allow"}):
            if page.status_code == 200 and (csrf := re.search(r'name="csrf" value="([^"]+)"', page.text)):
                page = await browser.post(authorization_url, data=form | {"csrf": csrf[1]})
    if not page.is_redirect:
        alert = re.search(r'role="alert">([^<]+)', page.text)
        raise Unauthorized(
            f"Cannot sign in as {login.person}: {html.unescape(alert[1]) if alert else page.status_code}"
        )
    return page.headers["location"]


async def fetch_tokens(login: Login, resource: str, scope: str = "", **extra: str | int | None) -> dict[str, Any]:
    """The whole code flow, for a token to use outside an MCP client. `extra` may hold `deal_id` and `lifetime`."""
    from authlib.common.security import generate_token
    from authlib.integrations.base_client import OAuthError
    from authlib.integrations.httpx_client import AsyncOAuth2Client

    verifier = generate_token(64)
    parameters: dict[str, Any] = {name: value for name, value in extra.items() if value}
    client = AsyncOAuth2Client(
        login.client_id,
        login.client_secret,
        scope=scope or None,
        redirect_uri=REDIRECT_URI,
        code_challenge_method="S256",
        **confined_to([login.issuer]),
    )
    try:
        async with client:
            url, state = client.create_authorization_url(
                f"{login.issuer}/authorize", code_verifier=verifier, resource=resource, **parameters
            )
            callback = await walk_pages(login, url)
            answer = dict(parse_qsl(urlsplit(callback).query))
            if answer.get("iss") != login.issuer:
                raise AgentError(f"The sign-in was answered by {answer.get('iss')!r}, not by {login.issuer}.")
            if "error" in answer:
                raise Unauthorized(f"The issuer refused: {answer.get('error_description', answer['error'])}")
            tokens = await client.fetch_token(
                f"{login.issuer}/token",
                authorization_response=callback,
                state=state,
                code_verifier=verifier,
                **parameters,
            )
    except OAuthError as error:
        raise Unauthorized(f"The issuer refused: {error}") from None
    except httpx2.TransportError:
        raise AgentError(f"Nothing answers at {login.issuer}. Start the stack with `crmguard up`.") from None
    return dict(tokens)
