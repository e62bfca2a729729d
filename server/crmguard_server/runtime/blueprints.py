"""The two servers of an integration: one program, with other tools, another audience and other CRM credentials."""

from collections.abc import Sequence
from dataclasses import replace

from crmguard_server.audit.entry import CONTROLS
from crmguard_server.call import Blueprint
from crmguard_server.config.home import SetupError
from crmguard_server.gate.tools import follow_ups
from crmguard_server.guards.pipeline import GUARDS, RATE_GUARDS, TOKEN_GUARDS
from crmguard_server.integration import Integration
from crmguard_server.runtime.limits import limits
from crmguard_server.tools.tool import Tool

SERVERS = ("read", "write")


def blueprint_of(server: str, integration: Integration, added: Sequence[Tool] = ()) -> Blueprint:
    """`added` are tools for this server alone."""
    reading = server == "read"
    tools = [tool for tool in integration.tools if tool.writes != reading]
    for tool in added:
        if reading and tool.writes:
            raise SetupError(f"{tool.name} writes, so it belongs on the write server.")
        if tool in tools:
            raise SetupError(f"The {server} server already has a tool named {tool.name}.")
        tools.append(tool)
    integration = replace(integration, tools=[*integration.tools, *added])  # which checks them like its own
    flows = {flow for tool in integration.tools for flow in tool.flows}
    can = integration.connector.capabilities
    partial = [] if can.read_only_credential else ["split"]
    return Blueprint(
        name=server,
        integration=integration,
        tools=[*tools, *follow_ups([tool for tool in tools if tool.writes])],
        resources={"crm://limits": replace(limits, flows=flows, metered=False)}
        | dict(integration.resources if reading else {}),
        prompts=integration.prompts if reading else (),
        token_guards=TOKEN_GUARDS,
        rate_guards=RATE_GUARDS,
        guards=GUARDS,
        secrets=server,
        controls=[control for control in CONTROLS if control not in partial],
        partial=partial,
        lacks=list(can.missing()),
    )
