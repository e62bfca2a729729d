"""Makes a write happen once: log the intent, send it with its key, and log the result. A crash may come at any step."""

import time
from collections.abc import Callable
from functools import partial

from crmguard_server.audit.log import append
from crmguard_server.audit.run_ids import named_run
from crmguard_server.call import Call
from crmguard_server.gate.plans import Receipt
from crmguard_server.gate.progress import save_progress
from crmguard_server.operation import Touched
from crmguard_server.refusal import Refusal
from crmguard_server.store.states import Change, Progress
from crmguard_server.store.transaction import Transaction

LONGEST_WATCH = 3600
"""Seconds. However long a token lasts, the CRM is not asked about a lost write for ever."""


def fingerprint(call: Call) -> str:
    """Equal for one caller's identical calls."""
    asked = (call.caller.identity, call.tool.name, call.arguments.model_dump())
    return call.services.keys.digest("change", repr(asked))


async def make(call: Call, choose: Callable[[Transaction], Change]) -> Receipt:
    """`choose` runs under the store's lock. It returns a new change, or an earlier one that this call repeats."""
    change = await call.services.store.write(partial(_begin, call, choose))
    call.budget = None  # it has been paid, so no spent budget can hide what happens next
    if change.result:
        return finished(call, change, change.result, replayed=True)
    call.progress.change_id = change.id
    try:
        written = await call.crm.write(change.to_send, change.id)
    except Refusal as refusal:
        # A version never comes back, so no copy of this write can land any more. After any other refusal one
        # still might, and `recovery.py` finds out.
        if refusal.code == "record_changed":
            call.progress.change = change.model_copy(update={"state": "abandoned"})
        raise
    return finished(call, change, Touched.of(written.record), replayed=written.replayed)


def finished(call: Call, change: Change, result: Touched, *, replayed: bool) -> Receipt:
    """The change is marked as applied in the transaction that logs this call."""
    call.progress.change = change.model_copy(update={"state": "applied", "result": result})
    call.progress.replayed = replayed
    fields = {"change_id": change.id, "undoable": change.undoable, "replayed": replayed}
    return Receipt(fields, change.operation.diff, change.undoes_tool or change.tool, change.operation.owners)


def _begin(call: Call, choose: Callable[[Transaction], Change], state: Transaction) -> Change:
    if call.budget and (refusal := call.budget.refusal(state)):
        raise refusal
    change = choose(state)
    if call.budget:
        call.budget.spend(state, 1)
    stored = state.change(change.id)
    if stored and stored.state in ("applied", "undone"):
        return stored
    if stored and stored.state == "started" and not stored.given_up:  # its intent is in the log already
        change = stored
    else:
        change = _log_intent(
            state, call, change.model_copy(update={"given_up": False, "tool_call_id": call.request.id})
        )
    now = time.time()
    until = max(min(call.caller.expires_at, now + LONGEST_WATCH), (stored or change).may_land_until)
    change = change.model_copy(update={"at": now, "may_land_until": until})
    state.save_change(change)
    return change


def _log_intent(state: Transaction, call: Call, change: Change) -> Change:
    entry = call.describe(None)
    entry.kind = "intent"
    entry.proposal, entry.change = save_progress(state, Progress(change=change), call.services.keys)
    return change.model_copy(update={"run_id": append(state, entry, named_run(call.request.meta))})
