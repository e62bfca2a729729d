"""Where an answer to a sign-in may be sent: to a program on the person's own computer, and never to a web site."""

import re

LOOPBACK = tuple(
    f"http://{host}{path}" for host in ("127.0.0.1", "localhost") for path in ("/callback", "/oauth/callback", "/")
)
CURSOR = "cursor://anysphere.cursor-mcp/oauth/callback"
"""Older versions of Cursor use this address. Newer ones listen on loopback, like the other hosts."""

NOT_AN_APPLICATION = re.compile(
    r"https?|wss?|s?ftps?|file|filesystem|smb|data|blob|about|javascript|vbscript|view-source|mailto|intent|web\+.*"
    r"|.*(chrome|firefox|safari|microsoft-edge|opera|brave).*"
)
"""Schemes that a browser runs itself, or that open an address on another computer."""


def loopback_without_port(uri: str) -> str | None:
    found = re.fullmatch(r"(http://(?:127\.0\.0\.1|localhost|\[::1\]))(?::[0-9]{1,5})?([/?][^#\\\s]*)?", uri)
    return found[1] + (found[2] or "/") if found else None


def application_scheme(uri: str) -> str | None:
    """The scheme of an address such as `cursor://…`, which the system hands to an application (RFC 8252, 7.1)."""
    found = re.fullmatch(r"([a-z][a-z0-9+.-]+):/[\w./~%?=&:-]+", uri, re.ASCII)
    return found[1] if found and not NOT_AN_APPLICATION.fullmatch(found[1]) else None


def stays_on_this_computer(uri: str) -> bool:
    return bool(loopback_without_port(uri) or application_scheme(uri))
