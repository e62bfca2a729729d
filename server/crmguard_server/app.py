"""Builds a running server from a blueprint and a home."""

import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from typing import Any
from urllib.parse import urlsplit

from mcp.server.auth.routes import create_protected_resource_routes
from mcp.server.auth.settings import AuthSettings
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.routing import Router
from starlette.types import ASGIApp, Receive, Scope, Send

from crmguard_server import metrics
from crmguard_server.call import Blueprint, Call, Services
from crmguard_server.chores import repeating
from crmguard_server.edge import CALL, Edge
from crmguard_server.foundation import open_foundation
from crmguard_server.home import Home
from crmguard_server.probes import with_probes
from crmguard_server.protocol import Context, create_server
from crmguard_server.settings import Settings
from crmguard_server.throttle import Throttle


@asynccontextmanager
async def open_services(blueprint: Blueprint, settings: Settings, home: Home) -> AsyncIterator[Services]:
    async with open_foundation(blueprint.secrets, settings, home) as base, AsyncExitStack() as background:
        services = Services(
            **vars(base),
            blueprint=blueprint,
            credential=blueprint.credential(base.issuer, settings.crm_audience),
            throttle=Throttle(settings.rate_limit, burst=2 * settings.rate_limit),
            tools={tool.name: tool for tool in blueprint.tools},
        )
        for chore in blueprint.chores:
            await background.enter_async_context(repeating(partial(chore, services), seconds=1))
        yield services


@asynccontextmanager
async def open_app(blueprint: Blueprint, settings: Settings, home: Home) -> AsyncIterator[ASGIApp]:
    async with open_services(blueprint, settings, home) as services:
        # Without sessions or streams, any worker can answer any request, in either protocol era.
        sdk = StreamableHTTPSessionManager(create_server(services, _call_of), stateless=True, json_response=True)
        edge, public = Edge(services, sdk.handle_request), _public_pages(services)
        path = urlsplit(services.url).path.rstrip("/")
        in_flight = metrics.IN_FLIGHT.labels(blueprint.name)

        async def app(scope: Scope, receive: Receive, send: Send) -> None:
            if scope["path"].rstrip("/") != path:
                await public(scope, receive, send)
                return
            in_flight.inc()
            try:
                await edge(scope, receive, send)
            finally:
                in_flight.dec()
            _count(scope.pop(CALL))  # the call refers to the scope, and a cycle would outlive the request

        async with sdk.run(), with_probes(services, app) as probed:
            yield probed


def _count(call: Call) -> None:
    server, seconds, refusal = call.services.blueprint.name, max(0, time.time() - call.started), call.refusal
    if hasattr(call, "tool"):
        tool = call.tool.name
    else:  # the name is the caller's own text, unless this server has such a tool
        tool = call.tool_name if isinstance(call.tool_name, str) and call.tool_name in call.services.tools else ""
    if refusal:
        metrics.count(server, tool, refusal.outcome, refusal.code, seconds)
    else:
        metrics.count(server, tool, "ok", "", seconds, len(call.reply.records) if hasattr(call, "reply") else 0)


def _call_of(context: Context) -> Call:
    assert context.request is not None
    call: Call = context.request.scope[CALL]
    return call


def _public_pages(services: Services) -> Router:
    # Parsed by the SDK's own model, which does not add a slash to the issuer: clients compare it letter by letter.
    names: dict[str, Any] = {"issuer_url": services.settings.issuer_url, "resource_server_url": services.url}
    urls = AuthSettings(**names, validate_token_resource=True)
    assert urls.resource_server_url is not None
    metadata = create_protected_resource_routes(
        urls.resource_server_url, [urls.issuer_url], [services.blueprint.starting_scope]
    )
    return Router(metadata)
