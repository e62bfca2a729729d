"""Who sees which proposal, and what a decision does. The pages and the API both come through here."""

import time
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

from pydantic import BaseModel, Field

from crmguard_server.audit import facts
from crmguard_server.audit.entry import DECISIONS_A_DAY, Entry, new_entry, timestamp
from crmguard_server.audit.log import AuditLog, append
from crmguard_server.config.keys import Keys
from crmguard_server.connector import Connector
from crmguard_server.gate.approvers import Shown, shown_to
from crmguard_server.operation import Operation
from crmguard_server.refusal import Refusal
from crmguard_server.store.states import SHARE, Proposal
from crmguard_server.store.store import Store
from crmguard_server.store.transaction import Transaction

DAY = 86400


class Decision(BaseModel):
    decision: Literal["approve", "reject"]
    digest: str = Field(max_length=64, description="Of the operation that was on screen.")
    comment: str = Field("", max_length=1_000)


def describe(operation: Operation) -> dict[str, Any]:
    """A value that the tool has left out of its diff is shown all the same."""
    shown = operation.model_dump(include={"title", "touched", "diff", "about", "headings"})
    return shown | {"also_sent": operation.values_outside_the_diff}


@dataclass(frozen=True)
class Desk:
    store: Store
    log: AuditLog
    checks: Connector
    keys: Keys

    async def waiting(self, person: str) -> list[Shown]:
        pending = await self.store.read(lambda state: state.pending_proposals(time.time()))
        return await shown_to(self.checks, person, pending)

    async def find(self, person: str, proposal_id: str) -> Shown:
        """A proposal is unmasked here, so only somebody who may decide it gets to see it."""
        proposal = await self.store.read(lambda state: state.proposal(proposal_id))
        published = [proposal] if proposal and proposal.state != "draft" else []
        if shown := await shown_to(self.checks, person, published):
            return shown[0]
        if proposal and proposal.person == person and proposal.operation_class != SHARE:
            raise Refusal("self_approval", "This is your own request. A second person must decide it.")
        raise Refusal("not_found", "No such proposal is waiting for you.")

    async def decide(self, person: str, proposal_id: str, decision: Decision) -> Shown:
        entry = new_entry("decision", "desk", outcome="ok", on_behalf_of=person, method=decision.decision)
        try:
            shown = await self.find(person, proposal_id)
            return Shown(await self.store.write(partial(self._decide, entry, proposal_id, decision)), shown.with_text)
        except Refusal as refusal:
            proposal = await self.store.read(lambda state: state.proposal(proposal_id))
            entry.proposal = facts.of_proposal(proposal, self.keys) if proposal else None
            await self.log.record(replace(entry, outcome=refusal.outcome, code=refusal.code, stopped_at="desk"))
            raise

    async def fatigue_warning(self, person: str) -> str | None:
        count = await self.store.read(lambda state: state.decisions_by(person, time.time() - DAY))
        if count <= DECISIONS_A_DAY:
            return None
        return (
            f"You have made {count} decisions in a day. Past {DECISIONS_A_DAY}, approving becomes a reflex. "
            "Ask for the class of operation to be narrowed, or made automatic with undo."
        )

    def show(self, shown: Shown) -> dict[str, Any]:
        """The whole stored operation. An approver's comment may quote the agent's reason, and is withheld with it."""
        proposal = shown.proposal
        return {
            "proposal_id": proposal.id,
            "status": proposal.status,
            "requested_by": proposal.person,
            "flow": proposal.account,
            "tool": proposal.tool,
            "operation_class": proposal.operation_class,
            **describe(proposal.operation),
            "digest": proposal.digest(self.keys),
            "undo_cost": proposal.undo_cost,
            "may_race": not self.checks.capabilities.conditional_writes,
            "carries_text": proposal.carries_text,
            "reason_withheld": not shown.with_text,
            "reason": proposal.reason if shown.with_text else "",
            "had_read": proposal.had_read if shown.with_text else [],
            "decided_by": proposal.decided_by,
            "comment": proposal.comment if shown.with_text else "",
            "expires_at": timestamp(proposal.expires_at),
            "seconds_left": int(proposal.expires_at - time.time()),
        }

    def _decide(self, entry: Entry, proposal_id: str, decision: Decision, state: Transaction) -> Proposal:
        proposal = state.proposal(proposal_id)
        assert proposal is not None
        if proposal.status == "expired":
            raise Refusal("proposal_expired", "This proposal has expired. The agent must propose it again.")
        if proposal.state == "stale":
            raise Refusal("record_changed", "The record has changed since this was proposed, so it is void.")
        if proposal.state != "pending":
            raise Refusal("already_decided", f"{proposal.decided_by} has already decided this proposal.")
        if decision.digest != proposal.digest(self.keys):
            raise Refusal("diff_mismatch", "This is not the operation that was on your screen. Look at it again.")
        decided = {"decided_by": entry.on_behalf_of, "decided_at": time.time(), "comment": decision.comment}
        if decision.decision == "approve":
            proposal = proposal.moved_to("approved", approved_digest=decision.digest, **decided)
        else:
            proposal = proposal.moved_to("rejected", **decided)
        state.save_proposal(proposal)
        append(state, replace(entry, proposal=facts.of_proposal(proposal, self.keys)))
        return proposal
