"""The official Python SDK. On defaults, as its README has it; or with what a profile suggests, given `tuned`."""

import os
import sys
from typing import Any

import httpx2
from mcp.server import MCPServer

port, tuned = int(sys.argv[1]), sys.argv[2:] == ["tuned"]
crm = httpx2.AsyncClient(base_url=os.environ["CRM_URL"], headers={"Authorization": f"Bearer {os.environ['CRM_TOKEN']}"})
server = MCPServer("crm", log_level="WARNING") if tuned else MCPServer("crm")


@server.tool()
async def deal_get(deal_id: int) -> dict[str, Any]:
    return dict((await crm.get(f"/deals/{deal_id}")).json())


@server.tool()
async def deal_notes_list(deal_id: int) -> dict[str, Any]:
    return dict((await crm.get(f"/deals/{deal_id}/notes")).json())


if tuned:
    import uvicorn

    app = server.streamable_http_app(json_response=True, stateless_http=True)
    uvicorn.run(app, port=port, log_level="warning", access_log=False)  # on uvloop and httptools
else:
    server.run("streamable-http", port=port)
