"""The HTTP edge: authenticates, turns refusals into OAuth challenges, and lets no response out before its entry.

It stands outside the SDK because the SDK's own hooks never see a bad token, host, size or JSON body.
"""

import math
import re
from contextlib import ExitStack, suppress

import mcp_types as types
from mcp.server.auth.routes import build_resource_metadata_url
from pydantic import AnyHttpUrl
from pydantic_core import from_json
from starlette.requests import ClientDisconnect
from starlette.requests import Request as HttpRequest
from starlette.responses import JSONResponse
from starlette.types import Message, Receive, Scope, Send

from crmguard_server.auth.scopes import theirs
from crmguard_server.call import Blueprint, Request, Services
from crmguard_server.guards import pipeline
from crmguard_server.refusal import Refusal
from crmguard_server.runtime import capacity
from crmguard_server.store.throttle import Throttle
from crmguard_server.transport.exchange import REQUEST, Sdk
from crmguard_server.transport.origins import AddressCheck
from crmguard_server.transport.protocol import from_protocol_error

MAX_BODY_BYTES = 1024 * 1024
OTHER_REQUESTS_PER_SECOND = 100

# A tool call's refusal is an MCP result, unless its code is here.
STATUS = {"no_token": 401, "invalid_token": 401, "token_expired": 401, "wrong_audience": 401, "insufficient_scope": 403}
EDGE_STATUS = STATUS | {
    "bad_origin": 403,
    "unknown_flow": 403,
    "slow_request": 408,
    "too_large": 413,
    "bad_host": 421,
    "rate_limited": 429,
    "internal_error": 500,
    "overloaded": 503,
}


class Edge:
    def __init__(self, services: Services, sdk: Sdk) -> None:
        self._services, self._sdk = services, sdk
        settings, url = services.settings, AnyHttpUrl(services.url)
        self._metadata_url = build_resource_metadata_url(url)
        self._addressing = AddressCheck(settings)
        # Listing and handshakes have an allowance of their own, so that connecting never spends a tool call's turn.
        rate = max(OTHER_REQUESTS_PER_SECOND, settings.rate_limit)
        self._other_requests = Throttle(rate, burst=5 * rate)
        self._calls = capacity.Limit(capacity.MAX_CALLS_IN_FLIGHT)
        self._large_bodies = capacity.Limit(capacity.MAX_LARGE_BODIES)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self.answer(scope, receive, send)

    async def answer(self, scope: Scope, receive: Receive, send: Send) -> Request:
        request = Request(self._services)
        http, body = HttpRequest({**scope, REQUEST: request}, receive), b""  # a copy: an idle connection keeps its own
        response: list[Message] = []
        with ExitStack() as held:
            try:
                body = await self._read_body(http, held)
                await pipeline.authenticate(request, await self._token_of(http))
                with self._calls:
                    response = await self._sdk.answer(http, body)
            except Refusal as refusal:
                request.refusal = refusal
            if request.refusal:
                # Its frames lead back to the request, and that cycle would keep the body until the collector runs.
                request.refusal.__traceback__ = request.refusal.__context__ = None

            if request.entry:
                status = STATUS.get(request.refusal.code) if request.refusal else None
            else:
                _describe(request, http, body)
                status = await self._log_other_request(request, response)
        if status and request.refusal:
            await self._refuse(request.refusal, status)(scope, receive, send)
        else:
            for message in response:
                await send(message)
        return request

    async def _read_body(self, http: HttpRequest, held: ExitStack) -> bytes:
        body = bytearray()
        try:
            async for chunk in http.stream():
                if len(body) <= capacity.LARGE_BODY_BYTES < len(body) + len(chunk):
                    held.enter_context(self._large_bodies)
                body += chunk
                if len(body) > MAX_BODY_BYTES:
                    raise Refusal("too_large", f"A request may have at most {MAX_BODY_BYTES} bytes.")
        except ClientDisconnect:  # also when `connection.py` has cut off a slow sender
            raise Refusal("slow_request", "The request did not arrive whole.") from None
        return bytes(body)

    async def _token_of(self, http: HttpRequest) -> str:
        if header := await self._addressing.wrong_header(http.scope):
            message = f"This {header} is not allowed. Add it to the setting allowed_{header.lower()}s."
            raise Refusal(f"bad_{header.lower()}", message)
        scheme, _, token = http.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            raise Refusal("no_token", "Sign in, and send the token as a Bearer token in the Authorization header.")
        return token.strip()

    async def _log_other_request(self, request: Request, response: list[Message]) -> int | None:
        """Log what never reached a tool's guards. Returns a status if the SDK's response must not be sent."""
        from_sdk = None
        if not request.refusal:
            if wait := self._other_requests.wait(request.caller.identity):
                request.refusal = Refusal("rate_limited", "Too many requests. Slow down.", retry_after=math.ceil(wait))
            else:
                request.refusal = from_sdk = _protocol_error(response)
        await pipeline.record(request)
        if request.refusal is None or request.refusal is from_sdk:
            return None
        return EDGE_STATUS.get(request.refusal.code, 503 if request.refusal.outcome == "failed" else 400)

    def _refuse(self, refusal: Refusal, status: int) -> JSONResponse:
        error, headers = refusal.code, {}
        if refusal.code in STATUS:
            error = "invalid_token" if status == 401 else refusal.code
            challenge = []
            if refusal.code != "no_token":  # RFC 6750: a request without any token gets no error code
                description = re.sub(r"[^ !#-\[\]-~]", "?", refusal.message)  # all that it allows in the header
                challenge += [f'error="{error}"', f'error_description="{description}"']
            starting = theirs(starting_scopes(self._services.blueprint), self._services.settings)
            if scope := refusal.details.get("scope", " ".join(starting)):
                challenge += [f'scope="{scope}"']
            challenge += [f'resource_metadata="{self._metadata_url}"']
            headers["WWW-Authenticate"] = f"Bearer {', '.join(challenge)}"
        if "retry_after" in refusal.details:
            headers["Retry-After"] = str(refusal.details["retry_after"])
        return JSONResponse({"error": error, "error_description": refusal.message}, status, headers)


def starting_scopes(blueprint: Blueprint) -> list[str]:
    """Every scope that this server uses, because some hosts never ask twice. The issuer grants the flow's part."""
    offered = [*blueprint.tools, *blueprint.resources.values(), *blueprint.prompts]
    return list(dict.fromkeys(tool.scope for tool in offered if tool.scope))


def _describe(request: Request, http: HttpRequest, body: bytes) -> None:
    """Method and tool come from the body: in the older era nothing checks the routing headers against it."""
    request.protocol_version = http.headers.get("mcp-protocol-version")
    with suppress(ValueError, TypeError, KeyError, AttributeError):
        message = from_json(body)
        request.method, params = message["method"], message["params"]
        request.meta = params.get("_meta")
        if request.method == "tools/call":
            request.tool_name, request.raw_arguments = params.get("name"), params.get("arguments")
        stated = params.get("protocolVersion") or params["_meta"][types.PROTOCOL_VERSION_META_KEY]
        request.protocol_version = stated


def _protocol_error(response: list[Message]) -> Refusal | None:
    error = None
    with suppress(ValueError, TypeError, KeyError):
        error = from_json(b"".join(message.get("body", b"") for message in response))["error"]["code"]
    if error is None and response[0]["status"] < 400:
        return None
    return from_protocol_error(error)
