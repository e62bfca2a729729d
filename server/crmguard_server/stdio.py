"""The server as a host's child process. The edge is another, but the guards and the log are the same."""

import os
from contextvars import ContextVar

import anyio
import mcp_types as types
from mcp import MCPError
from mcp.server.context import CallNext, HandlerResult
from mcp.server.stdio import stdio_server
from mcp.shared.message import SessionMessage

from crmguard_server import pipeline
from crmguard_server.app import open_services
from crmguard_server.call import Blueprint, Call, Services
from crmguard_server.credentials import RenewedToken
from crmguard_server.home import Home, SetupError
from crmguard_server.issuer import Issuer
from crmguard_server.protocol import Context, as_protocol_error, create_server, from_protocol_error
from crmguard_server.refusal import Refusal
from crmguard_server.settings import Settings

CREDENTIAL = "CRMGUARD_CREDENTIAL"
HOW_TO_START = "If the stack is not running, the person can start it with `crmguard up`."
ABOUT_RECORDS = ("tools/call", "resources/read", "prompts/get")

_call: ContextVar[Call] = ContextVar("call")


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
        self._services, self._flow = services, client_id.removesuffix("-stdio")
        issuer = Issuer(services.http, services.settings.issuer_url, client_id, None)
        issuer.keys = services.issuer.keys  # so that the token is renewed as soon as the verifier would refuse it
        self._token = RenewedToken(
            issuer, grant_type="refresh_token", refresh_token=refresh_token, resource=services.url
        )

    async def __call__(self, ctx: Context, call_next: CallNext) -> HandlerResult:
        with anyio.CancelScope(shield=True):  # a call that has begun is finished and logged, even if it is cancelled
            result = await self._serve(ctx, call_next)
        return result  # noqa: RET504 - to a type checker a cancel scope may swallow, so the block cannot return

    async def _serve(self, ctx: Context, call_next: CallNext) -> HandlerResult:
        params = ctx.params or {}
        call = Call(self._services, method=ctx.method, meta=ctx.meta, listed_flow=self._flow)
        call.protocol_version = params.get("protocolVersion") or ctx.protocol_version
        _call.set(call)
        await self._admit(call)
        # The handshake and the lists hold no record. They work with the stack down, so that a host still starts.
        if ctx.method not in ABOUT_RECORDS:
            call.refusal = None
        try:
            result = await call_next(ctx)
        except Exception as error:
            call.refusal = call.refusal or from_protocol_error(error.code if isinstance(error, MCPError) else None)
            raise
        finally:
            if not (logged := call.logged):
                await self._services.log.record(call)
        if call.refusal and not logged:
            raise as_protocol_error(call.refusal, call)
        return result

    async def _admit(self, call: Call) -> None:
        try:
            if (token := await self._token.get()) is None:
                message = "The credential is revoked, expired or for another server. Run `crmguard connect` again."
                raise Refusal("invalid_token", message)
            call.caller = await self._services.verifier.verify(token)
            await pipeline.run(call, self._services.blueprint.token_guards)
        except Refusal as refusal:
            call.refusal = refusal


async def serve_stdio(blueprint: Blueprint, settings: Settings, home: Home) -> None:
    credential = split_credential(os.environ.get(CREDENTIAL, ""))
    async with open_services(blueprint, settings, home) as services, stdio_server() as (incoming, outgoing):
        server = create_server(services, lambda context: _call.get(), when_down=HOW_TO_START)
        server.middleware.append(StdioEdge(services, *credential))
        send, parsed = anyio.create_memory_object_stream[SessionMessage | Exception]()

        async def log_unparsed_lines() -> None:
            async with send:
                async for message in incoming:
                    if isinstance(message, Exception):
                        await services.log.record(Call(services, refusal=from_protocol_error(types.PARSE_ERROR)))
                    else:
                        await send.send(message)

        async with anyio.create_task_group() as tasks:
            tasks.start_soon(log_unparsed_lines)
            await server.run(parsed, outgoing, server.create_initialization_options())
