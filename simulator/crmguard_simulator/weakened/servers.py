"""Takes controls out of a real server's blueprint. With none taken out, the result is the real server."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any, TypeVar

from pydantic import create_model

from crmguard_mockcrm.visibility import SCOPES
from crmguard_server import ANY_CASE, Login, Tool
from crmguard_server.call import Blueprint
from crmguard_server.config.settings import Settings
from crmguard_server.runtime.blueprints import SERVERS, blueprint_of
from crmguard_server.sales.connector import MockCrm
from crmguard_server.sales.integration import SALES
from crmguard_server.tools.results import Changed
from crmguard_simulator.weakened.wrappers import WRAPPERS, Anything

G = TypeVar("G")
REAL = {server: blueprint_of(server, SALES) for server in SERVERS}
CRM_DEFAULT_PAGE = 200
GUARDS_OF = {
    "split": ("audience", "scope"),
    "identity": ("owners", "disclosure"),
    "narrowing": ("rate_limit", "row_budget", "row_limit", "result_size"),
    "gate": ("gate",),
}


class AllPurpose(MockCrm):
    """Trades any token for one with every scope, where the real server asks for no more than the caller has."""

    async def token(self) -> str:
        return await self.credentials.for_caller(replace(self.caller, granted=SCOPES))


def weaken(name: str, settings: Settings, without: frozenset[str], admin_key: str | None) -> tuple[Blueprint, Settings]:
    real = REAL[name]
    if "narrowing" in without:
        settings = settings.model_copy(update={"row_limit": CRM_DEFAULT_PAGE, "write_budget": 10**9})
    tools = _tools(name, without)
    by_name = {tool.name: tool for tool in tools}
    connector = AllPurpose if "split" in without else MockCrm
    blueprint = replace(
        real,
        integration=replace(SALES, connector=_with_key(admin_key) if admin_key else connector),
        tools=tools,
        resources={uri: by_name.get(tool.name, tool) for uri, tool in real.resources.items()},
        token_guards=_kept(real.token_guards, without),
        rate_guards=_kept(real.rate_guards, without),
        guards=_kept(real.guards, without),
        secrets="write" if "split" in without else real.secrets,
        controls=[control for control in real.controls if control not in without],
    )
    return blueprint, settings


def _tools(name: str, without: frozenset[str]) -> list[Tool]:
    tools: list[Tool] = []
    for server in SERVERS if "split" in without else [name]:
        tools += REAL[server].tools
        if "tools" in without:
            tools += WRAPPERS[server]
    if "narrowing" in without:
        tools = [_with_optional_owner(tool) for tool in tools]
    if {"gate", "identity"} <= without:  # nothing is ever held
        tools = [tool for tool in tools if tool.name not in ("proposal_get", "proposal_execute")]
    if "gate" in without:
        tools = [replace(tool, result=tool.result or Changed) if tool.gated else tool for tool in tools]
    if "projection" in without:
        tools = [replace(tool, output=Anything, result=Anything) for tool in tools]
    return tools


def _kept(guards: Mapping[str, G], without: frozenset[str]) -> dict[str, G]:
    dropped = {name for control in without for name in GUARDS_OF.get(control, ())}
    return {name: guard for name, guard in guards.items() if name not in dropped}


def _with_optional_owner(tool: Tool) -> Tool:
    if not {"owner_id", "cursor"} <= tool.input.model_fields.keys():
        return tool
    optional: Any = (Annotated[Login, ANY_CASE] | None, None)
    return replace(tool, input=create_model(tool.input.__name__, __base__=tool.input, owner_id=optional))


def _with_key(admin_key: str) -> type[MockCrm]:
    class AsAdministrator(MockCrm):
        async def token(self) -> str:
            return admin_key

    return AsAdministrator
