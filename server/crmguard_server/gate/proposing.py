"""Stores a planned operation as a proposal, with what its agent had read."""

import secrets
import time
from functools import partial

from crmguard_server.audit.entry import timestamp
from crmguard_server.call import Call
from crmguard_server.gate.changes import fingerprint
from crmguard_server.gate.plans import Receipt
from crmguard_server.operation import Operation
from crmguard_server.records import UNKNOWN_OWNER
from crmguard_server.refusal import Refusal
from crmguard_server.store.states import SHARE, Proposal
from crmguard_server.store.transaction import Transaction

SHARING_COST = "The text can be removed again, but whoever has read it will remember."


async def had_read(call: Call) -> set[str]:
    """The owners whose records this person's agents have received within the window, through any flow."""
    person, since = call.caller.person, time.time() - call.settings.budget_window
    owners = await call.services.store.read(lambda state: state.delivered(person, since))
    if UNKNOWN_OWNER in owners:
        sight = await call.services.checks.sight(person)
        if not sight.everybody:
            return (owners - {UNKNOWN_OWNER}).union(sight.owners)
    return owners


def carries_text(call: Call, operation: Operation) -> bool:
    """Whether the agent has put words of its own into the operation. Naming a record is not that."""
    texts = {name: getattr(call.arguments, name) for name in call.tool.text_arguments}
    if call.tool.gated and isinstance(reason := texts.get("reason"), str) and not operation.mentions(reason):
        del texts["reason"]  # it is stored apart, and can be withheld from an approver
    ids = [record.id for record in operation.touched]
    return any(text is not None and text not in ids for text in texts.values())


async def propose(call: Call, operation: Operation, operation_class: str, owners: set[str]) -> Receipt:
    """It stays a draft until the call is logged, so the desk never shows what the log does not have."""
    proposal = await call.services.store.write(partial(_find_or_draft, call, operation, operation_class, owners))
    call.progress.proposal_id = proposal.id
    return receipt(call, proposal)


def receipt(call: Call, proposal: Proposal) -> Receipt:
    fields = proposal.model_dump(include={"reason", "idempotency_key", "decided_by", "comment"}) | {
        "proposal_id": proposal.id,
        "status": proposal.status,
        "expires_at": timestamp(proposal.expires_at),
        "desk_url": f"{call.settings.desk_url.rstrip('/')}/proposals/{proposal.id}",
    }
    return Receipt(fields, proposal.operation.diff, proposal.tool, proposal.tells_of, proposal.operation.touched)


def _find_or_draft(
    call: Call, operation: Operation, operation_class: str, owners: set[str], state: Transaction
) -> Proposal:
    if call.budget and (refusal := call.budget.refusal(state)):
        raise refusal  # its draft, which nobody could see or decide, would count among the open proposals
    now, limit = state.now, call.settings.proposal_limit
    same_change = call.services.keys.digest("proposal", call.caller.account + operation.as_approved())
    if operation_class == SHARE:  # the agent's own edits change the version, and leave held text valid
        same_change = fingerprint(call)
    waiting = state.open_proposals_of(call.caller.person, now)
    if same := state.proposal(waiting.get(same_change)):
        return same
    if len(waiting) >= limit:
        message = (
            f"This person already has {limit} open proposals. Wait until some are decided and executed, or expire."
        )
        raise Refusal("too_many_proposals", message, limit=limit)
    proposal = Proposal(
        id=f"prp_{secrets.token_hex(12)}",
        account=call.caller.account,
        person=call.caller.person,
        fingerprint=same_change,
        tool=call.tool.name,
        tool_version=call.tool.version,
        scope=call.tool.scope,
        operation_class=operation_class,
        undo_cost=SHARING_COST if operation_class == SHARE else call.tool.undo.cost,
        operation=operation,
        reason=getattr(call.arguments, "reason", ""),
        had_read=sorted(owners),
        carries_text=carries_text(call, operation),
        request=fingerprint(call),
        idempotency_key=f"key_{secrets.token_hex(12)}",
        created_at=now,
        expires_at=now + call.settings.proposal_ttl,
    )
    state.save_proposal(proposal)
    return proposal
