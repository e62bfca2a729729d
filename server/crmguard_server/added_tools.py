"""Adds tools from outside the package to a server. They pass through the same guards as its own."""

import pkgutil
from collections.abc import Sequence
from dataclasses import replace

from crmguard_server.call import Blueprint
from crmguard_server.home import SetupError
from crmguard_server.tools.tool import NOTHING_TO_UNDO, Tool


def with_tools(blueprint: Blueprint, references: Sequence[str]) -> Blueprint:
    for reference in references:
        tool = _find(reference)
        if tool.name in [each.name for each in (*blueprint.tools, *blueprint.unlisted)]:
            raise SetupError(f"The {blueprint.name} server already has a tool named {tool.name}. Rename yours.")
        if blueprint.name == "read" and tool.undo is not NOTHING_TO_UNDO:
            raise SetupError(f"{tool.name} writes, so it belongs on the write server.")
        blueprint = replace(blueprint, tools=(*blueprint.tools, tool))
    return blueprint


def _find(reference: str) -> Tool:
    try:
        found = pkgutil.resolve_name(reference)
    except (ImportError, AttributeError, ValueError) as error:
        raise SetupError(f"Cannot load --tool {reference}: {error}. Give MODULE:NAME, from PYTHONPATH.") from None
    if not isinstance(found, Tool):
        raise SetupError(f"{reference} is not a tool. Give MODULE:NAME of a function that is declared with @tool.")
    return found
