"""Lesson 8: a gateway in front of the servers. It enforces one company rule: no agent lists a deal's contacts."""

from collections.abc import Mapping
from typing import Any

from crmguard_server.refusal import Refusal

BLOCKED_TOOLS = {"deal_contacts_list"}


def admit(headers: Mapping[str, str], message: dict[str, Any]) -> None:
    """Runs for every request. Header names are in lower case; `message` is the JSON-RPC body."""
    if headers.get("mcp-protocol-version") != "2026-07-28":
        raise Refusal("unsupported_version", "This gateway speaks only 2026-07-28.")
    if headers.get("mcp-name") in BLOCKED_TOOLS:
        raise Refusal("blocked", "This tool is blocked here.")
