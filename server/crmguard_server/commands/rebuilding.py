"""Gives `audit reconstruct` the tools that made a reply, and a connector to ask for the records' history."""

from collections.abc import Sequence
from importlib.metadata import entry_points
from typing import Any

from crmguard_server.audit.entry import Entry
from crmguard_server.call import Blueprint
from crmguard_server.commands.connector_history import connected
from crmguard_server.commands.loading import load_blueprint, load_tool
from crmguard_server.config.home import Home
from crmguard_server.config.keys import Keys
from crmguard_server.config.settings import Settings, load_settings
from crmguard_server.evidence.reconstruct import reconstruct
from crmguard_server.masking.masker import Masker


async def rebuild(entry: Entry, logged_in: Home, home: Home, added: Sequence[str]) -> list[dict[str, Any]]:
    """`logged_in` is `home`, or the home of one of its scenarios."""
    settings, secrets = load_settings(home), logged_in.secrets("read")
    blueprint = _server_that_answered(entry, logged_in, settings)
    tools = {tool.name: tool for tool in (*blueprint.resources.values(), *blueprint.tools, *map(load_tool, added))}
    part = entry.arguments.get("part")
    masker = Masker(Keys(secrets["digest_key"]), settings.masking, part if isinstance(part, int) else None)
    async with connected(blueprint.integration, settings, secrets, entry.identity) as crm:
        return await reconstruct(entry, tools, masker, crm)


def _server_that_answered(entry: Entry, logged_in: Home, settings: Settings) -> Blueprint:
    """The simulator, where it is installed, knows its own weakened servers, and the mock's history with no stack up."""
    for simulator in entry_points(group="crmguard.history"):
        blueprint: Blueprint | None = simulator.load()(entry, logged_in, settings)
        if blueprint:
            return blueprint
    return load_blueprint("read", settings)
