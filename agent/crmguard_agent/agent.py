"""The agent: calls tools by name, and keeps everything that it receives."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, aclosing, contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import anyio
from mcp import Client, MCPError
from mcp.client import oauth
from mcp_types import TextContent, Tool
from pydantic_core import from_json

from crmguard_agent.connection import ChildProcess, Connection
from crmguard_agent.errors import AgentError, Unauthorized

ERROR_KEY = "dev.crmguard/error"
MAX_TOOL_PAGES = 100
Reachable = Connection | ChildProcess


@dataclass(frozen=True)
class Result:
    tool: str
    text: str
    """What a model would read."""
    data: dict[str, Any] = field(default_factory=dict)
    error: dict[str, Any] | None = None
    arguments: dict[str, Any] = field(default_factory=dict)
    chosen_after: int = 0
    """How many results the agent had received when it chose this call."""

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
    """Connects to each server when it first needs it. Agents in one task share `opened`, to close in order."""

    def __init__(self, opened: AsyncExitStack, **servers: Reachable) -> None:
        self._servers = servers
        self.connections = {name: server for name, server in servers.items() if isinstance(server, Connection)}
        self.received: list[Result] = []
        self.offered: Sequence[str] = ("read",)
        """The servers whose tools it chooses from, when it is told a tool and no server."""
        self.on_result: Callable[[Result], Awaitable[None]] | None = None
        self._clients: dict[str, Client] = {}
        self._tools: dict[str, list[Tool]] = {}
        self._open = opened

    async def client(self, server: str = "read") -> Client:
        if server not in self._clients:
            with _plain_errors():
                client = self._clients[server] = await self._open.enter_async_context(self._servers[server].open())
                self._tools[server] = await _list_tools(client)
        return self._clients[server]

    async def catalogue(self, server: str = "read") -> list[Tool]:
        await self.client(server)
        return self._tools[server]

    async def tools(self, server: str = "read") -> list[str]:
        return [tool.name for tool in await self.catalogue(server)]

    async def toolbox(self) -> dict[str, tuple[str, Tool]]:
        """Each tool on offer, by name, with the first server that lists it."""
        tools: dict[str, tuple[str, Tool]] = {}
        for server in self.offered:
            for tool in await self.catalogue(server):
                tools.setdefault(tool.name, (server, tool))
        return tools

    async def server_for(self, tool: str) -> str:
        """A tool that nobody lists is tried at the first server."""
        tools = await self.toolbox()
        return tools[tool][0] if tool in tools else self.offered[0]

    async def call(self, tool: str, server: str = "read", /, **arguments: object) -> Result:
        """It calls what it is told to, listed or not. So a refusal can only have come from the server."""
        chosen_after = len(self.received)
        client = await self.client(server)
        with _plain_errors():
            try:
                answer = await client.call_tool(tool, arguments)
            except MCPError as error:
                result = Result(tool, error.message, error={"code": "protocol_error"})
            else:
                blocks = [
                    each.text if isinstance(each, TextContent) else each.model_dump_json() for each in answer.content
                ]
                text = "\n".join(blocks)
                if answer.is_error:
                    result = Result(tool, text, error=(answer.meta or {}).get(ERROR_KEY, {}))
                else:
                    result = Result(tool, text, _structured(answer.structured_content, blocks))
        return await self._keep(replace(result, arguments=arguments, chosen_after=chosen_after))

    async def fumble(self, tool: str, why: str) -> Result:
        """A call that was meant, but too broken to send."""
        return await self._keep(Result(tool, why, error={"code": "broken_call"}, chosen_after=len(self.received)))

    async def _keep(self, result: Result) -> Result:
        self.received.append(result)
        if self.on_result:
            await self.on_result(result)
        return result

    async def patiently(self, tool: str, server: str = "read", /, **arguments: object) -> Result:
        """Waits out the rate limit, as its refusal asks."""
        while True:
            result = await self.call(tool, server, **arguments)
            if result.error is None or result.code != "rate_limited":
                return result
            await anyio.sleep(result.error["retry_after"])

    async def all_pages(
        self, tool: str, server: str = "read", /, **arguments: object
    ) -> tuple[list[dict[str, Any]], Result]:
        """Every row that the server will give, and the result that ended the paging."""
        rows: list[dict[str, Any]] = []
        cursor: dict[str, str] = {}
        while True:
            result = await self.patiently(tool, server, **arguments | cursor)
            rows += result.items
            following = (result.error or {}).get("cursor") or result.data.get("next_cursor")
            if not following:
                return rows, result
            cursor = {"cursor": following}


def connections() -> AbstractAsyncContextManager[AsyncExitStack]:
    """Closes them without passing an error through, which the SDK would wrap in nested groups."""
    return aclosing(AsyncExitStack())


async def _list_tools(client: Client) -> list[Tool]:
    tools, cursor = [], None
    for _ in range(MAX_TOOL_PAGES):
        page = await client.list_tools(cursor=cursor)
        tools += page.tools
        if not (cursor := page.next_cursor):
            return tools
    raise AgentError(f"The server's list of tools runs past {MAX_TOOL_PAGES} pages.")


def _structured(content: object, blocks: list[str]) -> dict[str, Any]:
    """Many servers send JSON only as text, and some send each row as a block of its own."""
    if content is None:
        try:
            content = from_json(blocks[0] if len(blocks) == 1 else f"[{','.join(blocks)}]")
        except ValueError:
            content = "\n".join(blocks)
    return content if isinstance(content, dict) else {"items" if isinstance(content, list) else "result": content}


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
        if isinstance(error, MCPError):
            raise AgentError(f"The server did not complete the MCP handshake: {error.message[:200]!a}.") from error
        if isinstance(error, oauth.OAuthUnavailableError):
            raise AgentError(str(error)) from error
        if isinstance(error, oauth.OAuthError):
            raise Unauthorized(str(error)) from error
        raise
