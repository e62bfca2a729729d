"""A proposal as the desk shows it, on its pages and in its API alike."""

import time
from typing import Any

from crmguard_server.audit.entry import timestamp
from crmguard_server.call import Foundation
from crmguard_server.gate.approvers import Shown
from crmguard_server.operation import Operation
from crmguard_server.store.states import SHARE, Proposal


def describe(operation: Operation) -> dict[str, Any]:
    """A value that the tool has left out of its diff is shown all the same."""
    shown = operation.model_dump(include={"title", "touched", "diff", "about", "headings"})
    return shown | {"also_sent": operation.values_outside_the_diff}


def summary(proposal: Proposal, *, with_comment: bool) -> dict[str, Any]:
    """It holds no text by the agent. An approver's comment may quote some, so not everybody gets that."""
    return {
        "proposal_id": proposal.id,
        "title": proposal.operation.title,
        "status": proposal.status,
        "outcome": outcome(proposal),
        "operation_class": proposal.operation_class,
        "requested_by": proposal.person,
        "flow": proposal.account,
        "created_at": timestamp(proposal.created_at),
        "decision": decision(proposal),
        "decided_by": proposal.decided_by,
        "decided_at": proposal.decided_at and timestamp(proposal.decided_at),
        "comment": proposal.comment if with_comment else "",
    }


def whole(base: Foundation, shown: Shown) -> dict[str, Any]:
    proposal = shown.proposal
    return {
        **summary(proposal, with_comment=shown.with_text),
        **describe(proposal.operation),
        "tool": proposal.tool,
        "digest": proposal.digest(base.keys),
        "undo_cost": proposal.undo_cost,
        "may_race": not base.checks.capabilities.conditional_writes,
        "carries_text": proposal.carries_text,
        "reason_withheld": not shown.with_text,
        "reason": proposal.reason if shown.with_text else "",
        "had_read": proposal.had_read if shown.with_text else [],
        "expires_at": timestamp(proposal.expires_at),
        "seconds_left": int(proposal.expires_at - time.time()),
    }


def decision(proposal: Proposal) -> str | None:
    if proposal.withdrawn:
        return "withdrawn"
    if proposal.state == "rejected":
        return "rejected"
    return "approved" if proposal.decided_by else None


def outcome(proposal: Proposal) -> str:
    """What has come of it, in a sentence."""
    approved = f"{'Released' if proposal.operation_class == SHARE else 'Approved'} by {proposal.decided_by}"
    moved = timestamp(proposal.moved_at)[11:16] + " UTC" if proposal.moved_at else "a time that was not kept"
    if proposal.withdrawn:
        return f"{approved}, who withdrew that at {moved}. Nothing was changed."
    if proposal.decided_by is None:
        return {
            "pending": "Waiting for a decision.",
            "expired": "Expired before anybody decided. Nothing was changed.",
            "stale": "The record has changed, or a person in this was disabled. It can no longer be approved.",
        }[proposal.status]
    return {
        "approved": f"{approved}. The agent may now execute it, once.",
        "executing": f"{approved}, and sent to the CRM, which has not confirmed it yet.",
        "executed": f"{approved}, and executed at {moved}.",
        "rejected": f"Rejected by {proposal.decided_by}. Nothing was changed.",
        "expired": f"{approved}, but it expired before it was executed.",
        "stale": f"{approved}, but the record or somebody's rights have changed since, so it was not executed.",
    }[proposal.status]
