"""Faults, injected from outside: a proxy between a client and a service that knows nothing of it."""

import asyncio
import socket
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager

import aiohttp
from aiohttp import web

from crmguard_server.runtime.serving import listen

Response = web.Response
Forward = Callable[[dict[str, str]], Awaitable[web.Response]]
"""Sends the request on, with these headers."""
Fault = Callable[[dict[str, str], Forward], Awaitable[web.Response]]


class HangUp(Exception):
    """A fault raises it to break the connection without an answer."""


async def older_era(headers: dict[str, str], forward: Forward) -> web.Response:
    """Without its version header a request takes the SDK's older path, which has no `server/discover`."""
    if headers.get("mcp-protocol-version", "") >= "2026":
        del headers["mcp-protocol-version"]
    return await forward(headers)


async def absent(headers: dict[str, str], forward: Forward) -> web.Response:
    raise HangUp


def delayed(seconds: float) -> Fault:
    """The request still arrives, even if its sender has given up or died meanwhile."""

    async def fault(headers: dict[str, str], forward: Forward) -> web.Response:
        await asyncio.sleep(seconds)
        return await forward(headers)

    return fault


def answering(status: int, body: bytes) -> Fault:
    """The service does what it was asked, and this comes back in place of its answer."""

    async def fault(headers: dict[str, str], forward: Forward) -> web.Response:
        await forward(headers)
        return web.Response(status=status, body=body, content_type="application/json")

    return fault


def proxy(fault: Fault, targets: list[str]) -> AbstractAsyncContextManager[str]:
    """An HTTP proxy on loopback that reaches `targets` and nothing else. Yields its URL."""
    return _relay(fault, None, lambda request: str(request.url) if str(request.url) in targets else None)


def in_front(fault: Fault, listener: socket.socket, port: int) -> AbstractAsyncContextManager[str]:
    """Stands in, on `listener`, for the service on a loopback port, whose clients need no setting to come through."""
    return _relay(fault, listener, lambda request: f"http://127.0.0.1:{port}{request.rel_url.raw_path_qs}")


@asynccontextmanager
async def _relay(
    fault: Fault, listener: socket.socket | None, target_of: Callable[[web.BaseRequest], str | None]
) -> AsyncIterator[str]:
    async with aiohttp.ClientSession(cookie_jar=aiohttp.DummyCookieJar()) as http:

        async def handle(request: web.BaseRequest) -> web.Response:
            if (url := target_of(request)) is None:
                return web.Response(status=403)

            async def forward(headers: dict[str, str]) -> web.Response:
                sent = http.request(request.method, url, headers=headers, data=body, allow_redirects=False)
                async with sent as answer:
                    return web.Response(status=answer.status, headers=answer.headers, body=await answer.read())

            try:
                body = await request.read()
                return await fault({name.lower(): value for name, value in request.headers.items()}, forward)
            except HangUp:
                if request.transport:
                    request.transport.abort()
                return web.Response()
            except (aiohttp.ClientError, ConnectionError):
                return web.Response(status=502)

        runner = web.ServerRunner(web.Server(handle, access_log=None), shutdown_timeout=1)
        await runner.setup()
        listener = listener or listen(0)
        try:
            await web.SockSite(runner, listener).start()
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            await runner.cleanup()
