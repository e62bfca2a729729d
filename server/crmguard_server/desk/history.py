"""What has been decided before: by one person, for one person, or about one record."""

from typing import Any, Literal

from crmguard_server.call import Foundation
from crmguard_server.desk import views
from crmguard_server.desk.decisions import AWAITED
from crmguard_server.gate.outcomes import is_the_same
from crmguard_server.gate.staleness import stale_among
from crmguard_server.store.states import SHARE, Proposal

PAGE, EARLIER = 50, 5
Side = Literal["decided", "asked"]


async def of_person(base: Foundation, person: str, side: Side, before: float) -> dict[str, Any]:
    """One page, the latest first. `next` is the `before` of the page after it."""
    await base.checks.sight(person)  # which refuses a person who has been disabled
    if side == "decided":
        found = await base.store.read(lambda state: state.decided_by(person, before, PAGE + 1))
        positions = [each.decided_at for each in found]
    else:
        found = await base.store.read(lambda state: state.asked_by(person, before, PAGE + 1))
        positions = [each.expires_at for each in found]
    stale = await stale_among(base, [each for each in found[:PAGE] if each.status in AWAITED])
    page = [each.moved_to("stale") if each.id in stale else each for each in found[:PAGE]]
    # The comment is the person's own, or was written for their agent to read.
    items = [views.summary(each, with_comment=True) for each in page]
    return {"items": items, "next": positions[PAGE - 1] if len(found) > PAGE else None}


async def earlier_decisions(base: Foundation, person: str, proposal: Proposal) -> list[dict[str, Any]]:
    """On the same records, so that a rejected change cannot be shopped around until somebody approves it."""
    sight = await base.checks.sight(person)
    found = await base.store.read(
        lambda state: [each for record in proposal.operation.touched for each in state.decided_on(record, PAGE)]
    )
    others = [
        each
        for each in found
        if each.id != proposal.id and (each.operation_class != SHARE or sight.covers(each.tells_of))
    ]
    same = {each.id for each in others if is_the_same(each.operation, proposal.operation)}
    others.sort(key=lambda each: (each.id in same, each.decided_at), reverse=True)
    return [
        views.summary(each, with_comment=sight.covers(each.had_read)) | {"same_change": each.id in same}
        for each in others[:EARLIER]
    ]
