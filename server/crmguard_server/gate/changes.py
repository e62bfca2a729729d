"""Makes a write happen once: log the intent, send it with its key, and log the result. A crash may come at any step."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from crmguard_server.audit.log import append
from crmguard_server.audit.run_ids import named_run
from crmguard_server.call import Call
from crmguard_server.connector import Written
from crmguard_server.gate import outcomes
from crmguard_server.gate.plans import Receipt
from crmguard_server.gate.progress import save_progress
from crmguard_server.operation import Touched
from crmguard_server.refusal import OutcomeUnknown, RecordChanged, Refusal
from crmguard_server.store.states import Change, Progress
from crmguard_server.store.transaction import Transaction

logger = logging.getLogger(__name__)
LONGEST_WATCH = 3600
"""Seconds. However long a token lasts, the CRM is not asked about a lost write for ever."""


def fingerprint(call: Call) -> str:
    """Equal for one caller's identical calls."""
    asked = (call.caller.identity, call.tool.name, call.arguments.model_dump())
    return call.services.keys.digest("change", repr(asked))


async def make(call: Call, choose: Callable[[Transaction], Change]) -> Receipt:
    """`choose` runs under the store's lock. It returns a new change, or an earlier one that this call repeats."""
    change, is_first = await call.services.store.write(partial(_begin, call, choose))
    call.budget = None  # it has been paid, so no spent budget can hide what happens next
    if change.result:
        return finished(call, change, change.result, replayed=True)
    call.progress.change_id = change.id
    can = call.crm.capabilities
    can_simply_resend = can.idempotency_keys and can.conditional_writes
    if not is_first and not can_simply_resend and (earlier := await earlier_result(call, change)):
        return earlier
    if not can.conditional_writes:
        await _read_again(call, change, is_first)
    written = await (_send_with_key if can.idempotency_keys else _send_once)(call, change)
    return finished(call, change, Touched.of(written.record), replayed=written.replayed)


async def earlier_result(call: Call, change: Change) -> Receipt | None:
    """What came of an earlier attempt, or `None` if it is safe to send the write again."""
    result, has_keys = change.result, call.crm.capabilities.idempotency_keys
    if result is None and has_keys:
        result = await outcomes.landed(call.services, change)
    elif change.in_doubt:
        with suppress(Refusal):
            result = await outcomes.landed(call.services, change)
        if result is None:
            call.progress.change_id = change.id
            raise OutcomeUnknown(change.id)
    return finished(call, change, result, replayed=True) if result else None


async def _read_again(call: Call, change: Change, is_first: bool) -> None:
    """For a CRM that would write over any version. An edit between this read and the write is still overwritten."""
    try:
        for expected in change.to_send.touched:
            if (await call.crm.get(expected.type, expected.id)).version != expected.version:
                raise RecordChanged("write_once")
    except Refusal:
        if is_first:  # so no copy of it has ever been sent
            call.progress.change = change.model_copy(update={"state": "abandoned"})
        raise


async def _write(call: Call, change: Change) -> Written:
    return await call.services.connector_for(call.caller, call.crm.trace).write(change.to_send, change.id)


async def _send_with_key(call: Call, change: Change) -> Written:
    try:
        return await _write(call, change)
    except Refusal as refusal:
        # A version never comes back, so no copy of this write can land any more. After any other refusal one
        # still might, and `recovery.py` finds out.
        if refusal.code == "record_changed":
            call.progress.change = change.model_copy(update={"state": "abandoned"})
        raise


async def _send_once(call: Call, change: Change) -> Written:
    """For a CRM that could not tell a second copy from a second write."""
    try:
        return await _write(call, change)
    except Refusal as refusal:
        if refusal.proves_nothing_written:
            call.progress.change = change.model_copy(update={"state": "abandoned"})
            raise
    except Exception:
        logger.exception("The connector failed in the middle of a write")
    call.progress.change = change.model_copy(update={"state": "unknown"})
    raise OutcomeUnknown(change.id)


def finished(call: Call, change: Change, result: Touched, *, replayed: bool) -> Receipt:
    """The change is marked as applied in the transaction that logs this call."""
    call.progress.change = change.model_copy(update={"state": "applied", "result": result})
    call.progress.replayed = replayed
    fields = {"change_id": change.id, "undoable": change.undoable, "replayed": replayed}
    return Receipt(
        fields,
        change.operation.diff,
        change.undoes_tool or change.tool,
        change.operation.owners,
        change.to_send.touched,
    )


def _begin(call: Call, choose: Callable[[Transaction], Change], state: Transaction) -> tuple[Change, bool]:
    """The change, and whether no copy of it can be on its way."""
    if call.budget and (refusal := call.budget.refusal(state)):
        raise refusal
    change = choose(state)
    if call.budget:
        call.budget.spend(state, 1)
    stored = state.change(change.id)
    in_doubt = stored is not None and stored.in_doubt
    if stored and (stored.result or (in_doubt and not call.crm.capabilities.idempotency_keys)):
        return stored, False
    if stored and in_doubt and not stored.given_up:  # its intent is in the log already
        change = stored
    else:
        fresh = {"state": "started", "given_up": False, "tool_call_id": call.request.id}
        change = _log_intent(state, call, change.model_copy(update=fresh))
    now = time.time()
    until = max(min(call.caller.expires_at, now + LONGEST_WATCH), (stored or change).may_land_until)
    change = change.model_copy(update={"at": now, "first_sent": change.first_sent or now, "may_land_until": until})
    state.save_change(change)
    return change, not in_doubt


def _log_intent(state: Transaction, call: Call, change: Change) -> Change:
    entry = call.describe(None)
    entry.kind = "intent"
    entry.proposal, entry.change = save_progress(state, Progress(change=change), call.services.keys)
    return change.model_copy(update={"run_id": append(state, entry, named_run(call.request.meta))})
