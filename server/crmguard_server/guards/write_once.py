"""Prevents simultaneous copies of a call from each writing, and more changes than a person could review."""

import secrets
import time
from functools import partial

from crmguard_server.call import Call
from crmguard_server.gate import changes, execution
from crmguard_server.gate.plans import Approved, Repeat
from crmguard_server.operation import Operation
from crmguard_server.store.budget import Budget
from crmguard_server.store.states import Change
from crmguard_server.store.transaction import Transaction
from crmguard_server.tools.tool import REVERSIBLE


async def write_once(call: Call) -> None:
    """Makes whatever write the guards before it have let through."""
    plan = call.found
    if isinstance(plan, Approved):
        call.found = await execution.execute(call, plan)
    elif isinstance(plan, Repeat | Operation):
        operation = plan.operation if isinstance(plan, Repeat) else plan
        new_id = f"chg_{secrets.token_hex(12)}"  # drawn here, because the transaction may run twice
        call.found = await changes.make(call, partial(_repeated_or_new, call, operation, new_id))


def _repeated_or_new(call: Call, operation: Operation, new_id: str, state: Transaction) -> Change:
    fingerprint = changes.fingerprint(call)
    latest = state.latest_change(fingerprint)
    if latest and (latest.in_doubt or latest.state == "applied") and latest.id != call.progress.supersedes:
        return latest
    undone = state.change(operation.undoes)
    if undone is None:  # an agent that has run away with its budget must still be able to clean up
        Budget("write", call.caller.identity, call.settings.write_budget, call.settings.budget_window).spend(state, 1)
    return Change(
        id=new_id,
        account=call.caller.account,
        person=call.caller.person,
        fingerprint=fingerprint,
        tool=call.tool.name,
        tool_version=call.tool.version,
        operation=operation,
        undoable=call.tool.undo is REVERSIBLE and undone is None,
        undoes_tool=undone.tool if undone else None,
        tool_call_id=call.request.id,
        at=time.time(),
    )
