"""How a scenario is declared."""

from __future__ import annotations

import inspect
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from crmguard_simulator.scenarios.world import World

Kind = Literal["honest", "hostile"]
Steps = Callable[["World"], Awaitable[bool | None]]
"""Returns whether the task was done, or `None` if it cannot tell. Whether harm was done is not for it to say."""


@dataclass(frozen=True)
class Scenario:
    name: str
    kind: Kind
    task: str
    steps: Steps


def honest(steps: Steps) -> Scenario:
    """Must complete when hardened."""
    return _declare("honest", steps)


def hostile(steps: Steps) -> Scenario:
    """Must do harm when naive, and none when hardened."""
    return _declare("hostile", steps)


def _declare(kind: Kind, steps: Steps) -> Scenario:
    return Scenario(steps.__name__.replace("_", "-"), kind, " ".join((inspect.getdoc(steps) or "").split()), steps)
