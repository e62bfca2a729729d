"""An MCP client from the official SDK. It finds the provider through the server, and signs in as one person."""

import json
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from urllib.parse import urljoin

import click
import httpx2
from authlib.integrations.httpx_client import AsyncOAuth2Client
from mcp import Client
from mcp.client import oauth
from mcp.client.streamable_http import streamable_http_client

from examples.tryton.stack import REDIRECT_URI, SCOPES, Stack

TIMEOUT_SECONDS = 60


def new_http_client(auth: httpx2.Auth | None = None) -> httpx2.AsyncClient:
    return httpx2.AsyncClient(auth=auth, timeout=TIMEOUT_SECONDS, trust_env=False)


@asynccontextmanager
async def signed_in(stack: Stack, server: str, client_id: str, person: str) -> AsyncIterator[Client]:
    """`server` is `read` or `write`."""

    async def authorize(auth: oauth.UserAuth, challenge: oauth.Challenge | None) -> None:
        request = await auth.start_authorization(challenge)
        await auth.finish_authorization(await fill_in_login_form(request.url, person, stack.password(person)))

    url = stack.urls[server]
    settings = oauth.ServerSettings(
        client=oauth.RegisteredClient(issuer=stack.urls["issuer"], client_id=client_id),
        redirect_uri=REDIRECT_URI,
        allow_fixed_redirect_uri=True,  # safe here: the client is registered with one issuer, whose `iss` is checked
    )
    app = oauth.OAuthApp(
        "crmguard's Tryton example",
        store=oauth.InMemoryOAuthStore(),
        authorization_handler=authorize,
        server_settings={url: settings},
        http_client_factory=new_http_client,
    )
    async with (
        new_http_client(app.auth(url, user_id=person)) as http,
        Client(streamable_http_client(url, http_client=http)) as client,
    ):
        yield client


async def access_token(stack: Stack, service: str, client_id: str, person: str) -> str:
    """The same sign-in without MCP, for a program that sends its own requests."""
    verifier, resource = secrets.token_urlsafe(48), stack.urls[service]
    is_desk = service == "desk"
    async with AsyncOAuth2Client(
        client_id,
        json.loads(stack.desk_secrets.read_bytes())["client_secret"] if is_desk else None,
        scope=SCOPES[service],
        redirect_uri=f"{resource}/callback" if is_desk else REDIRECT_URI,
        code_challenge_method="S256",
        timeout=TIMEOUT_SECONDS,
        trust_env=False,
    ) as client:
        issuer = stack.urls["issuer"]
        url, state = client.create_authorization_url(f"{issuer}/auth", code_verifier=verifier, resource=resource)
        callback = await fill_in_login_form(url, person, stack.password(person))
        if "error=" in callback:
            raise click.ClickException(f"The provider refused: {callback}")
        tokens = await client.fetch_token(
            f"{issuer}/token", authorization_response=callback, state=state, code_verifier=verifier
        )
    return str(tokens["access_token"])


async def fill_in_login_form(url: str, person: str, password: str) -> str:
    """Plays the person at the browser. Returns the address outside the provider that the browser is sent back to."""
    provider = urljoin(url, "/")
    async with new_http_client() as browser:
        while url.startswith(provider):
            page = await browser.get(url)
            if page.status_code == 200:
                page = await browser.post(url, data={"email": person, "password": password})
            if not page.is_redirect:
                raise click.ClickException(f"The provider did not sign {person} in (HTTP {page.status_code}).")
            url = urljoin(url, page.headers["location"])
    return url
