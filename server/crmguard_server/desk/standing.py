"""How proposals stand now, which the stored state alone does not say."""

from collections.abc import Sequence

from crmguard_server.call import Foundation
from crmguard_server.gate.approvers import still_may
from crmguard_server.gate.staleness import is_on_its_way, stale_among
from crmguard_server.store.queries import Queries
from crmguard_server.store.states import AWAITED, Proposal


async def as_they_stand(base: Foundation, proposals: Sequence[Proposal]) -> list[Proposal]:
    """Stores nothing. One that could no longer be executed comes back as stale."""
    current = await base.store.read(lambda state: [_with_its_write(base, state, each) for each in proposals])
    awaited = [each for each in current if each.status in AWAITED]
    stale = await stale_among(base, awaited)
    for each in awaited:
        if each.state == "approved" and each.id not in stale and not await still_may(base.checks, each):
            stale.add(each.id)
    return [each.moved_to("stale") if each.id in stale else each for each in current]


def _with_its_write(base: Foundation, state: Queries, proposal: Proposal) -> Proposal:
    return proposal.model_copy(update={"state": "executing"}) if is_on_its_way(base, state, proposal) else proposal
