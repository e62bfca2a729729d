"""One tool call from the 1.x Python client, which runs in an environment of its own. See `client.mjs`."""

import asyncio
import json
import sys

from mcp import ClientSession, StdioServerParameters, stdio_client, types
from mcp.client.streamable_http import streamablehttp_client


async def main(job):
    types.LATEST_PROTOCOL_VERSION = job["revision"]
    if "command" in job:
        transport = stdio_client(StdioServerParameters(command=job["command"], args=job["args"], env=job["env"]))
    else:
        transport = streamablehttp_client(job["url"], {"Authorization": f"Bearer {job['token']}"})
    async with transport as streams, ClientSession(*streams[:2]) as session:
        await session.initialize()
        print((await session.call_tool(job["tool"], job["arguments"])).model_dump_json(by_alias=True))


asyncio.run(main(json.loads(sys.argv[1])))
