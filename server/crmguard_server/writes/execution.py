"""Executes an approved proposal, exactly once."""

import hmac
import time
from functools import partial
from typing import Any

from crmguard_server.call import Call
from crmguard_server.crm import record_changed
from crmguard_server.guards.scope import require
from crmguard_server.keys import Keys
from crmguard_server.refusal import Refusal
from crmguard_server.state.sql import Transaction
from crmguard_server.writes import changes, facts
from crmguard_server.writes.states import MOVES, Change, Proposal


def approval_token(proposal: Proposal, keys: Keys) -> str:
    """It is derived from the approval, so it fits no other proposal, approver, operation or record version."""
    approval = (proposal.id, proposal.decided_by, proposal.approved_digest)
    return f"apt_{keys.digest('approval', repr(approval))}"


async def own_proposal(call: Call, proposal_id: str) -> Proposal:
    proposal = await call.services.store.read(lambda state: state.proposal(proposal_id))
    if proposal is None or (proposal.account, proposal.person) != call.caller.identity:
        raise _refusal("not_found", "You have no such proposal. Use the proposal_id that you were given.")
    call.facts = {"proposal": facts.of_proposal(proposal, call.services.keys)}
    return proposal


async def execute(call: Call, proposal: Proposal, token: str, idempotency_key: str) -> dict[str, Any]:
    keys = call.services.keys
    require(call, proposal.scope)
    if proposal.approved_digest != proposal.operation.digest(keys):
        raise _unusable(proposal) or _refusal("not_approved", "Nobody has approved this yet. Ask proposal_get later.")
    if not hmac.compare_digest(token.encode(), approval_token(proposal, keys).encode()):
        raise _refusal("not_approved", "That is not this proposal's approval_token. Get it from proposal_get.")
    if idempotency_key != proposal.idempotency_key:
        raise _refusal("invalid_arguments", "Pass the idempotency_key that came with the proposal, and no other.")

    # Not the key that the agent knows, or its person could use that at the CRM and pass another write off as this one.
    change_id = f"chg_{keys.digest('change', proposal.id)[:24]}"
    if earlier := await _earlier_result(call, change_id):
        return earlier
    try:
        await _check_again(call, proposal)
        return await changes.make(call, partial(_claim, call, proposal.id, change_id))
    except Refusal as refusal:
        # What looked like somebody's edit may have been a simultaneous execution of this very proposal.
        if refusal.outcome == "refused" and (earlier := await _earlier_result(call, change_id)):
            return earlier
        if refusal.code == "record_changed":
            call.effects.append(partial(_mark_stale, call, proposal.id))
        raise


async def _earlier_result(call: Call, change_id: str) -> dict[str, Any] | None:
    change = await call.services.store.read(lambda state: state.change(change_id))
    result = change and (change.result or await call.services.checks.applied(change_id))
    if not (change and result):
        return None
    call.effects.clear()  # the write has been paid for, and no spent budget may hide that it happened
    return changes.finished(call, change, result, replayed=True)


async def _check_again(call: Call, proposal: Proposal) -> None:
    if refusal := _unusable(proposal):
        raise refusal
    # Reading as the requester checks the requester's right too.
    for touched in proposal.operation.touched:
        if (await call.crm.get(touched.type, touched.id)).version != touched.version:
            raise record_changed("gate")
    if not all(await call.services.checks.may_approve(proposal.decided_by or "", [proposal])):
        raise _refusal("not_approved", "The approver no longer has the right to approve this. Tell the person.")


def _claim(call: Call, proposal_id: str, change_id: str, state: Transaction) -> Change:
    proposal = state.proposal(proposal_id)
    assert proposal is not None
    if refusal := _unusable(proposal):  # time has passed since the checks
        raise refusal
    return Change(
        id=change_id,
        account=proposal.account,
        person=proposal.person,
        fingerprint=proposal.id,
        tool=proposal.tool,
        tool_version=proposal.tool_version,
        operation=proposal.operation,
        undoable=False,
        proposal_id=proposal.id,
        tool_call_id=call.id,
        at=time.time(),
    )


def _mark_stale(call: Call, proposal_id: str, state: Transaction) -> None:
    proposal = state.proposal(proposal_id)
    if proposal and "stale" in MOVES[proposal.state]:
        state.save_proposal(proposal := proposal.moved_to("stale"))
        call.facts = call.facts | {"proposal": facts.of_proposal(proposal, call.services.keys)}


def _unusable(proposal: Proposal) -> Refusal | None:
    if proposal.state == "rejected":
        return _refusal("not_approved", "This proposal was rejected. Tell the person, and do not propose it again.")
    if proposal.state == "stale":
        return record_changed("gate")
    if proposal.expired:
        return _refusal("proposal_expired", "This proposal has expired. If it is still wanted, propose it again.")
    return None


def _refusal(code: str, message: str) -> Refusal:
    return Refusal(code, message, stopped_at="gate")
