"""What the write tools return. A diff obeys the same masking as a record."""

from collections.abc import Callable
from typing import Annotated, Literal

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


class Proposed(Output):
    proposal_id: str
    status: Literal["pending", "approved", "rejected", "expired", "executing", "executed", "stale"]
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
