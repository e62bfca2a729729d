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
from crmguard_server.state.sql import Queries, Transaction
from crmguard_server.writes import approvers, changes, facts
from crmguard_server.writes.operation import Touched
from crmguard_server.writes.own_edits import own_edits_after
from crmguard_server.writes.states import SHARE, Change, Proposal, State


def approval_token(proposal: Proposal, keys: Keys) -> str:
    """It is derived from the approval, so it fits no other proposal, approver, operation or record version."""
    approval = (proposal.id, proposal.decided_by, proposal.approved_digest)
    return f"apt_{keys.digest('approval', repr(approval))}"


async def own_proposal(call: Call, proposal_id: str) -> Proposal:
    await call.crm.confirm_access()
    proposal = await call.services.store.read(lambda state: state.proposal(proposal_id))
    if proposal is None or (proposal.account, proposal.person) != call.caller.identity:
        raise _refusal("not_found", "You have no such proposal. Use the proposal_id that you were given.")
    call.facts = {"proposal": facts.of_proposal(proposal, call.services.keys)}
    return proposal


async def brought_up_to_date(call: Call, proposal: Proposal) -> Proposal:
    """A proposal that can no longer be carried out is stale, and nobody should wait for it."""
    may_look = proposal.scope is None or proposal.scope in call.caller.scopes
    if proposal.status not in ("pending", "approved") or not may_look or await _current(call, proposal):
        return proposal
    return await call.services.store.write(partial(_mark_stale, call, proposal.id, ("pending", "approved")))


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
        versions = await _check_again(call, proposal)
        return await changes.make(call, partial(_claim, call, proposal.id, change_id, versions))
    except Refusal as refusal:
        # What looked like somebody's edit may have been a simultaneous execution of this very proposal.
        if refusal.outcome == "refused" and (earlier := await _earlier_result(call, change_id)):
            return earlier
        if refusal.code not in ("record_changed", "not_found"):
            raise
        call.effects.append(partial(_mark_stale, call, proposal.id, ("approved", "executing")))
        raise record_changed(refusal.stopped_at or "gate") from None


async def _earlier_result(call: Call, change_id: str) -> dict[str, Any] | None:
    change = await call.services.store.read(lambda state: state.change(change_id))
    result = change and (change.result or await call.services.checks.applied(change_id))
    if not (change and result):
        return None
    return changes.finished(call, change, result, replayed=True)


async def _check_again(call: Call, proposal: Proposal) -> list[Touched]:
    """Returns the versions for the write to expect."""
    if refusal := _unusable(proposal):
        raise refusal
    versions = await _current(call, proposal)
    if versions is None:
        raise record_changed("gate")
    if not await approvers.still_may(call.services.checks, proposal):
        raise _refusal("not_approved", "The approver no longer has the right to approve this. Tell the person.")
    return versions


async def _current(call: Call, proposal: Proposal) -> list[Touched] | None:
    """The touched records, if the proposal still fits them. Reading as the requester checks the requester's right."""
    versions = await call.services.store.read(partial(_expected_versions, proposal))
    for expected in versions:
        record = await call.crm.find(expected.type, expected.id)
        if record is None or record.version != expected.version:
            return None
    return versions if await call.crm.is_possible(proposal.operation) else None


def _expected_versions(proposal: Proposal, state: Queries) -> list[Touched]:
    """Held text would have been written at once, so the agent's reversible edits of other fields do not void it."""
    first, *others = proposal.operation.touched
    if proposal.operation_class == SHARE:
        edits, end = own_edits_after(state, (proposal.account, proposal.person), first)
        fields = {line.field for edit in edits for line in edit.operation.diff}
        reversible = all(edit.undoable or edit.operation.undoes for edit in edits)
        if reversible and fields.isdisjoint(line.field for line in proposal.operation.diff):
            return [end, *others]
    return [first, *others]


def _claim(call: Call, proposal_id: str, change_id: str, versions: list[Touched], state: Transaction) -> Change:
    proposal = state.proposal(proposal_id)
    assert proposal is not None
    if refusal := _unusable(proposal):  # time has passed since the checks
        raise refusal
    shared = proposal.operation_class == SHARE
    return Change(
        id=change_id,
        account=proposal.account,
        person=proposal.person,
        fingerprint=proposal.request if shared else proposal.id,
        tool=proposal.tool,
        tool_version=proposal.tool_version,
        operation=proposal.operation,
        rebased=versions,
        undoable=shared,
        proposal_id=proposal.id,
        tool_call_id=call.id,
        at=time.time(),
    )


def _mark_stale(call: Call, proposal_id: str, if_in: tuple[State, ...], state: Transaction) -> Proposal:
    proposal = state.proposal(proposal_id)
    assert proposal is not None
    if proposal.state in if_in:
        state.save_proposal(proposal := proposal.moved_to("stale"))
    call.facts = call.facts | {"proposal": facts.of_proposal(proposal, call.services.keys)}
    return proposal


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
