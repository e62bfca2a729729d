"""How each MCP host wants its servers written down."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class HostFormat:
    place: str
    """Where the text goes."""
    key: str = "mcpServers"
    names_transport: bool = True
    client_id_at: tuple[str, str] | None = ("oauth", "clientId")
    """`None` if its file takes no URL."""

    def over_stdio(self, command: list[str], variables: dict[str, str]) -> dict[str, Any]:
        return self._transport("stdio") | {"command": command[0], "args": command[1:], "env": variables}

    def over_http(self, url: str, client_id: str) -> dict[str, Any]:
        assert self.client_id_at is not None
        section, name = self.client_id_at
        return self._transport("http") | {"url": url, section: {name: client_id}}

    def _transport(self, name: str) -> dict[str, Any]:
        return {"type": name} if self.names_transport else {}


HOSTS = {
    "claude-desktop": HostFormat(
        "claude_desktop_config.json (Settings, Developer, Edit Config)", names_transport=False, client_id_at=None
    ),
    "claude-code": HostFormat(".mcp.json in your project"),
    "cursor": HostFormat(
        ".cursor/mcp.json in your project, or ~/.cursor/mcp.json",
        names_transport=False,
        client_id_at=("auth", "CLIENT_ID"),
    ),
    "vscode": HostFormat(".vscode/mcp.json in your project", key="servers"),
    "inspector": HostFormat("a file for `mcp-inspector --config FILE --server crmguard-read`"),
}
