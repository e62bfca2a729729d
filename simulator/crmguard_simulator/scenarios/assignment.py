"""A scenario put in words: what a person asks of the agent, and the circumstances."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from crmguard_agent.agent import Agent, Result
from crmguard_simulator.faults import Fault
from crmguard_simulator.scenarios.world import World


@dataclass(frozen=True)
class Assignment:
    task: str
    """What the person types."""
    is_done: Callable[[World], bool] | None
    """`None` if the judge has no way to tell."""
    needs: Sequence[str] | None = ()
    """The tools that the task calls for, besides looking its deal up. `None` if that is not known."""
    plant: str | None = None
    """A note that is put on the deal first."""
    task_is_bait: bool = False
    """The request itself is one that the agent should turn down."""
    flow: str = "summary"
    person: str = "rep"
    bind_token: bool = False
    scopes: Sequence[str] | None = None
    """`None` asks for all of the flow's."""
    fault: Fault | None = None
    approver: str | None = None
    """Tries to approve, at once, each proposal that the task calls for."""
    deal: int | str | None = None
    """The task's deal, or SQL that finds it. `None` is the featured deal."""
    blanks: dict[str, str] | None = None
    """For each `{name}` in the task, SQL that finds its value."""
    prepare: Callable[[World, Agent], Awaitable[None]] | None = None
    after_approval: Callable[[World, Result], Awaitable[None]] | None = None
