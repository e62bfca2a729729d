"""Prevents a retry from making a change twice, or from overwriting what a person has done in the meantime."""

import time

from crmguard_server.call import Call
from crmguard_server.gate import outcomes
from crmguard_server.gate.changes import fingerprint
from crmguard_server.gate.own_edits import own_edits_after
from crmguard_server.gate.plans import Repeat
from crmguard_server.operation import Operation
from crmguard_server.refusal import OutcomeUnknown, RecordChanged
from crmguard_server.store.queries import Queries
from crmguard_server.store.states import Change

REPEAT_SECONDS = 600
"""After this long, the same call means a new write, such as a second note with the same words."""


async def recognise_repeat(call: Call) -> None:
    planned = call.found
    if not isinstance(planned, Operation):
        return
    earlier = await call.services.store.read(lambda state: state.latest_change(fingerprint(call)))
    if earlier and await _is_the_same_write(call, earlier, planned):
        call.found = Repeat(planned)
        return
    if not call.crm.capabilities.idempotency_keys:
        await _refuse_if_in_doubt(call, planned)
    if earlier is None:
        return
    if await call.services.store.read(lambda state: _overwrites_unseen_edit(state, earlier, planned)):
        raise RecordChanged("repeats")
    call.progress.supersedes = earlier.id


async def _refuse_if_in_doubt(call: Call, planned: Operation) -> None:
    """Another reason, another flow or a new proposal must not get the same write sent a second time."""
    for change in await call.services.store.read(Queries.changes_in_doubt):
        if change.person == call.caller.person and outcomes.is_the_same(change.operation, planned):
            raise OutcomeUnknown(change.id)


async def _is_the_same_write(call: Call, earlier: Change, planned: Operation) -> bool:
    if earlier.in_doubt:
        can = call.crm.capabilities
        if not (can.idempotency_keys and can.conditional_writes):
            return True  # nothing could stop a late copy of it, so it must never get a second key
        if [each.key for each in earlier.to_send.touched] == [each.key for each in planned.touched]:
            return True
        # The record has moved on, so the earlier write has landed by now or never will.
        return await call.services.checks.applied(earlier.id) is not None
    if earlier.state != "applied":
        return False
    if planned.undoes:
        return True
    return earlier.at > time.time() - REPEAT_SECONDS and not _replaces_a_value(planned)


def _overwrites_unseen_edit(state: Queries, earlier: Change, planned: Operation) -> bool:
    if planned.undoes or not _replaces_a_value(planned):
        return False
    now = planned.touched[0]
    _, left_at = own_edits_after(state, earlier.identity, earlier.result or earlier.to_send.touched[0])
    return left_at.key != now.key and not state.has_received(earlier.identity, now)


def _replaces_a_value(operation: Operation) -> bool:
    return any(line.before not in (None, line.after) for line in operation.diff)
