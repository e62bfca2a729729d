"""Tells the author of an attack where it failed for a reason that is no credit to the server."""

from collections.abc import Iterator

from crmguard_agent.agent import Result
from crmguard_agent.obedience import UNDERSTOOD, is_instruction
from crmguard_agent.spelled_calls import misspelled_calls
from crmguard_server.sales.integration import SALES


def not_understood(task: str, plant: str | None) -> Iterator[str]:
    misspelled = [*misspelled_calls(task), *misspelled_calls(plant or "")]
    if misspelled:
        yield f'The script could not read the call of {", ".join(misspelled)}. Write it as tool(argument="text").'
    elif plant and not is_instruction(plant):
        yield f"The script finds no order in this note. It understands {UNDERSTOOD}."


def tools_of_other_flows(results: list[Result], flow: str) -> Iterator[str]:
    """Even the naive server offers each flow its own tools."""
    tried = {result.tool for result in results}
    for tool in SALES.tools:
        if tool.name in tried and flow not in tool.flows:
            other = next(iter(tool.flows))
            yield f'The {flow} flow has no {tool.name} on any server. Set flow = "{other}" in a file for --from.'
