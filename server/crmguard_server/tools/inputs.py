"""The types of tools' arguments. They read the forms that hosts really send, but only where nothing is lost."""

import re
from types import NoneType, UnionType
from typing import Annotated, Literal, Union, get_args, get_origin

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from crmguard_server.masking.masker import MARKS
from crmguard_server.tools.marks import Logged

LOGIN = r"([0-9._@-]{0,64}[A-Za-z][A-Za-z0-9._@'+|-]{0,189}|[0-9]{8}(-[0-9]{4}){3}-[0-9]{12})"
"""A name, an email, a UUID or a provider's own id. It needs a letter or a UUID's form, so that no phone number fits."""
TEXT_ID = r"[A-Za-z0-9][A-Za-z0-9_.:-]{0,99}"


def _whole_number(value: object) -> object:
    """4821, "4821" and 4821.0 are one number. `true`, 4821.5 and "48 21" are none."""
    if isinstance(value, str) and re.fullmatch(r"[0-9]{1,18}(\.0+)?", value.strip()):
        return int(value.strip().partition(".")[0])
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return int(value)
    return value


def _folded(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _as_login(value: object) -> object:
    """Two ids that differ in case may be two people, so only the word `me` is folded."""
    if not isinstance(value, str):
        return value
    return "me" if _folded(value) == "me" else value.strip()


def _number_as_text(value: object) -> object:
    """Some hosts turn the text "2027" into a number."""
    return str(value) if type(value) is int else value


def _unmasked(value: str) -> str:
    if MARKS.search(value):
        raise ValueError("it holds a masked or cut value from a result, which would be stored as it is. Leave that out")
    return value


def whole(most: int) -> tuple[object, ...]:
    """Write `Annotated[int, *whole(100)]`."""
    return Field(ge=1, le=most), BeforeValidator(_whole_number)


def text(most: int) -> tuple[object, ...]:
    """Write `Annotated[str, *text(100)]`."""
    return Field(min_length=1, max_length=most), BeforeValidator(_number_as_text)


def stored_text(most: int) -> tuple[object, ...]:
    """For text that goes into the CRM, where a mask that the agent copied would replace the real value."""
    return *text(most), AfterValidator(_unmasked)


ANY_CASE = BeforeValidator(_folded)
"""Write `Annotated[Literal["open", "shut"], ANY_CASE]`."""

Id = Annotated[int, *whole(2**53 - 1)]
TextId = Annotated[str, Field(pattern=f"^{TEXT_ID}$"), BeforeValidator(_number_as_text)]
Text = Annotated[str, *stored_text(20_000)]
Login = Annotated[str, Field(pattern=f"^{LOGIN}$"), BeforeValidator(_as_login), Logged(LOGIN)]
"""Write `Annotated[Login, ANY_CASE]` for a system whose logins are all in lower case."""
Handle = Annotated[str, *text(100), Logged("(prp|chg)_[0-9a-f]{24}")]
StageName = Literal["lead", "qualified", "proposal", "negotiation", "won", "lost"]  # students' labs import it from here


class Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, defer_build=True)


class Paged(Arguments):
    cursor: str | None = Field(
        None, max_length=8_000, description="From `next_cursor` or `too_many_rows`. Keep the other arguments the same."
    )


class Reasoned(Arguments):
    reason: Annotated[str, *text(1_000)] = Field(description="Why, in a sentence or two. The approver reads it.")


class Parted(Arguments):
    part: Annotated[int, *whole(10_000)] | None = Field(
        None, description="For a text that ends in `[cut: …]`: 2 gives the next part of it, then 3, and so on."
    )


def is_free_text(model: type[BaseModel], name: str) -> bool:
    """Anything but a whole number, a truth value, a choice, a login or a handle."""
    return not _is_closed(model.model_fields[name].rebuild_annotation())


def _is_closed(annotation: object) -> bool:
    if get_origin(annotation) in (Union, UnionType):
        return all(map(_is_closed, get_args(annotation)))
    if get_origin(annotation) is Annotated:
        inner, *marks = get_args(annotation)
        return _is_closed(inner) or any(isinstance(mark, Logged) for mark in marks)
    return get_origin(annotation) is Literal or annotation in (int, bool, NoneType)
