"""Who sees which proposal, and what a decision does. The pages and the API both come through here."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, Field

from crmguard_server.audit import facts
from crmguard_server.audit.entry import DECISIONS_A_DAY, Entry, new_entry
from crmguard_server.audit.log import append
from crmguard_server.call import Foundation
from crmguard_server.desk import views
from crmguard_server.desk.standing import as_they_stand
from crmguard_server.gate.approvers import Shown, shown_to
from crmguard_server.gate.staleness import is_on_its_way
from crmguard_server.refusal import Refusal
from crmguard_server.store.states import AWAITED, SHARE, Proposal
from crmguard_server.store.transaction import Transaction

DAY = 86400
MAX_COMMENT = 1_000


def _one_character_a_line_break(text: object) -> object:
    """A browser counts a line break as one character, and sends it as two."""
    return text.replace("\r\n", "\n") if isinstance(text, str) else text


class Decision(BaseModel):
    decision: Literal["approve", "reject"]
    digest: str = Field(max_length=64, description="Of the operation that was on screen.")
    comment: Annotated[str, Field(max_length=MAX_COMMENT), BeforeValidator(_one_character_a_line_break)] = ""


@dataclass(frozen=True)
class Desk:
    base: Foundation

    async def waiting(self, person: str) -> list[Shown]:
        now = time.time()
        pending = await self.base.store.read(lambda state: state.pending_proposals(now))
        shown = await self._up_to_date(person, await shown_to(self.base.checks, person, pending))
        return [each for each in shown if each.proposal.status == "pending"]

    async def find(self, person: str, proposal_id: str) -> Shown:
        """A proposal is unmasked here, so only somebody who may decide it gets to see it."""
        proposal = await self.base.store.read(lambda state: state.proposal(proposal_id))
        published = [proposal] if proposal and proposal.state != "draft" else []
        if shown := await shown_to(self.base.checks, person, published):
            return (await self._up_to_date(person, shown))[0]
        if proposal and proposal.person == person and proposal.operation_class != SHARE:
            message = (
                "This is your own request, and so for a second person to decide. Your history shows how it stands."
            )
            raise Refusal("self_approval", message)
        raise Refusal("not_found", "No such proposal is waiting for you. Its record may have a new owner.")

    async def decide(self, person: str, proposal_id: str, decision: Decision) -> Shown:
        return await self._move(person, proposal_id, decision.decision, partial(self._decided, person, decision))

    async def withdraw(self, person: str, proposal_id: str) -> Shown:
        return await self._move(person, proposal_id, "withdraw", partial(self._withdrawn, person))

    async def fatigue_warning(self, person: str) -> str | None:
        since = time.time() - DAY
        count = await self.base.store.read(lambda state: state.decisions_by(person, since))
        if count <= DECISIONS_A_DAY:
            return None
        return (
            f"You have made {count} decisions in a day. Past {DECISIONS_A_DAY}, approving becomes a reflex. "
            "Ask for the class of operation to be narrowed, or made automatic with undo."
        )

    async def _move(
        self, person: str, proposal_id: str, verb: str, move: Callable[[Proposal, Transaction], Proposal]
    ) -> Shown:
        """The move runs under the store's lock, as an execution's claim does, so any race has one winner."""
        entry = new_entry("decision", "desk", outcome="ok", on_behalf_of=person, method=verb)

        def commit(state: Transaction) -> Proposal:
            stored = state.proposal(proposal_id)
            assert stored is not None
            return self._save(state, move(stored, state), entry)

        try:
            shown = await self.find(person, proposal_id)
            return Shown(await self.base.store.write(commit), shown.with_text)
        except Refusal as refusal:
            proposal = await self.base.store.read(lambda state: state.proposal(proposal_id))
            entry.proposal = facts.of_proposal(proposal, self.base.keys) if proposal else None
            await self.base.log.record(replace(entry, outcome=refusal.outcome, code=refusal.code, stopped_at="desk"))
            raise

    def _decided(self, person: str, decision: Decision, proposal: Proposal, state: Transaction) -> Proposal:
        if proposal.status == "expired":
            raise Refusal("proposal_expired", "This proposal has expired. The agent must propose it again.")
        if proposal.decided_by:
            raise Refusal("already_decided", f"This has been decided already. {views.outcome(proposal)}")
        if proposal.state == "stale":
            raise Refusal("record_changed", views.outcome(proposal))
        if decision.digest != proposal.digest(self.base.keys):
            raise Refusal("diff_mismatch", "This is not the operation that was on your screen. Look at it again.")
        decided = {"decided_by": person, "decided_at": time.time(), "comment": decision.comment}
        if decision.decision == "approve":
            return proposal.moved_to("approved", approved_digest=decision.digest, **decided)
        return proposal.moved_to("rejected", **decided)

    def _withdrawn(self, person: str, proposal: Proposal, state: Transaction) -> Proposal:
        if proposal.decided_by != person or views.decision(proposal) == "rejected":
            raise Refusal("cannot_withdraw", f"You have given no approval to withdraw. {views.outcome(proposal)}")
        if is_on_its_way(self.base, state, proposal):
            raise Refusal("cannot_withdraw", "It is too late to withdraw this. It has been sent to the CRM.")
        if proposal.status != "approved":
            raise Refusal("cannot_withdraw", f"It is too late to withdraw this. {views.outcome(proposal)}")
        return proposal.moved_to("rejected", withdrawn=True, approved_digest=None, comment="")

    async def _up_to_date(self, person: str, shown: list[Shown]) -> list[Shown]:
        """What is found stale is stored as stale."""
        current = await as_they_stand(self.base, [each.proposal for each in shown])
        awaited = {each.proposal.id for each in shown if each.proposal.state in AWAITED}
        stale = {each.id for each in current if each.state == "stale" and each.id in awaited}
        marked = await self.base.store.write(partial(self._mark_stale, person, stale)) if stale else {}
        return [Shown(marked.get(now.id, now), was.with_text) for was, now in zip(shown, current, strict=True)]

    def _mark_stale(self, person: str, ids: set[str], state: Transaction) -> dict[str, Proposal]:
        marked = {}
        for proposal in filter(None, map(state.proposal, ids)):
            marked[proposal.id] = proposal
            # The edit may have been its own execution, which began after the first look.
            if proposal.state in AWAITED and not is_on_its_way(self.base, state, proposal):
                entry = new_entry("decision", "desk", outcome="refused", on_behalf_of=person, method="view")
                entry.code, entry.stopped_at = "record_changed", "desk"
                marked[proposal.id] = self._save(state, proposal.moved_to("stale"), entry)
        return marked

    def _save(self, state: Transaction, proposal: Proposal, entry: Entry) -> Proposal:
        state.save_proposal(proposal)
        append(state, replace(entry, proposal=facts.of_proposal(proposal, self.base.keys)))
        return proposal
