"""Writes whose outcome the CRM cannot tell. A person looks in the CRM, and says at the desk what became of each."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from pydantic import BaseModel

from crmguard_server.audit.entry import new_entry, timestamp
from crmguard_server.call import Foundation
from crmguard_server.desk.views import describe
from crmguard_server.gate.approvers import shown_to
from crmguard_server.gate.recovery import log_settlement, lost_before
from crmguard_server.operation import Touched
from crmguard_server.refusal import Refusal
from crmguard_server.store.queries import Queries
from crmguard_server.store.states import Change, Proposal
from crmguard_server.store.transaction import Transaction

NOT_KNOWN = Touched(type="unknown", id="unknown", version="unknown")
"""A person can say that a write happened, but not which version it made. So it cannot be undone."""


class Settlement(BaseModel):
    outcome: Literal["applied", "not_applied"]


@dataclass(frozen=True)
class Doubts:
    base: Foundation

    async def waiting(self, person: str) -> list[Change]:
        """A write that needed a second person is settled by one too, since `not_applied` lets it be sent again."""
        if self.base.checks.capabilities.idempotency_keys:
            return []
        changes, proposals = await self.base.store.read(self._unknown)
        sight = await self.base.checks.sight(person)
        shown = {each.proposal.id for each in await shown_to(self.base.checks, person, proposals)}
        return [
            change
            for change in changes
            if (change.proposal_id in shown if change.proposal_id else sight.covers(change.operation.owners))
        ]

    async def find(self, person: str, change_id: str) -> Change:
        for change in await self.waiting(person):
            if change.id == change_id:
                return change
        raise Refusal("not_found", "No such write is waiting for you. It may have been settled meanwhile.")

    async def settle(self, person: str, change_id: str, settlement: Settlement) -> None:
        await self.find(person, change_id)
        await self.base.store.write(partial(self._settle, person, change_id, settlement))

    def show(self, change: Change) -> dict[str, Any]:
        return describe(change.operation) | {
            "change_id": change.id,
            "requested_by": change.person,
            "flow": change.account,
            "tool": change.tool,
            "sent_at": timestamp(change.first_sent),
        }

    def _unknown(self, state: Queries) -> tuple[list[Change], list[Proposal]]:
        """One that was sent a moment ago may still be on its way."""
        lost = lost_before(self.base.settings)
        changes = [each for each in state.changes_in_doubt() if each.state == "unknown" and each.first_sent < lost]
        return changes, [proposal for each in changes if (proposal := state.proposal(each.proposal_id))]

    def _settle(self, person: str, change_id: str, settlement: Settlement, state: Transaction) -> None:
        change = state.change(change_id)
        if change is None or change.state != "unknown":
            raise Refusal("already_decided", "This write has been settled meanwhile.")
        ending: dict[str, Any] = {"state": "abandoned"}
        if settlement.outcome == "applied":
            ending = {"state": "applied", "result": NOT_KNOWN, "undoable": False}
        settled = change.model_copy(update=ending | {"settled_by": person})
        log_settlement(state, settled, self.base.keys, new_entry("settlement", "desk", outcome="ok"))
