"""A tool call as the bytes of an HTTP request, for clients that must cost less than the server they measure."""

import json

VERSION = "2026-07-28"
OLDER_VERSION = "2025-11-25"

Request = tuple[dict[str, str], bytes]
"""The headers and the body."""


def tool_call(token: str, tool: str, arguments: dict[str, object], **meta: object) -> Request:
    meta |= {"io.modelcontextprotocol/protocolVersion": VERSION, "io.modelcontextprotocol/clientCapabilities": {}}
    headers = _headers(token, VERSION) | {"Mcp-Method": "tools/call", "Mcp-Name": tool}
    return headers, message("tools/call", name=tool, arguments=arguments, _meta=meta)


def older_tool_call(token: str, tool: str, arguments: dict[str, object]) -> Request:
    """As a client of the older era sends it after its handshake."""
    return _headers(token, OLDER_VERSION), message("tools/call", name=tool, arguments=arguments)


def message(method: str, **params: object) -> bytes:
    return json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode()


def _headers(token: str, version: str) -> dict[str, str]:
    return {
        "Authorization": f"Bearer {token}",
        "Content-Type": "application/json",
        "Accept": "application/json, text/event-stream",
        "MCP-Protocol-Version": version,
    }
