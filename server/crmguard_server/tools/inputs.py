"""The types of tools' arguments. They read the forms that hosts really send, but only where nothing is lost."""

import re
from dataclasses import dataclass
from types import NoneType, UnionType
from typing import Annotated, Literal, Union, get_args, get_origin

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field
from pydantic.fields import FieldInfo

from crmguard_server.masking.masker import MARKS

LOGIN = r"[a-z][a-z0-9._-]{0,63}"


@dataclass(frozen=True)
class Logged:
    """Marks text that the audit log may hold whole, if it has this shape. Other text is logged as a digest."""

    shape: str = r"[a-z_]+"


class Secret:
    """Marks a value of which the audit log holds nothing at all."""


def _whole_number(value: object) -> object:
    """4821, "4821" and 4821.0 are one number. `true`, 4821.5 and "48 21" are none."""
    if isinstance(value, str) and re.fullmatch(r"[0-9]{1,18}(\.0+)?", value.strip()):
        return int(value.strip().partition(".")[0])
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**53 else value


def _folded(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _number_as_text(value: object) -> object:
    """Some hosts turn the text "2027" into a number."""
    return str(value) if type(value) is int else value


def whole(most: int) -> tuple[object, ...]:
    return Field(ge=1, le=most), BeforeValidator(_whole_number)


def text(most: int) -> tuple[object, ...]:
    return Field(min_length=1, max_length=most), BeforeValidator(_number_as_text)


def _unmasked(value: str) -> str:
    if MARKS.search(value):
        raise ValueError("it holds a masked or cut value from a result, which would be stored as it is. Leave that out")
    return value


def stored_text(most: int) -> tuple[object, ...]:
    """For text that goes into the CRM, where a mask that the agent copied would replace the real value."""
    return *text(most), AfterValidator(_unmasked)


CHOICE = (BeforeValidator(_folded), Logged())

Id = Annotated[int, *whole(2**53 - 1)]
Login = Annotated[str, Field(pattern=f"^{LOGIN}$"), BeforeValidator(_folded), Logged(LOGIN)]
Handle = Annotated[str, *text(100), Logged("(prp|chg)_[0-9a-f]{24}")]
StageName = Literal["lead", "qualified", "proposal", "negotiation", "won", "lost"]


def is_free_text(field: FieldInfo) -> bool:
    """Anything but a whole number, a truth value, a choice, a login or a handle."""
    return not any(isinstance(mark, Logged) for mark in field.metadata) and not _is_closed(field.annotation)


def _is_closed(annotation: object) -> bool:
    if get_origin(annotation) in (Union, UnionType):
        return all(map(_is_closed, get_args(annotation)))
    if get_origin(annotation) is Annotated:
        inner, *marks = get_args(annotation)
        return _is_closed(inner) or any(isinstance(mark, Logged) for mark in marks)
    return get_origin(annotation) is Literal or annotation in (int, bool, NoneType)


class Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, defer_build=True)


class Paged(Arguments):
    cursor: str | None = Field(
        None, max_length=200, description="From `next_cursor` or `too_many_rows`. Keep the other arguments the same."
    )


class OneDeal(Arguments):
    deal_id: Id = Field(description="The deal's number, from the person or from deal_list.")


class OneOwner(Arguments):
    owner_id: Login = Field(description="`me` for the person you act for, or a login from colleague_list.")
