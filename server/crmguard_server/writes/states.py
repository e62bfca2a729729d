"""The gate's state machine, and the stored form of a proposal and of a change."""

import time
from typing import Any, Literal

from pydantic import BaseModel

from crmguard_server.writes.operation import Operation, Touched

State = Literal["draft", "pending", "approved", "rejected", "executing", "executed", "stale"]

MOVES: dict[State, tuple[State, ...]] = {
    "draft": ("pending",),  # in the transaction that logs the proposing call, so the desk shows nothing unlogged
    "pending": ("approved", "rejected"),
    "approved": ("executing", "stale", "executed"),  # straight to executed if an attempt that was given up had landed
    "executing": ("executed", "stale", "approved"),  # back to approved once the CRM says that nothing was written
    "rejected": (),
    "executed": (),
    "stale": (),
}
OPEN = tuple(state for state, moves in MOVES.items() if moves)


class Proposal(BaseModel):
    id: str
    account: str
    person: str
    fingerprint: str
    state: State = "draft"
    tool: str
    tool_version: int
    scope: str | None
    operation_class: str
    undo_cost: str
    operation: Operation
    reason: str
    idempotency_key: str
    created_at: float
    expires_at: float
    decided_by: str | None = None
    decided_at: float | None = None
    approved_digest: str | None = None
    comment: str = ""

    @property
    def expired(self) -> bool:
        return self.expires_at <= time.time()

    @property
    def status(self) -> str:
        """Expiry is read from the clock and never stored, so no timer has to run for it to hold."""
        if self.state in ("draft", "pending", "approved") and self.expired:
            return "expired"
        return "pending" if self.state == "draft" else self.state

    def moved_to(self, state: State, **changes: Any) -> "Proposal":
        assert state in MOVES[self.state], f"a proposal cannot go from {self.state} to {state}"
        return self.model_copy(update=changes | {"state": state})


class Change(BaseModel):
    """One write to the CRM. Its id is its idempotency key there, so sending it again is always safe."""

    id: str
    account: str
    person: str
    fingerprint: str
    state: Literal["started", "applied", "abandoned", "undone"] = "started"
    tool: str
    tool_version: int
    operation: Operation
    undoable: bool
    proposal_id: str | None = None
    run_id: str = ""
    tool_call_id: str
    at: float
    """When it was last sent, or last looked for in vain."""
    may_land_until: float = 0
    """When the tokens that it was sent with expire. Until then the CRM would take a copy that has been held up."""
    given_up: bool = False
    """The log calls it abandoned. It stays `started` while it may land, so that a retry sends the same key."""
    result: Touched | None = None
