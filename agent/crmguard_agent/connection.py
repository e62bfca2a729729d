"""One MCP server, reached through the SDK's client with OAuth. It notes each turn that the protocol takes."""

import os
import shutil
import uuid
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urljoin, urlsplit

import httpx2
from mcp import Client, MCPError, StdioServerParameters, stdio_client
from mcp.client import MCPMessage, SendNext, oauth
from mcp.client.streamable_http import streamable_http_client
from mcp_types import Implementation

from crmguard_agent.errors import AgentError, Unauthorized
from crmguard_agent.sign_in import REDIRECT_URI, TIMEOUT_SECONDS, Login, confined_to, walk_pages

RUN_ID_KEY = "dev.crmguard/run_id"


@dataclass
class Connection:
    url: str
    login: Login | None = None
    run_id: str = field(default_factory=lambda: str(uuid.uuid4()))
    scopes: Sequence[str] | None = None
    """`None` starts with what the server advertises, and steps up when it is challenged."""
    deal_id: int | None = None
    """Asks for a token that reaches this deal alone."""
    token: str | None = field(default=None, repr=False)
    """Presents this token, and never signs in."""
    proxy: str | None = None

    sign_ins: int = 0
    responses: list[tuple[str, int]] = field(default_factory=list)
    """The MCP method and HTTP status of each exchange, retries included."""
    auth: oauth.UserAuth = field(init=False)
    _method: str = ""

    @asynccontextmanager
    async def open(self) -> AsyncIterator[Client]:
        auth: httpx2.Auth | None = oauth.BearerAuth(self.token) if self.token else None
        if self.login and not auth:
            auth = await self._signed_in(self.login)
        async with httpx2.AsyncClient(auth=auth, proxy=self.proxy, **confined_to([self.url])) as http:
            http.event_hooks["response"].append(self._note)
            transport = streamable_http_client(self.url, http_client=http, keep_open_on_network_error=True)
            async with _client(transport, middleware=[self._send]) as client:
                yield client

    async def _signed_in(self, login: Login) -> oauth.UserAuth:
        settings = oauth.ServerSettings(
            client=oauth.RegisteredClient(
                issuer=login.issuer,
                client_id=login.client_id,
                client_secret=login.client_secret,
                token_endpoint_auth_method="client_secret_post",
            ),
            scopes=self.scopes,
            # Safe here because the client is registered with one issuer, whose `iss` the SDK checks.
            redirect_uri=REDIRECT_URI,
            allow_fixed_redirect_uri=True,
            authorization_params={"deal_id": str(self.deal_id)} if self.deal_id else {},
        )
        app = oauth.OAuthApp(
            "crmguard scripted agent",
            store=oauth.InMemoryOAuthStore(),
            authorization_handler=self._authorize,
            server_settings={self.url: settings},
            http_client_factory=lambda: httpx2.AsyncClient(**confined_to([self.url, login.issuer])),
        )
        self.auth = app.auth(self.url, user_id=login.person)
        # Signing in before the first request keeps that request in this run: a 401 without a token belongs to nobody.
        metadata = urljoin(self.url, f"/.well-known/oauth-protected-resource{urlsplit(self.url).path}")
        await self._authorize(self.auth, oauth.Challenge(server_url=self.url, params={"resource_metadata": metadata}))
        return self.auth

    async def _authorize(self, auth: oauth.UserAuth, challenge: oauth.Challenge | None) -> None:
        """The person is there at the start, and to grant a further scope. An ended sign-in is theirs to renew."""
        assert self.login is not None
        if self.sign_ins and not (challenge and challenge.insufficient_scope):
            raise oauth.OAuthError(
                f"The sign-in was revoked or has run out, so the flow stops: {self.login.person} must sign in again."
            )
        self.sign_ins += 1
        request = await auth.start_authorization(challenge)
        await auth.finish_authorization(await walk_pages(self.login, request.url))

    async def _send(self, message: MCPMessage[Any], call_next: SendNext) -> dict[str, Any]:
        self._method, seen = message.method, len(self.responses)
        try:
            return await call_next(message.with_meta({RUN_ID_KEY: self.run_id}))
        except MCPError as error:
            # The SDK would take any of these, at `server/discover`, for a sign of an older server.
            status = self.responses[-1][1] if len(self.responses) > seen else None
            if status is None:
                raise AgentError(f"Nothing answers at {self.url}. Is the stack up?") from error
            if status in (401, 403):
                raise Unauthorized(f"{self.url} wants a token that is valid for it (HTTP {status}).") from error
            if status >= 500 or status in (421, 429):
                raise AgentError(f"{self.url} cannot serve this request (HTTP {status}). Try again later.") from error
            raise

    async def _note(self, response: httpx2.Response) -> None:
        self.responses.append((self._method, response.status_code))


@dataclass
class ChildProcess:
    """A server that is reached over standard input and output."""

    command: Sequence[str]
    variables: dict[str, str] = field(default_factory=dict)
    error_log: Path = Path(os.devnull)
    """Takes what it prints to standard error."""

    @asynccontextmanager
    async def open(self) -> AsyncIterator[Client]:
        program, *arguments = self.command
        if not shutil.which(program):
            raise AgentError(f"{program!r} is neither a program nor a URL that starts with http:// or https://.")
        parameters = StdioServerParameters(command=program, args=arguments, env=dict(os.environ) | self.variables)
        with self.error_log.open("w") as errors:
            async with _client(stdio_client(parameters, errors)) as client:
                yield client


def _client(transport: Any, **options: Any) -> Client:
    """It takes a result as it comes, like a model, whether or not it fits the tool's schema."""
    me = Implementation(name="crmguard-scripted-agent", version="1")
    return Client(
        transport, read_timeout_seconds=TIMEOUT_SECONDS, client_info=me, validate_tool_results=False, **options
    )
