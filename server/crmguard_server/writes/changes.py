"""Makes a write happen once: log the intent, send it with its key, and log the result. A crash may come at any step."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

from crmguard_server.call import Call
from crmguard_server.keys import Keys
from crmguard_server.refusal import Refusal
from crmguard_server.state.sql import Transaction
from crmguard_server.writes import facts
from crmguard_server.writes.operation import Touched
from crmguard_server.writes.states import MOVES, Change, State

LONGEST_WATCH = 3600
"""Seconds. However long a token lasts, the CRM is not asked about a lost write for ever."""
_PROPOSAL_FOLLOWS: dict[str, State] = {"started": "executing", "applied": "executed", "abandoned": "approved"}


async def make(call: Call, choose: Callable[[Transaction], Change]) -> dict[str, Any]:
    """`choose` runs under the state's write lock. It returns a new change, or an earlier one that this call repeats."""

    def begin(state: Transaction) -> Change:
        change = choose(state)
        stored = state.change(change.id)
        if stored and stored.state in ("applied", "undone"):
            return stored
        call.commit_effects(state)
        if stored and stored.state == "started" and not stored.given_up:  # its intent is in the log already
            change = stored
        else:
            change = change.model_copy(update={"given_up": False, "tool_call_id": call.id})
            call.facts = move(state, change, call.services.keys)
            change.run_id = call.services.log.intent(state, call)
        now = time.time()
        until = max(min(call.caller.expires_at, now + LONGEST_WATCH), (stored or change).may_land_until)
        state.save_change(change.model_copy(update={"at": now, "may_land_until": until}))
        return change

    crm = call.crm  # first, so that the row budget counts this call
    facts_before = call.facts
    try:
        change = await call.services.store.write(begin)
    except Refusal:
        call.facts = facts_before  # or the log would speak of a change that was rolled back, and that nobody settles
        raise
    if change.result:
        return finished(call, change, change.result, replayed=True)
    try:
        result, replayed = await crm.write(change.to_send, change.id)
    except Refusal as refusal:
        # Versions only rise, so no copy of this write can land any more. After any other refusal one still might,
        # and `recovery.py` finds out.
        if refusal.code == "record_changed":
            call.effects.append(partial(_conclude, call, change.model_copy(update={"state": "abandoned"}), False))
        raise
    return finished(call, change, result, replayed=replayed)


def finished(call: Call, change: Change, result: Touched, *, replayed: bool) -> dict[str, Any]:
    """The tool's result. The change is marked as applied in the transaction that logs this call."""
    applied = change.model_copy(update={"state": "applied", "result": result})
    call.effects.insert(0, partial(_conclude, call, applied, replayed))
    diff = [line.model_dump() for line in change.operation.diff]
    return {"change_id": change.id, "diff": diff, "undoable": change.undoable, "replayed": replayed}


def move(state: Transaction, change: Change, keys: Keys, *, replayed: bool = False) -> dict[str, Any]:
    """Store the change's new state, carry along what depends on it, and return the facts for its audit entry."""
    stored = state.change(change.id)
    if stored and stored.result:
        change = stored  # what has been applied stays applied
    else:
        state.save_change(change)
        if change.result and (undone := state.change(change.operation.undoes)):
            state.save_change(undone.model_copy(update={"state": "undone"}))
    logged: dict[str, Any] = {"change": facts.of_change(change, replayed=replayed)}
    if proposal := state.proposal(change.proposal_id):
        if (following := _PROPOSAL_FOLLOWS[change.state]) in MOVES[proposal.state]:
            state.save_proposal(proposal := proposal.moved_to(following))
        logged["proposal"] = facts.of_proposal(proposal, keys, change.operation if change.result else None)
    return logged


def _conclude(call: Call, change: Change, replayed: bool, state: Transaction) -> None:
    call.facts = move(state, change, call.services.keys, replayed=replayed)
