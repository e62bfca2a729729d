"""A tool call as the bytes of an HTTP request, for clients that must cost less than the server they measure."""

import json

VERSION = "2026-07-28"
OLDER_VERSION = "2025-11-25"

Request = tuple[dict[str, str], bytes]
"""The headers and the body."""


def message(method: str, request_id: int | str = 1, /, **params: object) -> bytes:
    return json.dumps({"jsonrpc": "2.0", "id": request_id, "method": method, "params": params}).encode()


INITIALIZE = message(
    "initialize", protocolVersion=OLDER_VERSION, capabilities={}, clientInfo={"name": "bench", "version": "1"}
)
INITIALIZED = b'{"jsonrpc": "2.0", "method": "notifications/initialized"}'


def tool_call(token: str, tool: str, arguments: dict[str, object], **meta: object) -> Request:
    meta |= {"io.modelcontextprotocol/protocolVersion": VERSION, "io.modelcontextprotocol/clientCapabilities": {}}
    headers = headers_for(token, VERSION) | {"Mcp-Method": "tools/call", "Mcp-Name": tool}
    return headers, message("tools/call", name=tool, arguments=arguments, _meta=meta)


def older_tool_call(token: str, tool: str, arguments: dict[str, object], request_id: int | str = 1) -> Request:
    """As a client of the older era sends it after its handshake."""
    return headers_for(token, OLDER_VERSION), message("tools/call", request_id, name=tool, arguments=arguments)


def headers_for(token: str, version: str) -> dict[str, str]:
    return {
        "Authorization": f"Bearer {token}",
        "Content-Type": "application/json",
        "Accept": "application/json, text/event-stream",
        "MCP-Protocol-Version": version,
    }
