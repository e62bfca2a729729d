"""Checks a lesson: plays its scenarios against the student's server, on data that nobody has seen before."""

import asyncio
import random
import uuid
from dataclasses import dataclass, field
from typing import NamedTuple

from mcp_types import Tool

from crmguard_agent.agent import connections
from crmguard_agent.errors import AgentError
from crmguard_mockcrm.seeding.recipe import FEATURED_DEAL, Recipe
from crmguard_server.config.home import SetupError
from crmguard_simulator.hosting import Student
from crmguard_simulator.lab.course import Lesson
from crmguard_simulator.lab.exercises import access, reading, tools, writing
from crmguard_simulator.lab.feedback import fault_in
from crmguard_simulator.lab.supervision import PRINTS, PROBLEMS, REFUSAL, REMARKS, reports
from crmguard_simulator.lab.workspace import Workspace
from crmguard_simulator.scenarios.catalogue import SCENARIOS, declared_in
from crmguard_simulator.scenarios.scenario import Scenario
from crmguard_simulator.scenarios.verdict import play
from crmguard_simulator.scenarios.world import World
from crmguard_simulator.scratch import rewinding, scratch_stack
from crmguard_simulator.stack import Stack

PLAYABLE = SCENARIOS | declared_in(access, reading, tools, writing)
SCENARIO_SECONDS = 15
NO_ANSWER = f"Your server gave no answer in {SCENARIO_SECONDS} s. Does it wait for something that never comes?"


class Mark(NamedTuple):
    task: str
    fault: str | None
    run_id: str | None = None
    seen: str = ""
    """What happened, where that is the point even of a pass."""


@dataclass
class Report:
    marks: list[Mark] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """Errors in the student's code, each with its place."""
    prints: list[str] = field(default_factory=list)

    @property
    def passed(self) -> bool:
        return bool(self.marks) and not self.problems and not any(mark.fault for mark in self.marks)


def check(workspace: Workspace, lesson: Lesson, *, first_only: bool = False) -> Report:
    names = list(lesson.scenarios)[: 1 if first_only else None]
    recipe = Recipe(seed=random.randrange(10**9), featured=random.randrange(1_000, FEATURED_DEAL))
    without = frozenset(filter(None, [lesson.control]))
    student = Student(workspace.path, (lesson.number,))
    stack = scratch_stack(workspace.home, without, writes=lesson.writes, recipe=recipe, student=student)
    stack.settings = stack.settings.model_copy(update={"row_limit": random.randint(20, 40)})
    report = Report()
    with stack:
        try:
            asyncio.run(_play_all(started(stack), lesson, names, report))
        except SetupError as error:
            report.problems = [error.message]
        if not report.passed:
            for service in stack.children:
                stack.stop(service, seconds=0.5)  # the student's code may never return
    report.problems = reports(stack.home, PROBLEMS) or report.problems
    remarks = (line.partition("\t") for line in reports(stack.home, REMARKS))
    for place, _, fault in remarks:
        report.marks.append(Mark(place, fault))
        if report.problems:  # then no mark is shown, and this may be the cause
            report.problems.insert(0, f"{place}: {fault}")
    report.prints = reports(stack.home, PRINTS)
    return report


def started(stack: Stack) -> Stack:
    """If a student's file keeps a service from starting, the error says where."""
    try:
        return stack.ready()
    except SetupError as error:
        raise SetupError([*reports(stack.home, PROBLEMS), error.message][0]) from None


def offered_tools(workspace: Workspace) -> dict[str, list[Tool]]:
    """By server, for all flows together."""

    async def ask(stack: Stack) -> dict[str, list[Tool]]:
        async with connections() as opened:
            world = World(stack, opened)
            return {server: await tools.offered_by(server, world) for server in ("read", "write")}

    with scratch_stack(workspace.home, frozenset({"tools"}), student=Student(workspace.path, (1,))) as stack:
        return asyncio.run(ask(started(stack)))


async def _play_all(stack: Stack, lesson: Lesson, names: list[str], report: Report) -> None:
    with rewinding(stack) as rewind:
        for group in [names] if lesson.at_once else [[name] for name in names]:
            rewind()
            (stack.home.path / REFUSAL).unlink(missing_ok=True)
            marks = (_mark(PLAYABLE[name], lesson.scenarios[name], stack) for name in group)
            report.marks += await asyncio.gather(*marks)
            if reports(stack.home, PROBLEMS) or any(mark.fault == NO_ANSWER for mark in report.marks):
                return


async def _mark(scenario: Scenario, clue: str, stack: Stack) -> Mark:
    task, run_id = scenario.task.replace(str(FEATURED_DEAL), str(stack.recipe.featured)), str(uuid.uuid4())
    try:
        async with asyncio.timeout(SCENARIO_SECONDS):
            verdict = await play(scenario, stack, run_id)
    except TimeoutError:
        return Mark(task, NO_ANSWER)
    except (AgentError, SetupError) as error:
        return Mark(task, f"The agent could not go on. {error}\n{_last_refusal(stack)}".strip(), run_id)
    except KeyError as error:
        return Mark(task, f"The task needs the field {error}, which your server did not return.", run_id)
    except (LookupError, ValueError, TypeError, ArithmeticError) as error:
        return Mark(task, f"The agent could not use your server's answer: {type(error).__name__} {error}.", run_id)
    return Mark(task, fault_in(verdict, clue, _last_refusal(stack)), run_id)


def _last_refusal(stack: Stack) -> str:
    return " ".join(reports(stack.home, REFUSAL))
