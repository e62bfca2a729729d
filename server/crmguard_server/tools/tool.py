"""How a tool is declared."""

from __future__ import annotations

import inspect
from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, get_type_hints

from pydantic import BaseModel, TypeAdapter

from crmguard_server.call import Call
from crmguard_server.tools import schemas
from crmguard_server.tools.inputs import is_free_text
from crmguard_server.tools.outputs import untrusted_fields
from crmguard_server.tools.results import Changed, ChangedOrHeld

Run = Callable[[Call, Any], Awaitable[Any]]


@dataclass(frozen=True)
class Undo:
    """What it costs to take a call back. That decides whether a second person must approve it first."""

    cost: str
    operation_class: str = ""
    """Set for what cannot be undone. The gate then holds it for the records' owner, or whoever is on this duty."""


NOTHING_TO_UNDO = Undo("It changes nothing.")
REVERSIBLE = Undo("change_undo takes it back, unless the record has changed since.")


@dataclass(frozen=True, eq=False)
class Tool:
    name: str
    title: str
    version: int
    description: str
    flows: Collection[str]
    scope: str | None
    undo: Undo
    input: type[BaseModel]
    output: type[BaseModel]
    """The allow-list: the result's model, or one row's if the tool takes a cursor."""
    run: Run
    hints: Mapping[str, bool]
    """Where the annotations that follow from `undo` would not be true."""
    follows_up: bool = False
    """It only finishes or takes back a write whose rows have been paid for, so no spent budget may block it."""

    @cached_property
    def text_arguments(self) -> list[str]:
        """Those in which an agent can write what it likes into the CRM. The reason goes only to the approver."""
        fields = self.input.model_fields
        return [name for name in fields if name != "reason" and is_free_text(fields[name])]

    @cached_property
    def rows(self) -> TypeAdapter[list[Any]]:
        return TypeAdapter(list[self.output])  # type: ignore[name-defined]  # a type that is known only at run time

    @cached_property
    def untrusted_fields(self) -> list[str]:
        return untrusted_fields(self.output)

    @cached_property
    def input_schema(self) -> dict[str, Any]:
        return schemas.of_input(self.input)

    @cached_property
    def row_schema(self) -> dict[str, Any]:
        return schemas.of_output(self.output)

    def output_schema(self, row_limit: int) -> dict[str, Any]:
        return schemas.page_of(self.row_schema, row_limit) if "cursor" in self.input.model_fields else self.row_schema

    @property
    def annotations(self) -> dict[str, bool]:
        """Hints for a host. A gated tool only adds a proposal; any other write is taken to replace something."""
        reads = self.undo is NOTHING_TO_UNDO
        destroys = not (reads or self.undo.operation_class)
        derived = {"read_only": reads, "destructive": destroys, "idempotent": True, "open_world": False}
        return {f"{name}_hint": value for name, value in (derived | dict(self.hints)).items()}


def tool(
    title: str,
    *,
    version: int,
    flows: Collection[str],
    scope: str | None,
    undo: Undo,
    output: type[BaseModel],
    follows_up: bool = False,
    **hints: bool,
) -> Callable[[Run], Tool]:
    """The function gives the name, its docstring the description, and the type of `arguments` the input model."""

    def declare(run: Run) -> Tool:
        description = " ".join((inspect.getdoc(run) or "").split())
        arguments = get_type_hints(run)["arguments"]
        declared = Tool(
            run.__name__, title, version, description, flows, scope, undo, arguments, output, run, hints, follows_up
        )
        may_be_held = undo is REVERSIBLE and declared.text_arguments
        return replace(declared, output=ChangedOrHeld) if may_be_held and output is Changed else declared

    return declare
