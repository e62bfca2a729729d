"""Prevents an irreversible write without a second person: the planned operation is stored as a proposal instead."""

import secrets
import time
from functools import partial
from typing import Any

from crmguard_server.audit.entry import timestamp
from crmguard_server.call import Call
from crmguard_server.refusal import Refusal
from crmguard_server.state.sql import Transaction
from crmguard_server.writes import facts
from crmguard_server.writes.operation import Operation
from crmguard_server.writes.states import Proposal


async def hold_for_approval(call: Call) -> None:
    if isinstance(call.found, Operation) and call.tool.undo.operation_class:
        proposal = await call.services.store.write(partial(_find_or_draft, call, call.found))
        call.effects.append(partial(_publish, call, proposal.id))
        call.found = view(call, proposal)


def view(call: Call, proposal: Proposal) -> dict[str, Any]:
    return proposal.model_dump(include={"reason", "idempotency_key", "decided_by", "comment"}) | {
        "proposal_id": proposal.id,
        "status": proposal.status,
        "diff": [line.model_dump() for line in proposal.operation.diff],
        "expires_at": timestamp(proposal.expires_at),
        "desk_url": f"{call.settings.desk_url.rstrip('/')}/proposals/{proposal.id}",
    }


def _find_or_draft(call: Call, operation: Operation, state: Transaction) -> Proposal:
    now, limit = time.time(), call.settings.proposal_limit
    fingerprint = call.services.keys.digest(
        "proposal", call.caller.account + operation.model_dump_json(exclude={"leaves"})
    )
    waiting = state.open_proposals_of(call.caller.person, now)
    if same := state.proposal(waiting.get(fingerprint)):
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
        fingerprint=fingerprint,
        tool=call.tool.name,
        tool_version=call.tool.version,
        scope=call.tool.scope,
        operation_class=call.tool.undo.operation_class,
        undo_cost=call.tool.undo.cost,
        operation=operation,
        reason=getattr(call.arguments, "reason", ""),
        idempotency_key=f"key_{secrets.token_hex(12)}",
        created_at=now,
        expires_at=now + call.settings.proposal_ttl,
    )
    state.save_proposal(proposal)
    return proposal


def _publish(call: Call, proposal_id: str, state: Transaction) -> None:
    proposal = state.proposal(proposal_id)
    if proposal and not call.refusal:
        if proposal.state == "draft":
            state.save_proposal(proposal.moved_to("pending"))
        call.facts = {"proposal": facts.of_proposal(proposal, call.services.keys)}
