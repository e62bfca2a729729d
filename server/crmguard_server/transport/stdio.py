"""The server as a host's child process. It takes the place of the HTTP edge; the guards and the log are the same."""

import logging
import os
from contextvars import ContextVar

import anyio
import mcp_types as types
from mcp import MCPError
from mcp.server.context import CallNext, HandlerResult
from mcp.server.stdio import stdio_server
from mcp.shared.message import SessionMessage

from crmguard_server.auth.credentials import RenewedToken
from crmguard_server.call import Blueprint, Request, Services
from crmguard_server.config.home import Home, SetupError, read_json
from crmguard_server.config.settings import Settings
from crmguard_server.guards import pipeline
from crmguard_server.issuer import Issuer
from crmguard_server.refusal import Refusal
from crmguard_server.runtime.services import open_services
from crmguard_server.transport.protocol import Context, as_protocol_error, create_server, from_protocol_error

CREDENTIAL = "CRMGUARD_CREDENTIAL"
HOW_TO_START = "If the stack is not running, the person can start it with `crmguard up`."
ABOUT_RECORDS = ("tools/call", "resources/read", "prompts/get")

logger = logging.getLogger(__name__)
_request: ContextVar[Request] = ContextVar("request")


def split_credential(credential: str) -> tuple[str, str]:
    """The OAuth client, which names the flow, and its refresh token, which is bound to a person and to one server."""
    client_id, _, refresh_token = credential.strip().partition(":")
    if not refresh_token:
        raise SetupError(
            f"--stdio needs a credential in {CREDENTIAL}. `crmguard connect` prints a configuration with one."
        )
    return client_id, refresh_token


class StdioEdge:
    def __init__(self, services: Services, client_id: str, refresh_token: str) -> None:
        self._services = services
        issuer = Issuer(services.backend.http, services.settings.issuer_url, client_id, None)
        form = {"grant_type": "refresh_token", "refresh_token": refresh_token}
        form |= services.settings.asking_for(services.blueprint.name)
        self._token = RenewedToken(issuer, services.verifier.keys, form)

    async def __call__(self, ctx: Context, call_next: CallNext) -> HandlerResult:
        with anyio.CancelScope(shield=True):  # a call that has begun is finished and logged, even if it is cancelled
            result = await self._serve(ctx, call_next)
        return result  # noqa: RET504 - to a type checker a cancel scope may swallow, so the block cannot return

    async def _serve(self, ctx: Context, call_next: CallNext) -> HandlerResult:
        request = Request(self._services, method=ctx.method, meta=ctx.meta)
        request.protocol_version = (ctx.params or {}).get("protocolVersion") or ctx.protocol_version
        _request.set(request)
        refusal = await self._authenticate(request)
        # The handshake and the lists hold no record. They work with the stack down, so that a host still starts.
        if ctx.method in ABOUT_RECORDS:
            request.refusal = refusal
        try:
            result = await call_next(ctx)
        except Exception as error:
            if request.entry is None:
                from_sdk = from_protocol_error(error.code if isinstance(error, MCPError) else None)
                await pipeline.refuse(request, request.refusal or from_sdk)
            raise
        if request.entry is None:
            await pipeline.record(request)
            if request.refusal:
                raise as_protocol_error(request.refusal, ctx)
        return result

    async def _authenticate(self, request: Request) -> Refusal | None:
        try:
            token = await self._token.get()
            if token is None:
                message = "The credential is revoked, expired or for another server. Run `crmguard connect` again."
                return Refusal("invalid_token", message)
            await pipeline.authenticate(request, token)
        except Refusal as refusal:
            return refusal
        return None


def _warn_if_unlike_the_stack(blueprint: Blueprint, home: Home) -> None:
    without = read_json(home.stack).get("without", []) if home.stack.exists() else []
    if any(control in blueprint.controls for control in without):
        logger.warning("The stack is weakened, but this server is not. `crmguard connect` prints one that follows it.")


async def serve_stdio(blueprint: Blueprint, settings: Settings, home: Home) -> None:
    client_id, refresh_token = split_credential(os.environ.get(CREDENTIAL, ""))
    _warn_if_unlike_the_stack(blueprint, home)
    async with open_services(blueprint, settings, home) as services, stdio_server() as (incoming, outgoing):
        flow = client_id.removesuffix("-stdio")
        server = create_server(services, lambda context: _request.get(), when_down=HOW_TO_START, default_flow=flow)
        server.middleware.append(StdioEdge(services, client_id, refresh_token))
        send, parsed = anyio.create_memory_object_stream[SessionMessage | Exception]()

        async def log_unparsed_lines() -> None:
            async with send:
                async for message in incoming:
                    if isinstance(message, Exception):
                        await pipeline.refuse(Request(services), from_protocol_error(types.PARSE_ERROR))
                    else:
                        await send.send(message)

        async with anyio.create_task_group() as tasks:
            tasks.start_soon(log_unparsed_lines)
            await server.run(parsed, outgoing, server.create_initialization_options())
