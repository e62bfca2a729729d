"""The resource `crm://limits`, which every server has."""

from crmguard_server.call import Call
from crmguard_server.records import Report
from crmguard_server.store.budget import Budget
from crmguard_server.tools.inputs import Arguments
from crmguard_server.tools.outputs import Output
from crmguard_server.tools.tool import NOTHING_TO_UNDO, tool


class Limits(Output):
    account: str
    person: str
    scopes: list[str]
    row_limit: int
    max_result_bytes: int
    calls_a_second: int
    budget_window_seconds: int
    rows_left: int
    writes_left: int


@tool("Your limits", version=1, flows=["(every flow)"], scope=None, undo=NOTHING_TO_UNDO, output=Limits)
async def limits(call: Call, arguments: Arguments) -> Report:
    """Whom you act for, the limits that apply to you, and how much of each budget is left."""
    settings, caller, store = call.settings, call.caller, call.services.store
    rows = Budget("row", caller.identity, settings.row_budget, settings.budget_window)
    writes = Budget("write", caller.identity, settings.write_budget, settings.budget_window)
    fields = {
        "account": caller.account,
        "person": caller.person,
        "scopes": sorted(caller.scopes),
        "row_limit": settings.row_limit,
        "max_result_bytes": settings.max_result_bytes,
        "calls_a_second": settings.rate_limit,
        "budget_window_seconds": settings.budget_window,
        "rows_left": max(await store.read(rows.left), 0),
        "writes_left": max(await store.read(writes.left), 0),
    }
    return Report(fields, owners=())
