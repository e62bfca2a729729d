"""How a tool is declared."""

import inspect
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, get_type_hints

from pydantic import BaseModel, TypeAdapter

from crmguard_server.config.home import SetupError
from crmguard_server.masking.masker import Masker
from crmguard_server.records import Page
from crmguard_server.tools import results, schemas
from crmguard_server.tools.inputs import Arguments, is_free_text
from crmguard_server.tools.marks import Untrusted, marks_of

Run = Callable[[Any, Any], Awaitable[object]]
"""Takes the `Call` and the validated arguments."""
HINTS = ("read_only", "destructive", "idempotent", "open_world")


@dataclass(frozen=True, eq=False)
class Undo:
    """What it costs to take a call back. With any but the two below, a second person must approve the call first."""

    cost: str
    operation_class: str = ""
    """Says who is on duty to approve it, besides the records' owner."""

    def __post_init__(self) -> None:
        if self.operation_class in ("", "share"):
            raise SetupError(
                f'Undo({self.cost!r}) needs a class of its own, such as Undo("...", "email"). '
                "For a write that can be taken back, use REVERSIBLE."
            )


NOTHING_TO_UNDO = Undo("It changes nothing.", "read")
REVERSIBLE = Undo("change_undo takes it back, unless the record has changed since.", "reversible")


@dataclass(frozen=True, eq=False)
class Tool:
    name: str
    title: str
    version: int
    description: str
    flows: Collection[str]
    scope: str | None
    undo: Undo
    input: type[Arguments]
    output: type[BaseModel]
    """The allow-list: the fields of a record, or of a write's diff, that an agent may get."""
    run: Run
    paged: bool = False
    lock: Sequence[str] = ()
    """The arguments that name the record to be written. One caller's edits of that record take turns."""
    hints: Mapping[str, bool] = field(default_factory=dict)
    """Where the annotations that follow from `undo` would not be true."""
    result: type[BaseModel] | None = None
    """The model of a whole result, where it does not follow from `undo`."""
    metered: bool = True
    """False only for the server's own tools, which deliver no row that has not been paid for."""

    @property
    def writes(self) -> bool:
        return self.undo is not NOTHING_TO_UNDO

    @property
    def gated(self) -> bool:
        return self.undo not in (NOTHING_TO_UNDO, REVERSIBLE)

    @cached_property
    def text_arguments(self) -> list[str]:
        """Those in which an agent can write what it likes."""
        return [name for name in self.input.model_fields if is_free_text(self.input, name)]

    @cached_property
    def row_model(self) -> type[BaseModel]:
        """The model of the result, or of one row if the result is a page."""
        if self.result:
            return self.result
        if self.gated:
            return results.Proposed
        if self.writes:
            return results.ChangedOrHeld if self.text_arguments else results.Changed
        return self.output

    @cached_property
    def untrusted_fields(self) -> list[str]:
        return [name for name in self.row_model.model_fields if Untrusted in marks_of(self.row_model, name)]

    @cached_property
    def input_schema(self) -> dict[str, Any]:
        return schemas.of_input(self.input)

    @cached_property
    def row_schema(self) -> dict[str, Any]:
        return schemas.of_output(self.row_model)

    @property
    def annotations(self) -> dict[str, bool]:
        """Hints for a host. A gated tool only adds a proposal; any other write is taken to replace something."""
        derived = {"read_only": not self.writes, "destructive": self.undo is REVERSIBLE}
        hints = {"idempotent": True, "open_world": False} | derived | dict(self.hints)
        return {f"{name}_hint": value for name, value in hints.items()}

    def project(self, rows: Sequence[dict[str, Any]], masker: Masker) -> list[dict[str, Any]]:
        """Keep and mask the listed fields. Raises `ValidationError` if one is missing or has another type."""
        items: list[dict[str, Any]] = self._rows.dump_python(self._rows.validate_python(rows, context=masker))
        return items

    @cached_property
    def _rows(self) -> TypeAdapter[list[Any]]:
        return TypeAdapter(list[self.row_model])  # type: ignore[name-defined]  # a type that is known only at run time


def tool(
    title: str,
    *,
    version: int,
    flows: Collection[str],
    scope: str | None,
    undo: Undo,
    output: type[BaseModel],
    lock: Sequence[str] = (),
    **hints: bool,
) -> Callable[[Run], Tool]:
    """The function gives the name, its docstring the description, and the type of `arguments` the input model."""

    def declare(run: Run) -> Tool:
        types = get_type_hints(run)
        arguments = types.get("arguments")
        if not (inspect.iscoroutinefunction(run) and isinstance(arguments, type) and issubclass(arguments, Arguments)):
            raise SetupError(f"Write `async def {run.__name__}(call: Call, arguments: A)`, where A extends Arguments.")
        description = " ".join((inspect.getdoc(run) or "").split())
        paged = "cursor" in arguments.model_fields or types.get("return") is Page
        declared = Tool(
            run.__name__, title, version, description, flows, scope, undo, arguments, output, run, paged, lock, hints
        )
        if mistake := _mistake_in(declared):
            raise SetupError(f"The tool {declared.name} {mistake}.")
        return declared

    return declare


def _mistake_in(declared: Tool) -> str | None:
    if not isinstance(declared.undo, Undo):
        return "needs NOTHING_TO_UNDO, REVERSIBLE or an Undo(...) as its `undo`"
    if isinstance(declared.flows, str) or not declared.flows:
        return "needs a list of flows"
    if not (isinstance(declared.output, type) and issubclass(declared.output, BaseModel)):
        return "needs a subclass of Output as its `output`"
    if isinstance(declared.lock, str) or not set(declared.lock) <= declared.input.model_fields.keys():
        return "needs a list of its own arguments' names as its `lock`"
    if unknown := sorted(declared.hints.keys() - set(HINTS)):
        return f"is declared with {unknown[0]}, which is no option of @tool"
    return None
