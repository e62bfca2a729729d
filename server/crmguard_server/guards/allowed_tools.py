"""Prevents a flow from calling a tool that its task does not need. Leaving it out of the list would not be enough."""

from crmguard_server.call import Call
from crmguard_server.refusal import Refusal
from crmguard_server.tools.tool import Tool


def offered(call: Call, name: object) -> Tool | None:
    tool = call.services.tools.get(str(name))
    if tool is None and call.method != "tools/call":
        tool = next((each for each in call.services.blueprint.unlisted if each.name == name), None)
    flow = call.caller.account if hasattr(call, "caller") else call.listed_flow
    return tool if tool and flow in tool.flows else None


async def allow_tool(call: Call) -> None:
    tool = offered(call, call.tool_name)
    if tool is None:
        noun = str(call.method).partition("s/")[0]
        raise Refusal("unknown_tool", f"Unknown {noun}. Use one of those that are listed.")
    call.tool = tool
