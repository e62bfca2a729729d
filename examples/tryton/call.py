"""Lets a person be the agent: `python -m examples.tryton.call PERSON read|write TOOL ARGUMENTS`."""

import asyncio
import json
import sys
from pathlib import Path
from typing import Any

import click
from mcp import MCPError
from mcp_types import CallToolResult, TextContent

from examples.tryton.client import signed_in
from examples.tryton.stack import ANN, BEN, MIA, PIPELINE_CLIENT, Stack


def json_object(text: str) -> dict[str, Any]:
    if not isinstance(value := json.loads(text), dict):
        raise ValueError("It must be a JSON object.")
    return value


@click.command()
@click.argument("person", type=click.Choice([ANN, BEN, MIA]))
@click.argument("server", type=click.Choice(["read", "write"]))
@click.argument("tool")
@click.argument("arguments", type=json_object)
@click.option("--home", envvar="CRMGUARD_HOME", required=True, type=Path, help="The run's env.sh sets it.")
def main(person: str, server: str, tool: str, arguments: dict[str, Any], home: Path) -> None:
    """Sign in to a stack that was started with --stay, and call one tool."""

    async def call() -> CallToolResult:
        async with signed_in(stack, server, PIPELINE_CLIENT, person) as client:
            try:
                return await client.call_tool(tool, arguments)
            except MCPError as error:  # such as a tool that this server does not have
                return CallToolResult(content=[TextContent(text=str(error))], is_error=True)

    try:
        stack = Stack.running_in(home.parent)
    except FileNotFoundError:
        raise click.ClickException("That stack is not running. Start one with --stay, and read its env.sh.") from None
    result = asyncio.run(call())
    click.echo("\n".join(part.text for part in result.content if isinstance(part, TextContent)))
    sys.exit(1 if result.is_error else 0)


if __name__ == "__main__":
    main()
