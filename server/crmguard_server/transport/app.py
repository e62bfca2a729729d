"""Builds the ASGI application of one server."""

import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any
from urllib.parse import urlsplit

from mcp.server.auth.routes import create_protected_resource_routes
from mcp.server.auth.settings import AuthSettings
from starlette.routing import Router
from starlette.types import ASGIApp, Receive, Scope, Send

from crmguard_server.auth.scopes import theirs
from crmguard_server.call import Blueprint, Request, Services
from crmguard_server.config.home import Home
from crmguard_server.config.settings import Settings
from crmguard_server.runtime import metrics
from crmguard_server.runtime.probes import with_probes
from crmguard_server.runtime.services import open_services
from crmguard_server.transport.edge import Edge, starting_scopes
from crmguard_server.transport.exchange import open_sdk
from crmguard_server.transport.origins import with_cors


@asynccontextmanager
async def open_app(
    blueprint: Blueprint, settings: Settings, home: Home, *, with_metrics: bool = False
) -> AsyncIterator[ASGIApp]:
    async with open_services(blueprint, settings, home) as services, open_sdk(services) as sdk:
        edge, public = Edge(services, sdk), _public_pages(services)
        mcp = with_cors(_counted(edge, blueprint.name) if with_metrics else edge, settings)
        path = urlsplit(services.url).path.rstrip("/")

        async def app(scope: Scope, receive: Receive, send: Send) -> None:
            if scope["path"].rstrip("/") == path:
                await mcp(scope, receive, send)
            else:
                await public(scope, receive, send)

        async with with_probes(services, app) as probed:
            yield probed


def _counted(edge: Edge, server: str) -> ASGIApp:
    in_flight = metrics.IN_FLIGHT.labels(server)

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        with in_flight.track_inprogress():
            request = await edge.answer(scope, receive, send)
        _count(request)

    return app


def _count(request: Request) -> None:
    entry, refusal, seconds = request.entry, request.refusal, max(0, time.time() - request.started)
    assert entry is not None
    # The name is the caller's own text, unless this server has such a tool.
    tool = entry.tool if entry.tool and (entry.tool_version or entry.tool in request.services.tools) else ""
    if refusal:
        metrics.count(entry.server, tool, refusal.outcome, refusal.code, seconds)
    else:
        metrics.count(entry.server, tool, "ok", "", seconds, entry.row_count)


def _public_pages(services: Services) -> Router:
    # Parsed by the SDK's own model, which does not add a slash to the issuer: clients compare it letter by letter.
    names: dict[str, Any] = {"issuer_url": services.settings.issuer_url, "resource_server_url": services.url}
    urls = AuthSettings(**names, validate_token_resource=True)
    assert urls.resource_server_url is not None
    scopes = theirs(starting_scopes(services.blueprint), services.settings)
    return Router(create_protected_resource_routes(urls.resource_server_url, [urls.issuer_url], scopes or None))
