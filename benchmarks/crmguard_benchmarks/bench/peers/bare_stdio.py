"""The official Python SDK over stdio, with one tool and no CRM: the least that a host can start."""

from mcp.server import MCPServer

server = MCPServer("bare")


@server.tool()
def deal_get(deal_id: int) -> int:
    return deal_id


server.run()
