"""Who may see a proposal, and so decide it. The desk asks, and so does the execution."""

from collections.abc import Sequence
from typing import NamedTuple

from crmguard_server.connector import Connector, Question
from crmguard_server.refusal import BadReply, Refusal
from crmguard_server.store.states import SHARE, Proposal


class Shown(NamedTuple):
    proposal: Proposal
    with_text: bool
    """Whether the viewer may see all that the agent had read, and so any text by it."""


async def shown_to(checks: Connector, person: str, proposals: Sequence[Proposal]) -> list[Shown]:
    """Those that this person may see. Raises `access_revoked` for one who has been disabled."""
    sight = await checks.sight(person)
    irreversible = [each for each in proposals if each.operation_class != SHARE and each.person != person]
    allowed = await _may_approve(checks, person, irreversible)
    # One who has decided has seen it, and a reassignment takes away the right that they approved it with.
    approvable = {each.id for each, yes in zip(irreversible, allowed, strict=True) if yes or each.decided_by == person}
    shown = []
    for proposal in proposals:
        with_text = sight.covers(proposal.had_read)
        if proposal.operation_class == SHARE:
            visible = sight.covers(proposal.tells_of)
        else:
            visible = proposal.id in approvable and (with_text or not proposal.carries_text)
        if visible:
            shown.append(Shown(proposal, with_text))
    return shown


async def still_may(checks: Connector, proposal: Proposal) -> bool:
    """Whether the person who approved it could approve it now."""
    approver = proposal.decided_by or ""
    try:
        if proposal.operation_class == SHARE:
            return (await checks.sight(approver)).covers(proposal.tells_of)
        return all(await _may_approve(checks, approver, [proposal]))
    except Refusal as refusal:
        if refusal.code != "access_revoked":
            raise
        return False


async def _may_approve(checks: Connector, person: str, proposals: Sequence[Proposal]) -> list[bool]:
    if not proposals:
        return []
    if not checks.capabilities.approval_rule:
        return await _owns_or_is_on_duty(checks, person, proposals)
    allowed = await checks.may_approve(person, [Question(each.operation_class, each.operation) for each in proposals])
    if len(allowed) != len(proposals) or not all(isinstance(answer, bool) for answer in allowed):
        raise BadReply
    return allowed


async def _owns_or_is_on_duty(checks: Connector, person: str, proposals: Sequence[Proposal]) -> list[bool]:
    sight, on_duty = await checks.sight(person), checks.settings.on_duty
    return [
        sight.covers(each.operation.owners)
        and (each.operation.owners == {person} or person in on_duty.get(each.operation_class, []))
        for each in proposals
    ]
