"""Forwards a GET to Tryton with no guard at all, so that the benchmark can show what one more hop costs alone."""

import asyncio
import sys

import aiohttp
from aiohttp import web


async def relay(target: str, port: int) -> None:
    async def forward(request: web.BaseRequest) -> web.Response:
        headers = {"Authorization": request.headers.get("Authorization", "")}
        async with http.get(target + request.path, params=request.query, headers=headers) as answer:
            return web.Response(status=answer.status, body=await answer.read(), content_type="application/json")

    async with aiohttp.ClientSession() as http:
        server = await asyncio.get_running_loop().create_server(web.Server(forward), "127.0.0.1", port)
        await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(relay(sys.argv[1], int(sys.argv[2])))
