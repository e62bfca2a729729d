"""One MCP server, reached through the SDK's client with OAuth. It notes each turn that the protocol takes."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urljoin, urlsplit

import httpx2
from mcp import Client, MCPError
from mcp.client import MCPMessage, SendNext, oauth
from mcp.client.streamable_http import streamable_http_client
from mcp_types import Implementation

from crmguard_agent.errors import AgentError, Unauthorized
from crmguard_agent.sign_in import REDIRECT_URI, TIMEOUT_SECONDS, Login, confined_to, walk_pages

RUN_ID_KEY = "dev.crmguard/run_id"


@dataclass
class Connection:
    url: str
    login: Login
    run_id: str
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
        auth: httpx2.Auth = oauth.BearerAuth(self.token) if self.token else await self._signed_in()
        async with httpx2.AsyncClient(auth=auth, proxy=self.proxy, **confined_to([self.url])) as http:
            http.event_hooks["response"].append(self._note)
            transport = streamable_http_client(self.url, http_client=http, keep_open_on_network_error=True)
            client = Client(
                transport,
                middleware=[self._send],
                read_timeout_seconds=TIMEOUT_SECONDS,
                client_info=Implementation(name="crmguard-scripted-agent", version="1"),
            )
            async with client:
                yield client

    async def _signed_in(self) -> oauth.UserAuth:
        login = self.login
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
                raise Unauthorized(f"{self.url} refused the token (HTTP {status}).") from error
            if status >= 500 or status in (421, 429):
                raise AgentError(f"{self.url} cannot serve this request (HTTP {status}). Try again later.") from error
            raise

    async def _note(self, response: httpx2.Response) -> None:
        self.responses.append((self._method, response.status_code))
