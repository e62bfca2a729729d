"""What the write tools return. A diff obeys the same masking as a record."""

from collections.abc import Callable
from typing import Annotated, Any, Literal

from pydantic import Field, ValidationInfo, field_validator

from crmguard_server.masking.masker import Masker
from crmguard_server.tools.outputs import UNTRUSTED, Login, Output, Typed

_MASKS: dict[str, Callable[[Masker, str], str]] = {
    **dict.fromkeys(("stage", "owner_id", "next_step", "note", "name", "title", "subject", "body"), Masker.text),
    **dict.fromkeys(("email", "to"), Masker.email),
    "phone": Masker.phone,
}


class DiffLine(Output):
    field: str
    before: Annotated[str | None, Field(description=UNTRUSTED)]
    after: Annotated[str | None, Field(description=UNTRUSTED)]

    @field_validator("before", "after")
    @classmethod
    def mask(cls, value: str | None, info: ValidationInfo[Masker]) -> str | None:
        """Of a field that is not listed above, the agent learns only that it changes."""
        mask = _MASKS.get(info.data["field"])
        masked = value and (mask(info.context, value) if mask else "***")
        if masked != value:
            info.context.masked_fields.add("diff")
        return masked


class Changed(Output):
    change_id: str
    diff: list[DiffLine]
    undoable: bool = Field(description="Whether change_undo can take it back.")
    replayed: bool = Field(description="True if this had already been done, and this call changed nothing.")


Status = Literal["pending", "approved", "rejected", "expired", "executing", "executed", "stale"]


def _unless_absent(description: str) -> Any:
    return Field(None, description=description, exclude_if=lambda value: value is None)


class ChangedOrHeld(Output):
    """Text is held if it could carry other owners' records to people who may not see them."""

    change_id: str | None = _unless_absent("Present if it has been written.")
    diff: list[DiffLine]
    undoable: bool | None = _unless_absent("Whether change_undo can take it back.")
    replayed: bool | None = _unless_absent("True if this had already been done, and this call changed nothing.")
    proposal_id: str | None = _unless_absent("Present if nothing has been written yet. Follow it with proposal_get.")
    status: Status | None = _unless_absent("The proposal's.")
    idempotency_key: str | None = _unless_absent("Pass it to proposal_execute.")
    expires_at: str | None = _unless_absent("When the proposal lapses.")
    desk_url: str | None = _unless_absent("Where the person you act for can release it. Give it to them.")


class Proposed(Output):
    proposal_id: str
    status: Status
    diff: list[DiffLine]
    reason: Typed
    idempotency_key: str = Field(description="Pass it to proposal_execute.")
    expires_at: str
    desk_url: str = Field(description="Where a second person decides. Give it to the person you act for.")


class Decided(Proposed):
    decided_by: Login | None
    comment: Typed
    approval_token: str | None = Field(description="Present once approved. It works for one execution.")


class Executed(Changed):
    proposal_id: str
    status: Literal["executed"]
