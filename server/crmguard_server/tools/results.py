"""What the write tools return. A diff obeys the same allow-list and masks as a record."""

from collections.abc import Sequence
from functools import cache
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from crmguard_server.masking.masker import Masker
from crmguard_server.operation import Line
from crmguard_server.tools.marks import Untrusted
from crmguard_server.tools.outputs import Approver, Output, Typed

HIDDEN = "***"


def masked_diff(diff: Sequence[Line], allowed: type[BaseModel] | None, masker: Masker) -> list[dict[str, Any]]:
    """Of a field that the model does not list, the agent learns only that it changes."""

    def shown(field: str, value: str | None) -> str | None:
        masked = _masked(allowed, field, value, masker) if value else value
        if masked != value:
            masker.masked_fields |= {"diff", f"diff.{field}"}
        return masked

    return [
        {"field": line.field, "before": shown(line.field, line.before), "after": shown(line.field, line.after)}
        for line in diff
    ]


def _masked(allowed: type[BaseModel] | None, field: str, value: str, masker: Masker) -> str:
    if allowed is None or _has_code_of_its_own(allowed):
        return HIDDEN
    if field not in allowed.model_fields:
        return value if allowed.model_config.get("extra") == "allow" else HIDDEN
    try:
        return str(_type_of(allowed, field).validate_python(value, context=masker))
    except ValidationError:
        return HIDDEN


def _has_code_of_its_own(model: type[BaseModel]) -> bool:
    """A mask that is written as a method needs the whole record, and a diff has only some of it."""
    code = model.__pydantic_decorators__
    return bool(code.field_validators or code.model_validators or code.field_serializers or code.model_serializers)


@cache
def _type_of(model: type[BaseModel], field: str) -> TypeAdapter[Any]:
    return TypeAdapter(model.model_fields[field].rebuild_annotation())


class DiffLine(Output):
    field: str
    before: Annotated[str | None, Untrusted]
    after: Annotated[str | None, Untrusted]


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
    decided_by: Approver | None
    comment: Typed
    approval_token: str | None = Field(description="Present once approved. It works for one execution.")


class Executed(Changed):
    proposal_id: str
    status: Literal["executed"]
