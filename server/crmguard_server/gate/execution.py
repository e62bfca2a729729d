"""Checks an approved proposal, and executes it exactly once."""

import hmac
import time
from functools import partial

from crmguard_server.call import Call
from crmguard_server.config.keys import Keys
from crmguard_server.gate import approvers, changes, staleness
from crmguard_server.gate.plans import Approved, Receipt
from crmguard_server.operation import Touched
from crmguard_server.refusal import RecordChanged, Refusal
from crmguard_server.store.states import SHARE, Change, Proposal
from crmguard_server.store.transaction import Transaction


def approval_token(proposal: Proposal, keys: Keys) -> str:
    """It is derived from the approval, so it fits no other proposal, approver, operation or record version."""
    approval = (proposal.id, proposal.decided_by, proposal.approved_digest)
    return f"apt_{keys.digest('approval', repr(approval))}"


async def plan(call: Call, proposal: Proposal, token: str, idempotency_key: str) -> Approved | Receipt:
    """Writes nothing. If the proposal has been executed already, it returns that result."""
    call.require_scope(proposal.scope)
    _check_ticket(proposal, token, idempotency_key, call.services.keys)
    if earlier := await _earlier_result(call, proposal):
        return earlier
    try:
        return Approved(proposal, await _check_again(call, proposal))
    except Refusal as refusal:
        return await _after_refusal(call, proposal, refusal)


async def execute(call: Call, approved: Approved) -> Receipt:
    try:
        receipt = await changes.make(call, partial(_claim, call, approved))
    except Refusal as refusal:
        return await _after_refusal(call, approved.proposal, refusal)
    return _executed(approved.proposal, receipt)


def _check_ticket(proposal: Proposal, token: str, idempotency_key: str, keys: Keys) -> None:
    if proposal.approved_digest != proposal.digest(keys):
        raise _unusable(proposal) or _refusal("not_approved", "Nobody has approved this yet. Ask proposal_get later.")
    if not hmac.compare_digest(token.encode(), approval_token(proposal, keys).encode()):
        if proposal.state == "stale":  # and so proposal_get no longer gives the token
            raise RecordChanged("gate")
        raise _refusal("not_approved", "That is not this proposal's approval_token. Get it from proposal_get.")
    if idempotency_key != proposal.idempotency_key:
        raise _refusal("invalid_arguments", "Pass the idempotency_key that came with the proposal, and no other.")


async def _check_again(call: Call, proposal: Proposal) -> list[Touched]:
    """Returns the versions for the write to expect."""
    if refusal := _unusable(proposal):
        raise refusal
    versions = await staleness.current_versions(call, proposal)
    if versions is None:
        raise RecordChanged("gate")
    if not await approvers.still_may(call.services.checks, proposal):
        call.progress.stale_if = ("approved",)  # so that it can be proposed again, for somebody else
        raise _refusal("not_approved", "The approver no longer has the right to approve this. Tell the person.")
    return versions


def _claim(call: Call, approved: Approved, state: Transaction) -> Change:
    proposal = state.proposal(approved.proposal.id)
    assert proposal is not None
    if refusal := _unusable(proposal):  # time has passed since the checks
        raise refusal
    shared = proposal.operation_class == SHARE
    return Change(
        id=proposal.change_id(call.services.keys),
        account=proposal.account,
        person=proposal.person,
        fingerprint=proposal.request if shared else proposal.id,
        tool=proposal.tool,
        tool_version=proposal.tool_version,
        operation=proposal.operation,
        rebased=approved.versions,
        undoable=shared,
        proposal_id=proposal.id,
        tool_call_id=call.request.id,
        at=time.time(),
    )


async def _after_refusal(call: Call, proposal: Proposal, refusal: Refusal) -> Receipt:
    # What looked like somebody's edit may have been a simultaneous execution of this very proposal.
    only_copy_refused = call.progress.change is not None and not call.crm.capabilities.idempotency_keys
    if refusal.outcome == "refused" and not only_copy_refused and (earlier := await _earlier_result(call, proposal)):
        return earlier
    was_sent = call.progress.change_id is not None  # the checks before had found every record
    if not (refusal.code == "record_changed" or (refusal.code == "not_found" and was_sent)):
        raise refusal
    call.progress.stale_if = ("approved", "executing")
    raise RecordChanged(refusal.stopped_at or "gate")


async def _earlier_result(call: Call, proposal: Proposal) -> Receipt | None:
    change_id = proposal.change_id(call.services.keys)
    change = await call.services.store.read(lambda state: state.change(change_id))
    earlier = await changes.earlier_result(call, change) if change else None
    return _executed(proposal, earlier) if earlier else None


def _executed(proposal: Proposal, receipt: Receipt) -> Receipt:
    fields = receipt.fields | {"proposal_id": proposal.id, "status": "executed"}
    return receipt._replace(fields=fields, owners=proposal.tells_of)


def _unusable(proposal: Proposal) -> Refusal | None:
    if proposal.state == "rejected":
        return _refusal("not_approved", "This proposal was rejected. Tell the person, and do not propose it again.")
    if proposal.state == "stale":
        return RecordChanged("gate")
    if proposal.expired:
        return _refusal("proposal_expired", "This proposal has expired. If it is still wanted, propose it again.")
    return None


def _refusal(code: str, message: str) -> Refusal:
    return Refusal(code, message, stopped_at="gate")
