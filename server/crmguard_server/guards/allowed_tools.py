"""Prevents a flow from calling a tool that its task does not need. Leaving it out of the list would not be enough."""

from typing import NoReturn

from crmguard_server.call import Call, Request
from crmguard_server.operation import Operation
from crmguard_server.records import Window
from crmguard_server.refusal import Refusal
from crmguard_server.upstream import trace_headers


def allow_tool(request: Request) -> Call:
    services, caller, blueprint = request.services, request.caller, request.services.blueprint
    if request.method == "resources/read":
        noun, offered = "resource", {tool.name: tool for tool in blueprint.resources.values()}
    elif request.method == "prompts/get":
        noun, offered = "prompt", {tool.name: tool for tool in blueprint.prompts}
    else:
        noun, offered = "tool", services.tools
    tool = offered.get(str(request.tool_name))
    if tool is None or caller.account not in tool.flows:
        raise Refusal("unknown_tool", f"Unknown {noun}. Use one of those that are listed.", stopped_at="allowed_tools")
    crm = services.connector_for(caller, trace_headers(request.meta))
    crm.write = _refuse_to_write  # type: ignore[method-assign]  # the gate writes through a connector of its own
    return Call(request, services, caller, services.settings, tool, crm, Window(services.settings.row_limit))


async def _refuse_to_write(operation: Operation, key: str) -> NoReturn:
    raise TypeError("A tool must not call `write`. Return the Operation, and the server logs it and makes it.")
