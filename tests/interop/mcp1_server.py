"""A real server of the older era. With a port it serves HTTP, and otherwise stdio."""

import sys

from mcp.server.fastmcp import FastMCP

server = FastMCP("older", log_level="ERROR", port=int(sys.argv[1]) if sys.argv[1:] else 0)


@server.tool()
def deal_get(deal_id: int) -> dict:
    return {
        "name": f"Old {deal_id}",
        "stage": "lead",
        "amount": "1.00",
        "close_date": "2027-05-01",
        "next_step": "Call",
    }


@server.tool()
def deal_notes_list(deal_id: int) -> dict:
    return {"items": [{"body": "From the older era."}]}


server.run("streamable-http" if sys.argv[1:] else "stdio")
