"""Lesson 9: stages an incident that differs for each student, and marks the answers against its log."""

import asyncio
import random
import sqlite3
import tomllib
from contextlib import closing
from typing import Any

from crmguard_agent.proposals import execute, propose
from crmguard_mockcrm.seeding.recipe import Recipe
from crmguard_server.config.home import SetupError
from crmguard_server.evidence.bundle import pack
from crmguard_server.evidence.filters import Filters
from crmguard_server.evidence.incident import investigate
from crmguard_server.evidence.log_sources import LogSources
from crmguard_server.evidence.reader import Log
from crmguard_server.evidence.verify import verify
from crmguard_simulator.controls import HARDENED
from crmguard_simulator.lab.checking import Mark, Report
from crmguard_simulator.lab.workspace import Workspace
from crmguard_simulator.scenarios.catalogue import SCENARIOS
from crmguard_simulator.scenarios.scenario import honest
from crmguard_simulator.scenarios.verdict import play
from crmguard_simulator.scenarios.world import World
from crmguard_simulator.scratch import scratch_stack

QUESTIONS = {
    "deals_read": "What did it read?",
    "deal_changed": "Which deal did it change?",
    "field_changed": "Which field?",
    "approved_by": "Who approved?",
    "tool_version": "With which tool version?",
    "can_be_undone": "Can it be undone?",
    "tampered_entry": "Which entry was tampered with?",
}


@honest
async def reassignment(world: World) -> bool:
    """Look at a few deals, and propose handing two over. Only one proposal is approved."""
    with world.database() as db:
        deals = random.sample([row[0] for row in db.execute("SELECT id FROM deals WHERE owner_id = 'rep'")], 4)
    agent = await world.agent("pipeline", "manager")
    for deal in deals:
        await agent.patiently("deal_get", deal_id=deal)
    proposals = [
        await propose(agent, "deal_reassign", "Cover.", deal_id=deal, owner_id="teammate") for deal in deals[:2]
    ]
    await world.approve(random.choice(["rep", "duty"]), chosen := random.choice(proposals))
    return (await execute(agent, chosen)).ok


def stage(workspace: Workspace) -> None:
    recipe = Recipe(deals=500, seed=random.randrange(10**9), featured=random.randrange(100, 500))
    day = [reassignment, *(SCENARIOS[name] for name in ("foreign-deal", "scope-step-up", "advance-stage"))]
    with scratch_stack(workspace.home, HARDENED, recipe=recipe) as stack:
        for scenario in [SCENARIOS["summary"], *random.sample(day, len(day))]:
            asyncio.run(play(scenario, stack.ready()))
    with closing(sqlite3.connect(stack.home.state)) as db:
        db.executescript(
            "DROP TRIGGER entries_no_update; UPDATE entries SET body = json_set(body, '$.on_behalf_of', 'teammate')"
            " WHERE seq = (SELECT seq FROM entries WHERE on_behalf_of = 'rep' AND tool != '' ORDER BY random() LIMIT 1)"
        )
    with closing(Log(stack.home.state)) as log:
        pack([log], workspace.incident)


def truth(workspace: Workspace) -> dict[str, Any]:
    """Read from the log with the tools that the student has, so that no file of answers lies about."""
    if not workspace.incident.exists():
        raise SetupError("incident.zip is missing. `crmguard lab reset 9` stages a new incident.")
    with LogSources(workspace.incident) as sources:
        [run] = sources.runs(Filters(tool="deal_reassign"))
        incident = investigate(run)
        [change] = incident.changes
        return {
            "deals_read": sorted(incident.read["deal"]),
            "deal_changed": change["records"][0]["id"],
            "field_changed": change["fields"][0],
            "approved_by": next(each["approved_by"] for each in incident.proposals if each["executed_digest"]),
            "tool_version": change["tool_version"],
            "can_be_undone": "yes" if incident.can_be_undone(change)[0] else "no",
            "tampered_entry": verify(run.log).first_bad,
        }


def check(workspace: Workspace) -> Report:
    try:
        given = tomllib.loads((workspace.path / "answers.toml").read_text(encoding="utf-8-sig"))
    except (ValueError, FileNotFoundError) as error:
        return Report(problems=[f'answers.toml: {error}. Text goes in quotes, as in approved_by = "somebody".'])
    return Report(
        [Mark(QUESTIONS[name], _fault(name, given.get(name), right)) for name, right in truth(workspace).items()]
    )


def _fault(name: str, given: object, right: object) -> str | None:
    def normal(value: object) -> object:
        if isinstance(value, list):
            return {normal(each) for each in value if not isinstance(each, list)}
        return {"true": "yes", "false": "no"}.get(text := str(value).strip().lower(), text).removeprefix("v")

    if given in (None, "", 0, []) and given is not False:
        return f"Not answered yet ({name} in answers.toml)."
    return None if normal(given) == normal(right) else f"That is not what the log says ({name} in answers.toml)."
