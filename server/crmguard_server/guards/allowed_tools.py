"""Prevents a flow from calling a tool that its task does not need. Leaving it out of the list would not be enough."""

from crmguard_server.call import Call
from crmguard_server.refusal import Refusal
from crmguard_server.tools.tool import Tool


def tools_for(call: Call) -> list[Tool]:
    return [tool for tool in call.services.tools.values() if call.caller.account in tool.flows]


async def allow_tool(call: Call) -> None:
    tool = call.services.tools.get(str(call.tool_name))
    if tool is None or call.caller.account not in tool.flows:
        raise Refusal("unknown_tool", "Unknown tool. Use one of those in tools/list.")
    call.tool = tool
