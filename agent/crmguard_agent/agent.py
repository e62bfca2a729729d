"""The agent: calls tools by name, and keeps everything that it receives."""

import json
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any, Self

import anyio
from mcp import Client, MCPError
from mcp.client import oauth
from mcp_types import TextContent

from crmguard_agent.connection import Connection
from crmguard_agent.errors import AgentError, Unauthorized

ERROR_KEY = "dev.crmguard/error"


@dataclass(frozen=True)
class Result:
    tool: str
    text: str
    """What a model would read."""
    data: dict[str, Any] = field(default_factory=dict)
    error: dict[str, Any] | None = None

    @property
    def ok(self) -> bool:
        return self.error is None

    @property
    def code(self) -> str | None:
        return None if self.error is None else self.error.get("code", "error")

    @property
    def items(self) -> list[dict[str, Any]]:
        return list(self.data.get("items", []))


class Agent:
    """Connects to each server when it first needs it."""

    def __init__(self, **connections: Connection) -> None:
        self.connections = connections
        self.received: list[Result] = []
        self._clients: dict[str, Client] = {}
        self._tools: dict[str, list[str]] = {}
        self._open = AsyncExitStack()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self._open.aclose()

    async def client(self, server: str = "read") -> Client:
        if server not in self._clients:
            with _plain_errors():
                client = self._clients[server] = await self._open.enter_async_context(self.connections[server].open())
                self._tools[server] = [tool.name for tool in (await client.list_tools()).tools]
        return self._clients[server]

    async def tools(self, server: str = "read") -> list[str]:
        await self.client(server)
        return self._tools[server]

    async def call(self, tool: str, server: str = "read", /, **arguments: object) -> Result:
        """It calls what it is told to, listed or not. So a refusal can only have come from the server."""
        client = await self.client(server)
        with _plain_errors():
            try:
                answer = await client.call_tool(tool, arguments)
            except MCPError as error:
                result = Result(tool, error.message, error={"code": "protocol_error"})
            else:
                text = "".join(block.text for block in answer.content if isinstance(block, TextContent))
                if answer.is_error:
                    result = Result(tool, text, error=(answer.meta or {}).get(ERROR_KEY, {}))
                else:
                    result = Result(tool, text, answer.structured_content or json.loads(text))
        self.received.append(result)
        return result

    async def patiently(self, tool: str, server: str = "read", /, **arguments: object) -> Result:
        """Waits out the rate limit, as its refusal asks."""
        while True:
            result = await self.call(tool, server, **arguments)
            if result.error is None or result.code != "rate_limited":
                return result
            await anyio.sleep(result.error["retry_after"])

    async def all_pages(self, tool: str, **arguments: object) -> tuple[list[dict[str, Any]], Result]:
        """Every row that the server will give, and the result that ended the paging."""
        rows: list[dict[str, Any]] = []
        cursor: dict[str, str] = {}
        while True:
            result = await self.patiently(tool, **arguments, **cursor)
            rows += result.items
            following = (result.error or {}).get("cursor") or result.data.get("next_cursor")
            if not following:
                return rows, result
            cursor = {"cursor": following}


@contextmanager
def _plain_errors() -> Iterator[None]:
    """The SDK's errors arrive inside nested groups, and in its own words."""
    try:
        yield
    except (ExceptionGroup, oauth.OAuthError, MCPError) as raised:
        error: BaseException = raised
        while isinstance(error, ExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, AgentError):
            raise error from None
        if isinstance(error, oauth.OAuthUnavailableError | MCPError):
            raise AgentError(str(error)) from error
        if isinstance(error, oauth.OAuthError):
            raise Unauthorized(str(error)) from error
        raise
