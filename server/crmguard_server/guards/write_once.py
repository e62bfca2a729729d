"""Prevents a retry from making a change twice, and an agent from making more changes than a person could review."""

import secrets
import time
from functools import partial

from crmguard_server.budget import Budget
from crmguard_server.call import Call
from crmguard_server.state.sql import Transaction
from crmguard_server.tools.tool import NOTHING_TO_UNDO, REVERSIBLE
from crmguard_server.writes import changes
from crmguard_server.writes.operation import Operation
from crmguard_server.writes.states import Change

REPEAT_SECONDS = 600


async def write_once(call: Call) -> None:
    """Makes whatever operation the gate has let through."""
    operation = call.found
    if not isinstance(operation, Operation):
        return
    if call.tool.undo is NOTHING_TO_UNDO:
        raise TypeError(f"{call.tool.name} plans a write, but is declared to change nothing")
    asked = repr((call.caller.identity, call.tool.name, call.arguments.model_dump()))
    fingerprint, since = call.services.keys.digest("change", asked), time.time() - REPEAT_SECONDS
    earlier = await call.services.store.read(lambda state: state.latest_change(fingerprint, since))
    overwritten = earlier.id if earlier and not await _still_stands(call, earlier, operation) else None
    call.found = await changes.make(call, partial(_repeated_or_new, call, operation, fingerprint, since, overwritten))


async def _still_stands(call: Call, change: Change, planned: Operation) -> bool:
    if change.state == "started" and change.operation.touched != planned.touched:
        # The record has moved on, so the earlier write has landed by now or never will.
        return await call.services.checks.applied(change.id) is not None
    if change.result is None or change.operation.action == "delete_note":
        return True
    record = await call.crm.find(change.result.type, change.result.id)
    return record is not None and change.operation.values.items() <= record.fields.items()


def _repeated_or_new(
    call: Call, operation: Operation, fingerprint: str, since: float, overwritten: str | None, state: Transaction
) -> Change:
    latest = state.latest_change(fingerprint, since)
    if latest and latest.state in ("started", "applied") and latest.id != overwritten:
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
