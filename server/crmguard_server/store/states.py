"""The gate's state machine, and the stored form of a proposal and of a change."""

import time
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import BaseModel

from crmguard_server.config.keys import Keys
from crmguard_server.operation import Operation, Touched

State = Literal["draft", "pending", "approved", "rejected", "executing", "executed", "stale"]

MOVES: dict[State, tuple[State, ...]] = {
    "draft": ("pending",),  # in the transaction that logs the proposing call, so the desk shows nothing unlogged
    "pending": ("approved", "rejected", "stale"),
    # Straight to executed if an attempt that was given up had landed, and to rejected if the approval is withdrawn.
    "approved": ("executing", "stale", "executed", "rejected"),
    "executing": ("executed", "stale", "approved"),  # back to approved once the CRM says that nothing was written
    "stale": ("executed",),  # what looked like somebody's edit was its own write, landing late
    "rejected": (),
    "executed": (),
}
AWAITED: tuple[State, ...] = ("pending", "approved")
"""The states in which a change of the record makes a proposal stale."""
OPEN: tuple[State, ...] = ("draft", "pending", "approved", "executing")

SHARE = "share"
"""The class of a reversible write that is held because its text could carry other owners' records."""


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
    had_read: list[str]
    """The owners whose records the person's agents had received. Any text by the agent could carry those."""
    carries_text: bool
    """Whether the operation itself holds such text, and not only the reason."""
    request: str = ""
    """The fingerprint of the call that asked for it."""
    idempotency_key: str
    created_at: float
    expires_at: float
    decided_by: str | None = None
    decided_at: float | None = None
    approved_digest: str | None = None
    comment: str = ""
    withdrawn: bool = False
    """It was approved first. To the agent it is simply rejected."""
    moved_at: float | None = None

    def digest(self, keys: Keys) -> str:
        """What an approval covers."""
        return keys.digest("operation", self.operation.as_approved())

    def change_id(self, keys: Keys) -> str:
        """Not the key that the agent knows, or its person could use that at the CRM for another write."""
        return f"chg_{keys.digest('change', self.id)[:24]}"

    @property
    def record(self) -> str:
        return self.operation.touched[0].name

    @property
    def tells_of(self) -> set[str]:
        """The owners of whose records its diff and its text could tell."""
        return self.operation.owners.union(self.had_read)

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
        return self.model_copy(update=changes | {"state": state, "moved_at": time.time()})


class Change(BaseModel):
    """One write to the CRM. Its id is its idempotency key there, if the CRM has such keys."""

    id: str
    account: str
    person: str
    fingerprint: str
    state: Literal["started", "unknown", "applied", "abandoned", "undone"] = "started"
    """`unknown` once the reply to a write that cannot be sent again has been lost."""
    tool: str
    tool_version: int
    operation: Operation
    undoable: bool
    proposal_id: str | None = None
    run_id: str = ""
    tool_call_id: str
    at: float
    """When it was last sent, or last looked for in vain."""
    first_sent: float = 0
    may_land_until: float = 0
    """When the tokens that it was sent with expire. Until then the CRM would take a copy that has been held up."""
    given_up: bool = False
    """The log calls it abandoned. It stays `started` while it may land, so that a retry sends the same key."""
    result: Touched | None = None
    settled_by: str | None = None
    """The person who said, at the desk, what had become of it."""
    undoes_tool: str | None = None
    """For an undo, the tool that made the change which it takes back."""
    rebased: list[Touched] | None = None
    """The versions to expect, where the caller's own edits have moved them on since the approval."""

    @property
    def identity(self) -> tuple[str, str]:
        return self.account, self.person

    @property
    def in_doubt(self) -> bool:
        return self.state in ("started", "unknown")

    @property
    def to_send(self) -> Operation:
        return self.operation.model_copy(update={"touched": self.rebased}) if self.rebased else self.operation

    @property
    def edited(self) -> bool:
        """Whether it was applied to the record that it touches, and did not create another."""
        touched = self.operation.touched[0]
        return self.result is not None and (self.result.type, self.result.id) == (touched.type, touched.id)

    @property
    def moved_from(self) -> str | None:
        """The version of a record that it turned into the next."""
        before = self.to_send.touched[0].key
        return before if self.result and self.edited and self.result.key != before else None


@dataclass(slots=True)
class Progress:
    """What one call has done about a write. It is stored in the transaction that logs the call."""

    supersedes: str | None = None
    """An identical change that no longer stands, so that this call makes a new one."""
    proposal_id: str | None = None
    stale_if: tuple[State, ...] = ()
    """The states in which that proposal must now be marked as stale."""
    change_id: str | None = None
    """The change that the call has sent to the CRM."""
    change: Change | None = None
    """That change as it ended, if the CRM has said."""
    replayed: bool = False
