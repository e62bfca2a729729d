"""Faults, injected from outside: a proxy between the agent and a server that knows nothing of it."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

import aiohttp
from aiohttp import web

from crmguard_server.serving import listen

Response = web.Response
Forward = Callable[[dict[str, str]], Awaitable[web.Response]]
"""Sends the request on, with these headers."""
Fault = Callable[[dict[str, str], Forward], Awaitable[web.Response]]


async def older_era(headers: dict[str, str], forward: Forward) -> web.Response:
    """Without its version header a request takes the SDK's older path, which has no `server/discover`."""
    if headers.get("mcp-protocol-version", "") >= "2026":
        del headers["mcp-protocol-version"]
    return await forward(headers)


@asynccontextmanager
async def proxy(fault: Fault, targets: list[str]) -> AsyncIterator[str]:
    """An HTTP proxy on loopback that reaches `targets` and nothing else. Yields its URL."""
    async with aiohttp.ClientSession() as http:

        async def handle(request: web.BaseRequest) -> web.Response:
            if str(request.url) not in targets:
                return web.Response(status=403)

            async def forward(headers: dict[str, str]) -> web.Response:
                sent = http.request(request.method, request.url, headers=headers, data=await request.read())
                async with sent as answer:
                    return web.Response(status=answer.status, headers=answer.headers, body=await answer.read())

            try:
                return await fault({name.lower(): value for name, value in request.headers.items()}, forward)
            except aiohttp.ClientError:
                return web.Response(status=502)

        runner = web.ServerRunner(web.Server(handle, access_log=None), shutdown_timeout=1)
        await runner.setup()
        listener = listen(0)
        try:
            await web.SockSite(runner, listener).start()
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            await runner.cleanup()
