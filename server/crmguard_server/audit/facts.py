"""What the audit log says of a proposal and of a change: ids, names and digests, but no value."""

from crmguard_server.audit.entry import ChangeFacts, ProposalFacts, RecordRef, WriteFacts, timestamp
from crmguard_server.config.keys import Keys
from crmguard_server.operation import Operation, Touched
from crmguard_server.store.states import Change, Proposal


def of_proposal(proposal: Proposal, keys: Keys, executed: Operation | None = None) -> ProposalFacts:
    approved = proposal.approved_digest is not None
    return {
        **shape_of(proposal),
        "proposal_id": proposal.id,
        "status": proposal.status,
        "operation_class": proposal.operation_class,
        "requested_by": proposal.person,
        "digest": proposal.digest(keys),
        "approved_by": proposal.decided_by if approved else None,
        "approved_at": timestamp(proposal.decided_at) if approved and proposal.decided_at else None,
        "approved_digest": proposal.approved_digest,
        "executed_digest": keys.digest("operation", executed.as_approved()) if executed else None,
    }


def of_change(change: Change, *, replayed: bool = False) -> ChangeFacts:
    facts: ChangeFacts = {
        **shape_of(change),  # type: ignore[typeddict-item]  # mypy cannot see that it leaves `settled_by` out
        "change_id": change.id,
        "state": change.state,
        "result": _reference(change.result) if change.result else None,
        "undoable": change.undoable,
        "undoes": change.operation.undoes,
        "replayed": replayed,
    }
    if change.settled_by:
        facts["settled_by"] = change.settled_by
    return facts


def shape_of(write: Proposal | Change) -> WriteFacts:
    return {
        "tool": write.tool,
        "tool_version": write.tool_version,
        "records": [_reference(each) for each in write.operation.touched],
        "fields": [line.field for line in write.operation.diff],
    }


def _reference(record: Touched) -> RecordRef:
    return {"type": record.type, "id": record.id, "version": record.version}
