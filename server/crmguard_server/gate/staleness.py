"""Whether a proposal still fits its records."""

from functools import partial

from crmguard_server.call import Call
from crmguard_server.gate.own_edits import own_edits_after
from crmguard_server.operation import Touched
from crmguard_server.store.queries import Queries
from crmguard_server.store.states import SHARE, Proposal


async def current_versions(call: Call, proposal: Proposal) -> list[Touched] | None:
    """`None` if it is stale. Reading the records as the requester checks the requester's right too."""
    versions = await call.services.store.read(partial(_expected_versions, proposal))
    for expected in versions:
        record = await call.crm.find(expected.type, expected.id)
        if record is None or record.version != expected.version:
            return None
    if not call.crm.capabilities.visibility:
        sight = await call.crm.sight(call.caller.person)
        if not sight.covers(proposal.operation.owners):
            return None
    return None if await call.crm.obstacle(proposal.operation) else versions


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
