"""What the audit log says of a proposal and of a change: ids, names and digests, but no value."""

from typing import Any

from crmguard_server.audit.entry import timestamp
from crmguard_server.keys import Keys
from crmguard_server.writes.operation import Operation
from crmguard_server.writes.states import Change, Proposal


def of_proposal(proposal: Proposal, keys: Keys, executed: Operation | None = None) -> dict[str, Any]:
    approved = proposal.approved_digest is not None
    return _shape(proposal.operation) | {
        "proposal_id": proposal.id,
        "status": proposal.status,
        "tool": proposal.tool,
        "tool_version": proposal.tool_version,
        "operation_class": proposal.operation_class,
        "requested_by": proposal.person,
        "digest": proposal.operation.digest(keys),
        "approved_by": proposal.decided_by if approved else None,
        "approved_at": timestamp(proposal.decided_at) if approved and proposal.decided_at else None,
        "approved_digest": proposal.approved_digest,
        "executed_digest": executed and executed.digest(keys),
    }


def of_change(change: Change, *, replayed: bool = False) -> dict[str, Any]:
    return _shape(change.operation) | {
        "change_id": change.id,
        "state": change.state,
        "tool": change.tool,
        "tool_version": change.tool_version,
        "result": change.result and change.result.model_dump(),
        "undoable": change.undoable,
        "undoes": change.operation.undoes,
        "replayed": replayed,
    }


def _shape(operation: Operation) -> dict[str, Any]:
    return {
        "records": [each.model_dump() for each in operation.touched],
        "fields": [line.field for line in operation.diff],
    }
