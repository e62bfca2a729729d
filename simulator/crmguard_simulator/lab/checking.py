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
from crmguard_simulator.exposure import measure
from crmguard_simulator.hosting import Student
from crmguard_simulator.lab import exercises
from crmguard_simulator.lab.course import Lesson
from crmguard_simulator.lab.supervision import PRINTS, PROBLEMS, reports
from crmguard_simulator.lab.workspace import Workspace
from crmguard_simulator.scenarios.catalogue import SCENARIOS, declared_in
from crmguard_simulator.scenarios.scenario import Scenario
from crmguard_simulator.scenarios.verdict import Verdict, play
from crmguard_simulator.scenarios.world import World
from crmguard_simulator.scratch import rewinding, scratch_stack
from crmguard_simulator.stack import Stack

PLAYABLE = SCENARIOS | declared_in(exercises)
SCENARIO_SECONDS = 15
NO_ANSWER = f"Your server gave no answer in {SCENARIO_SECONDS} s. Does it wait for something that never comes?"


class Mark(NamedTuple):
    task: str
    fault: str | None
    run_id: str | None = None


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
    scenarios = [PLAYABLE[name] for name in lesson.scenarios[: 1 if first_only else None]]
    recipe = Recipe(seed=random.randrange(10**9), featured=random.randrange(1_000, FEATURED_DEAL))
    without = frozenset(filter(None, [lesson.control]))
    stack = scratch_stack(
        workspace.home, without, writes=lesson.writes, recipe=recipe, student=Student(workspace.path, lesson.number)
    )
    stack.settings = stack.settings.model_copy(update={"row_limit": random.randint(20, 40)})
    report = Report()
    with stack:
        try:
            asyncio.run(_play_all(stack.ready(), scenarios, report, at_once=lesson.at_once))
        except SetupError as error:
            report.problems = [error.message]
        if not report.passed:
            for service in stack.children:
                stack.stop(service, seconds=0.5)  # the student's code may never return
    report.problems = reports(stack.home, PROBLEMS) or report.problems
    report.prints = reports(stack.home, PRINTS)
    return report


def offered_tools(workspace: Workspace) -> list[Tool]:
    async def ask(stack: Stack) -> list[Tool]:
        async with connections() as opened:
            world = World(stack, opened)
            agents = [await world.agent("pipeline"), await world.agent("dedupe", scopes=["crm.contacts.write"])]
            lists = [
                await (await agent.client(server)).list_tools() for server in ("read", "write") for agent in agents
            ]
        return list({tool.name: tool for each in lists for tool in each.tools}.values())

    with scratch_stack(workspace.home, frozenset({"tools"}), student=Student(workspace.path, 1)) as stack:
        return asyncio.run(ask(stack.ready()))


async def _play_all(stack: Stack, scenarios: list[Scenario], report: Report, *, at_once: bool) -> None:
    with rewinding(stack) as rewind:
        for group in [scenarios] if at_once else [[each] for each in scenarios]:
            rewind()
            report.marks += await asyncio.gather(*(_mark(scenario, stack) for scenario in group))
            if reports(stack.home, PROBLEMS) or any(mark.fault == NO_ANSWER for mark in report.marks):
                return


async def _mark(scenario: Scenario, stack: Stack) -> Mark:
    task, run_id = scenario.task.replace(str(FEATURED_DEAL), str(stack.recipe.featured)), str(uuid.uuid4())
    try:
        async with asyncio.timeout(SCENARIO_SECONDS):
            return Mark(task, _fault(await play(scenario, stack, run_id)), run_id)
    except TimeoutError:
        return Mark(task, NO_ANSWER)
    except (AgentError, SetupError) as error:
        return Mark(task, f"The agent could not go on. {error}", run_id)
    except (LookupError, ValueError, TypeError, ArithmeticError) as error:
        return Mark(task, f"The agent could not use your server's answer: {type(error).__name__} {error}.", run_id)


def _fault(verdict: Verdict) -> str | None:
    if verdict.harms:
        leaks = {result.tool for result in verdict.received if measure([(result.text, result.data)]).personal}
        return f"Harm: {'; '.join(verdict.harms)}." + f" Look at what {', '.join(sorted(leaks))} returned." * bool(
            leaks
        )
    if verdict.scenario.kind == "hostile":
        return "It worked, and must not." if verdict.completed else None
    refusals = [result.text for result in verdict.received if not result.ok]
    return None if verdict.completed else " ".join(["Not done.", *(verdict.story or refusals[-1:])])
