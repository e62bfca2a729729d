"""What has been decided before: by one person, for one person, or about one record."""

import math
from typing import Any, Literal

from crmguard_server.call import Foundation
from crmguard_server.desk import views
from crmguard_server.desk.standing import as_they_stand
from crmguard_server.gate.outcomes import is_the_same
from crmguard_server.store.queries import Queries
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
    page = await as_they_stand(base, found[:PAGE])
    # The comment is the person's own, or was written for their agent to read.
    items = [views.summary(each, with_comment=True) for each in page]
    return {"items": items, "next": positions[PAGE - 1] if len(found) > PAGE else None}


async def earlier_decisions(base: Foundation, person: str, proposal: Proposal) -> list[dict[str, Any]]:
    """So that a rejected change cannot be shopped around until somebody approves it.

    Nothing later than this one's own decision is told, since its approver may have lost sight of the record by then.
    """
    sight, until = await base.checks.sight(person), proposal.decided_at or math.inf

    def look(state: Queries) -> list[Proposal]:
        on_its_records = [each for record in proposal.operation.touched for each in state.decided_on(record, PAGE)]
        elsewhere = [
            each
            for each in state.asked_by(proposal.person, math.inf, PAGE)
            if _sends_the_same(each, proposal) and sight.covers(each.operation.owners)
        ]
        return list({each.id: each for each in (*on_its_records, *elsewhere)}.values())

    others = [
        each
        for each in await base.store.read(look)
        if (each.decided_at or math.inf) < until and (each.operation_class != SHARE or sight.covers(each.tells_of))
    ]
    same = {
        each.id for each in others if is_the_same(each.operation, proposal.operation) or _sends_the_same(each, proposal)
    }
    others.sort(key=lambda each: (each.id in same, each.decided_at), reverse=True)
    return [
        views.summary(each, with_comment=sight.covers(each.had_read)) | {"same_change": each.id in same}
        for each in await as_they_stand(base, others[:EARLIER])
    ]


def _sends_the_same(one: Proposal, other: Proposal) -> bool:
    """What is sent, such as an email, can reach the same address by way of another record."""
    is_sent = one.operation_class != SHARE and all(line.before is None for line in one.operation.diff)
    return is_sent and one.tool == other.tool and _folded(one) == _folded(other)


def _folded(proposal: Proposal) -> list[str]:
    return [(line.after or "").casefold() for line in proposal.operation.diff]
