"""Prevents simultaneous copies of a call from each writing, and more changes than a person could review."""

import secrets
import time
from functools import partial

from crmguard_server.budget import Budget
from crmguard_server.call import Call
from crmguard_server.guards.repeats import fingerprint
from crmguard_server.state.sql import Transaction
from crmguard_server.tools.tool import NOTHING_TO_UNDO, REVERSIBLE
from crmguard_server.writes import changes
from crmguard_server.writes.operation import Operation
from crmguard_server.writes.states import Change


async def write_once(call: Call) -> None:
    """Makes whatever operation the gate has let through."""
    operation = call.found
    if not isinstance(operation, Operation):
        return
    if call.tool.undo is NOTHING_TO_UNDO:
        raise TypeError(f"{call.tool.name} plans a write, but is declared to change nothing")
    call.found = await changes.make(call, partial(_repeated_or_new, call, operation, fingerprint(call)))


def _repeated_or_new(call: Call, operation: Operation, fingerprint: str, state: Transaction) -> Change:
    latest = state.latest_change(fingerprint)
    if latest and latest.state in ("started", "applied") and latest.id != call.supersedes:
        return latest
    if not operation.undoes:  # an agent that has run away with its budget must still be able to clean up
        Budget("write", call.caller.identity, call.settings.write_budget, call.settings.budget_window).spend(state, 1)
    return Change(
        id=f"chg_{secrets.token_hex(12)}",
        account=call.caller.account,
        person=call.caller.person,
        fingerprint=fingerprint,
        tool=call.tool.name,
        tool_version=call.tool.version,
        operation=operation,
        undoable=call.tool.undo is REVERSIBLE,
        tool_call_id=call.id,
        at=time.time(),
    )
