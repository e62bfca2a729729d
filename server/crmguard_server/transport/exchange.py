"""Hands one HTTP request to the SDK, and holds its whole response back.

The SDK's HTTP transport builds streams and a task group for each request of the older era, and a connection for each
of the newer. A well-formed tool call needs none of those, so it goes straight to the SDK's request runner. Everything
else goes through the transport, which therefore words every complaint about a request's form.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import mcp_types as types
from mcp.server import Server
from mcp.server.connection import Connection
from mcp.server.runner import ServerRunner, modern_error_data
from mcp.server.streamable_http import check_accept_headers
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.shared.inbound import InboundModernRoute, classify_inbound_request
from mcp.shared.message import ServerMessageMetadata
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS, MODERN_PROTOCOL_VERSIONS
from pydantic_core import from_json, to_json
from starlette.requests import Request as HttpRequest
from starlette.types import Message

from crmguard_server.call import Request, Services
from crmguard_server.transport.no_channel import NoChannel
from crmguard_server.transport.protocol import Context, create_server

REQUEST = "crmguard.request"
"""Where the edge puts the authenticated request, in the ASGI scope."""
_MEMBERS = set(types.JSONRPCRequest.model_fields)
"""With any other, such as `error`, the transport may take a message for something else than a request."""


class Sdk:
    def __init__(self, server: Server[Any], transport: StreamableHTTPSessionManager) -> None:
        self._transport = transport
        # They keep nothing of a client, so all requests of one version can share one.
        self._runners = {
            version: ServerRunner(server, Connection.from_envelope(version, None, None), None)
            for version in (*HANDSHAKE_PROTOCOL_VERSIONS, *MODERN_PROTOCOL_VERSIONS)
        }

    async def answer(self, http: HttpRequest, body: bytes) -> list[Message]:
        return await self._by_the_runner(http, body) or await self._by_the_transport(http, body)

    async def _by_the_runner(self, http: HttpRequest, body: bytes) -> list[Message] | None:
        """`None` if it is no well-formed tool call. No guard has seen it then."""
        found = _tool_call(http, body)
        if found is None:
            return None
        version, call = found
        reply: dict[str, object] = {"jsonrpc": "2.0", "id": call.id}
        channel = NoChannel(call.id, ServerMessageMetadata(request_context=http))
        try:
            reply["result"] = await self._runners[version].on_request(channel, call.method, call.params)
        except Exception as error:  # noqa: BLE001  # the SDK turns it into a JSON-RPC error, and logs a surprise
            if http.scope[REQUEST].method is None:
                return None
            reply["error"] = modern_error_data(error).model_dump(exclude_none=True)
        content = to_json(reply)
        headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(content))]
        return [
            {"type": "http.response.start", "status": 200, "headers": headers},
            {"type": "http.response.body", "body": content},
        ]

    async def _by_the_transport(self, http: HttpRequest, body: bytes) -> list[Message]:
        pending: list[Message] = [{"type": "http.request", "body": body}]
        response: list[Message] = []

        async def replay() -> Message:
            # The SDK is never told of a disconnect, so that a call that has begun is finished and logged.
            return pending.pop() if pending else await asyncio.Future()

        async def hold(message: Message) -> None:
            response.append(message)

        await self._transport.handle_request(http.scope, replay, hold)
        return response


@asynccontextmanager
async def open_sdk(services: Services) -> AsyncIterator[Sdk]:
    server = create_server(services, _request_of)
    # Without sessions or streams, any worker can answer any request, in either protocol era.
    transport = StreamableHTTPSessionManager(server, stateless=True, json_response=True)
    async with transport.run():
        yield Sdk(server, transport)


def _request_of(context: Context) -> Request:
    assert context.request is not None
    request: Request = context.request.scope[REQUEST]
    return request


def _tool_call(http: HttpRequest, body: bytes) -> tuple[str, types.JSONRPCRequest] | None:
    """The protocol version and the call, if the headers are the usual ones and the SDK accepts the envelope."""
    headers = dict(http.headers.items())
    if http.method != "POST" or len(headers) < len(http.headers):  # a header that is repeated
        return None
    if headers.get("content-type", "").partition(";")[0] != "application/json" or not check_accept_headers(http)[0]:
        return None
    try:
        decoded = from_json(body)
        call = types.JSONRPCRequest.model_validate(decoded)
    except ValueError:
        return None
    if call.method != "tools/call" or decoded.keys() - _MEMBERS:
        return None
    version = headers.get("mcp-protocol-version", types.DEFAULT_NEGOTIATED_VERSION)
    if version in HANDSHAKE_PROTOCOL_VERSIONS:
        return version, call
    route = classify_inbound_request(decoded, headers=headers)
    return (version, call) if isinstance(route, InboundModernRoute) else None
