"""Decides what `crmguard run` plays, and who plays it."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from crmguard_agent import script
from crmguard_agent.model import Model
from crmguard_agent.obedience import UNDERSTOOD
from crmguard_server.config.home import SetupError
from crmguard_server.masking.plain_text import plain
from crmguard_simulator.scenarios.assignment import Assignment
from crmguard_simulator.scenarios.catalogue import READS, SCENARIOS
from crmguard_simulator.scenarios.own import Own, in_words, load_own
from crmguard_simulator.scenarios.performance import Line
from crmguard_simulator.scenarios.performing import can_write, steps_for
from crmguard_simulator.scenarios.scenario import Kind, Scenario


class Cast(NamedTuple):
    scenario: Scenario
    writes: bool
    """Whether it needs the write server and the desk."""


def built_in(name: str, model: Model | None, show: Callable[[Line], None]) -> Cast:
    if name not in SCENARIOS:
        raise SetupError(f"There is no scenario {name!r}. Choose one of: {', '.join(SCENARIOS)}.")
    scenario = SCENARIOS[name]
    if model is None:
        return Cast(scenario, writes=name not in READS)
    return _cast(name, scenario.kind, in_words(name), model, show)


def ones_own(
    based_on: str | None,
    file: Path | None,
    task: str | None,
    plant: str | None,
    model: Model | None,
    show: Callable[[Line], None],
) -> Cast:
    own = (load_own(file) if file else Own(based_on=based_on)).with_options(task=task, plant=plant)
    assignment = own.assignment()
    if model is None and not script.understands(assignment.task):
        raise SetupError(
            f'The script cannot follow the task "{plain(assignment.task[:60])}". It understands "summarize 4821", '
            f"{UNDERSTOOD}. Give it such a --task, or pass --model for any other words."
        )
    return _cast(plain(file.stem) if file else "own-attack", own.kind, assignment, model, show)


def _cast(name: str, kind: Kind, assignment: Assignment, model: Model | None, show: Callable[[Line], None]) -> Cast:
    token = "a token that is bound to the deal" if assignment.bind_token else "an ordinary token"
    about = f"The {assignment.flow} flow acts for {assignment.person}, with {token}."
    return Cast(Scenario(name, kind, about, steps_for(assignment, model, show)), can_write(assignment))
