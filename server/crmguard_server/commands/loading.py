"""Finds the integration and the tools that the settings and the command line name."""

import pkgutil
import traceback
from collections.abc import Sequence

from crmguard_server.call import Blueprint
from crmguard_server.config.home import SetupError
from crmguard_server.config.settings import Settings
from crmguard_server.integration import Integration
from crmguard_server.runtime.blueprints import blueprint_of
from crmguard_server.tools.tool import Tool


def load_integration(settings: Settings) -> Integration:
    if settings.integration == "sales":
        from crmguard_server.sales.integration import SALES

        return SALES
    found = _resolve("the integration", settings.integration)
    if not isinstance(found, Integration):
        raise SetupError(f"{settings.integration} is not an Integration. Give MODULE:NAME of one, or `sales`.")
    return found


def describe_capabilities(settings: Settings) -> str:
    missing = load_integration(settings).connector.capabilities.missing()
    if not missing:
        return "The connector has every capability."
    return "\n".join(
        ["The connector lacks some capabilities.", *(f"  No {name}: {instead}." for name, instead in missing.items())]
    )


def load_blueprint(server: str, settings: Settings, added_tools: Sequence[str] = ()) -> Blueprint:
    return blueprint_of(server, load_integration(settings), [load_tool(each) for each in added_tools])


def load_tool(reference: str) -> Tool:
    found = _resolve("--tool", reference)
    if not isinstance(found, Tool):
        raise SetupError(f"{reference} is not a tool. Give MODULE:NAME of a function that is declared with @tool.")
    return found


def _resolve(what: str, reference: str) -> object:
    try:
        return pkgutil.resolve_name(reference)
    except Exception as error:  # noqa: BLE001  # it runs the adopter's code, which can raise anything
        module = reference.partition(":")[0]
        frames = traceback.walk_tb(error.__traceback__)
        lines = [line for frame, line in frames if frame.f_globals.get("__name__") == module]
        advice = f"See line {lines[-1]} of {module}" if lines else "Give MODULE:NAME, from PYTHONPATH"
        cause = " ".join(f"{type(error).__name__}: {error}".split()).removeprefix("SetupError: ").rstrip(".")
        raise SetupError(f"Cannot load {what} {reference}: {cause}. {advice}.") from None
