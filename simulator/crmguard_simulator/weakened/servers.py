"""Takes controls out of a real server's blueprint. With none taken out, the result is the real server."""

from dataclasses import replace

from pydantic import create_model

from crmguard_server.call import Blueprint, Guard
from crmguard_server.credentials import Credential
from crmguard_server.guards.disclosure import hold_shared_text, remember_owners
from crmguard_server.guards.gate import hold_for_approval
from crmguard_server.guards.rate_limit import limit_rate
from crmguard_server.guards.result_size import limit_bytes
from crmguard_server.guards.row_budget import charge_rows
from crmguard_server.guards.row_limit import limit_rows
from crmguard_server.guards.scope import require_scope
from crmguard_server.guards.token import require_audience
from crmguard_server.instances import INSTANCES
from crmguard_server.settings import Settings
from crmguard_server.tokens import Caller
from crmguard_server.tools.inputs import Login
from crmguard_server.tools.proposals import proposal_execute, proposal_get
from crmguard_server.tools.results import Changed
from crmguard_server.tools.tool import Tool
from crmguard_simulator.weakened.wrappers import WRAPPERS, Anything

CRM_DEFAULT_PAGE = 200
GUARDS_OF: dict[str, tuple[Guard, ...]] = {
    "split": (require_audience, require_scope),
    "identity": (remember_owners, hold_shared_text),
    "narrowing": (limit_rate, charge_rows, limit_rows, limit_bytes),
    "gate": (hold_for_approval,),
}


def weaken(name: str, settings: Settings, without: frozenset[str], admin_key: str | None) -> tuple[Blueprint, Settings]:
    real = INSTANCES[name]
    dropped = {guard for control in without for guard in GUARDS_OF.get(control, ())}
    tools = []
    for instance in INSTANCES if "split" in without else [name]:
        tools += [*INSTANCES[instance].tools, *(WRAPPERS[instance] if "tools" in without else ())]
    if "narrowing" in without:
        tools = [_with_optional_owner(tool) for tool in tools]
        settings = settings.model_copy(update={"row_limit": CRM_DEFAULT_PAGE, "write_budget": 10**9})
    if {"gate", "identity"} <= without:  # nothing is ever held
        tools = [tool for tool in tools if tool not in (proposal_get, proposal_execute)]
    if "gate" in without:
        tools = [replace(tool, output=Changed) if tool.undo.operation_class else tool for tool in tools]
    if "projection" in without:
        tools = [replace(tool, output=Anything) for tool in tools]
    blueprint = replace(
        real,
        tools=tools,
        token_guards=[guard for guard in real.token_guards if guard not in dropped],
        guards=[guard for guard in real.guards if guard not in dropped],
        credential=(lambda issuer, crm_url: _always(admin_key)) if admin_key else real.credential,
        secrets="write" if "split" in without else real.secrets,
        controls=[control for control in real.controls if control not in without],
    )
    return blueprint, settings


def _with_optional_owner(tool: Tool) -> Tool:
    if not {"owner_id", "cursor"} <= tool.input.model_fields.keys():
        return tool
    return replace(tool, input=create_model(tool.input.__name__, __base__=tool.input, owner_id=(Login | None, None)))


def _always(key: str) -> Credential:
    async def token_for(caller: Caller) -> str:
        return key

    return token_for
