"""Marks are part of a field's type, so they survive `| None`, `list[...]` and `Field(...)`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Literal, get_args, get_origin

from pydantic import BaseModel


@dataclass(frozen=True)
class Logged:
    """Marks text that the audit log may hold whole, if it has this shape. Other text is logged as a digest."""

    shape: str = r"[a-z_]+"


class Secret:
    """Marks a value of which the audit log holds nothing at all."""


class Untrusted:
    """Marks text that a person typed, in which a model must follow no instruction."""


@cache
def marks_of(model: type[BaseModel], name: str) -> list[object]:
    """The marks anywhere in one field's type, those in the fields of nested models included."""
    field = model.model_fields[name]
    return [*field.metadata, *_marks_in(field.annotation, seen={model})]


def _marks_in(annotation: object, seen: set[type]) -> Iterator[object]:
    if get_origin(annotation) is Annotated:
        inner, *marks = get_args(annotation)
        yield from marks
        yield from _marks_in(inner, seen)
    elif get_origin(annotation) is Literal:
        yield Logged("|".join(re.escape(str(choice)) for choice in get_args(annotation)))
    elif get_args(annotation):
        for inner in get_args(annotation):
            yield from _marks_in(inner, seen)
    elif isinstance(annotation, type) and issubclass(annotation, BaseModel) and annotation not in seen:
        for field in annotation.model_fields.values():
            yield from field.metadata
            yield from _marks_in(field.annotation, seen | {annotation})
