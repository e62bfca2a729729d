"""The forms that a write takes on its way through the guards, besides the `Operation` that a tool plans."""

from typing import Any, NamedTuple

from crmguard_server.operation import Line, Operation, Touched
from crmguard_server.store.states import Proposal


class Repeat(NamedTuple):
    """An operation that this caller has already been allowed to make."""

    operation: Operation


class Approved(NamedTuple):
    """A proposal that has passed every check, and may now be executed."""

    proposal: Proposal
    versions: list[Touched]
    """Those that the write must expect."""

    @property
    def owners(self) -> set[str]:
        return self.proposal.tells_of


class Receipt(NamedTuple):
    """What an agent is told of a change or a proposal."""

    fields: dict[str, Any]
    diff: list[Line]
    planned_by: str
    """The tool whose output model says what of the diff the agent may see."""
    owners: set[str]
    touched: list[Touched]
