"""Which `Host` and `Origin` a request may name, and the CORS headers that let a host in a browser read its answer."""

from mcp.server.transport_security import TransportSecurityMiddleware, TransportSecuritySettings
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request as HttpRequest
from starlette.types import ASGIApp, Receive, Scope, Send

from crmguard_server.config.settings import Settings

LOOPBACK = [f"{host}{port}" for host in ("127.0.0.1", "localhost", "[::1]") for port in ("", ":*")]


def address_check(settings: Settings) -> TransportSecurityMiddleware:
    return TransportSecurityMiddleware(
        TransportSecuritySettings(
            allowed_hosts=[*LOOPBACK, *settings.allowed_hosts, *(f"{host}:*" for host in settings.allowed_hosts)],
            allowed_origins=[*(f"http://{host}" for host in LOOPBACK), *settings.allowed_origins],
        )
    )


def with_cors(edge: ASGIApp, settings: Settings) -> ASGIApp:
    """Any other origin goes to the edge without the headers, and is refused and logged there."""
    addressing = address_check(settings)
    for_allowed_origins = CORSMiddleware(
        edge,
        allow_origin_regex=".+",  # the origin has been checked by then, against the same list as at the edge
        allow_methods=["GET", "POST", "DELETE"],
        allow_headers=["*"],
        expose_headers=["WWW-Authenticate", "Retry-After"],
    )

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        from_a_page = b"origin" in dict(scope["headers"])
        if from_a_page and await addressing.validate_request(HttpRequest(scope)) is None:
            await for_allowed_origins(scope, receive, send)
        else:
            await edge(scope, receive, send)

    return app
