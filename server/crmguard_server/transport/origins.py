"""Which `Host` and `Origin` a request may name, and the CORS headers that let a host in a browser read its answer."""

from mcp.server.transport_security import TransportSecurityMiddleware, TransportSecuritySettings
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request as HttpRequest
from starlette.types import ASGIApp, Receive, Scope, Send

from crmguard_server.config.settings import Settings

LOOPBACK = [f"{host}{port}" for host in ("127.0.0.1", "localhost", "[::1]") for port in ("", ":*")]


class AddressCheck:
    def __init__(self, settings: Settings) -> None:
        hosts = [*LOOPBACK, *settings.allowed_hosts, *(f"{host}:*" for host in settings.allowed_hosts)]
        origins = [*(f"http://{host}" for host in LOOPBACK), *settings.allowed_origins]
        self._sdk = TransportSecurityMiddleware(TransportSecuritySettings(allowed_hosts=hosts, allowed_origins=origins))
        self._last_allowed: list[tuple[bytes, bytes]] | None = None

    async def wrong_header(self, scope: Scope) -> str | None:
        """Nearly every request names what the one before it did, and then the lists need no second look."""
        named = [(name, value) for name, value in scope["headers"] if name in (b"host", b"origin")]
        if named != self._last_allowed and (refusal := await self._sdk.validate_request(HttpRequest(scope))):
            return "Host" if refusal.status_code == 421 else "Origin"
        self._last_allowed = named
        return None


def with_cors(edge: ASGIApp, settings: Settings) -> ASGIApp:
    """Any other origin goes to the edge without the headers, and is refused and logged there."""
    addressing = AddressCheck(settings)
    for_allowed_origins = CORSMiddleware(
        edge,
        allow_origin_regex=".+",  # the origin has been checked by then, against the same list as at the edge
        allow_methods=["GET", "POST", "DELETE"],
        allow_headers=["*"],
        expose_headers=["WWW-Authenticate", "Retry-After"],
    )

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        from_a_page = b"origin" in dict(scope["headers"])
        if from_a_page and await addressing.wrong_header(scope) is None:
            await for_allowed_origins(scope, receive, send)
        else:
            await edge(scope, receive, send)

    return app
