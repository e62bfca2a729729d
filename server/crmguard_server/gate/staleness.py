"""Whether a proposal still fits its records."""

from collections.abc import Sequence
from functools import partial

from crmguard_server.call import Call, Foundation
from crmguard_server.gate.own_edits import own_edits_after
from crmguard_server.operation import Touched
from crmguard_server.refusal import BadReply, NotFound
from crmguard_server.store.queries import Queries
from crmguard_server.store.states import SHARE, Proposal


async def current_versions(call: Call, proposal: Proposal) -> list[Touched] | None:
    """`None` if it is stale. Raises `NotFound` if it fits, but this caller or this token may not see its records."""
    versions = await call.services.store.read(partial(_expected_versions, proposal))
    records = [await call.crm.find(expected.type, expected.id) for expected in versions]
    if not call.crm.capabilities.visibility:
        sight = await call.crm.sight(call.caller.person)
        records = [record if record and sight.covers(proposal.operation.owners) else None for record in records]
    if None in records and not await stale_among(call.services, [proposal]):
        raise NotFound
    fits = all(expected.is_still(record) for expected, record in zip(versions, records, strict=True))
    return versions if fits and not await call.crm.obstacle(proposal.operation) else None


async def stale_among(base: Foundation, proposals: Sequence[Proposal]) -> set[str]:
    """The ids of those that could no longer be executed. The server asks this for itself, with no caller."""
    if not proposals:
        return set()
    expected = await base.store.read(lambda state: [_expected_versions(each, state) for each in proposals])
    asked = [
        (each.person, each.operation.model_copy(update={"touched": touched}))
        for each, touched in zip(proposals, expected, strict=True)
    ]
    fit = await base.checks.still_fit(asked)
    if len(fit) != len(asked):
        raise BadReply
    return {each.id for each, fits in zip(proposals, fit, strict=True) if not fits}


def is_on_its_way(base: Foundation, state: Queries, proposal: Proposal) -> bool:
    """A write that was sent and never answered may still land. An edit of its record may then be that very write."""
    sent = proposal.state == "approved" and state.change(proposal.change_id(base.keys))
    return bool(sent and sent.in_doubt)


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
