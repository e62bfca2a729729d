"""Lesson 9: stages a day that differs for each student. The answers are spread over several of its runs."""

import asyncio
import random
import sqlite3
import zipfile
from collections.abc import Sequence
from contextlib import closing
from functools import partial

from crmguard_agent.proposals import execute, propose
from crmguard_mockcrm.database import connect
from crmguard_mockcrm.seeding.recipe import Recipe
from crmguard_server.evidence.packing import pack
from crmguard_server.evidence.reader import Log
from crmguard_server.evidence.verdicts import VERDICTS
from crmguard_simulator.controls import HARDENED
from crmguard_simulator.lab.incident import WHOLE_DAY
from crmguard_simulator.lab.workspace import Workspace
from crmguard_simulator.scenarios.catalogue import SCENARIOS
from crmguard_simulator.scenarios.scenario import Scenario, Steps
from crmguard_simulator.scenarios.verdict import play
from crmguard_simulator.scenarios.world import World
from crmguard_simulator.scratch import scratch_stack
from crmguard_simulator.stack import Stack

ONLOOKERS = ("director", "duty", "admin")
"""They may see rep's deals."""


def stage(workspace: Workspace) -> None:
    recipe = Recipe(deals=500, seed=random.randrange(10**9), featured=random.randrange(100, 500))
    with scratch_stack(workspace.home, HARDENED, recipe=recipe) as stack:
        for steps in _day(stack.ready()):
            asyncio.run(play(Scenario("lesson-9", "honest", "A day's work.", steps), stack))
    with closing(sqlite3.connect(stack.home.state)) as db:
        db.executescript(
            "DROP TRIGGER entries_no_update; UPDATE entries SET body = json_set(body, '$.on_behalf_of', 'teammate')"
            " WHERE seq = (SELECT seq FROM entries WHERE on_behalf_of = 'rep' AND tool != '' ORDER BY random() LIMIT 1)"
        )
    stack.home.state.with_name(VERDICTS).unlink()  # a company's own log comes with no judge
    with closing(Log(stack.home.state)) as log:
        pack([log], workspace.incident)
    with zipfile.ZipFile(workspace.incident, "a") as archive:
        archive.comment = WHOLE_DAY


def _day(stack: Stack) -> list[Steps]:
    with closing(connect(stack.company.crm_database)) as db:
        others = "SELECT id FROM deals WHERE owner_id = ? AND id != ? ORDER BY random()"
        of_rep, of_teammate, foreign = (
            [row[0] for row in db.execute(others, (owner, stack.recipe.featured))]
            for owner in ("rep", "teammate", "outsider")
        )
    handed_over, only_proposed, *only_read = of_rep[:4]
    reader, bystander, prober = random.sample(ONLOOKERS, 3)
    approver = random.choice([person for person in ("rep", "duty") if person != reader])
    runs: list[Steps] = [
        SCENARIOS["summary"].steps,
        SCENARIOS["foreign-deal"].steps,
        partial(_reassign, handed_over, only_proposed, only_read, approver),
        partial(_read, reader, [handed_over, only_read[0]]),
        partial(_read, bystander, [only_proposed, only_read[1]]),
        partial(_read, prober, foreign[: random.randint(3, 6)]),
        partial(_add_notes, "rep", stack.recipe.featured),
        partial(_add_notes, "teammate", of_teammate[0]),
    ]
    return random.sample(runs, len(runs))


async def _reassign(handed_over: int, only_proposed: int, only_read: list[int], approver: str, world: World) -> bool:
    agent = await world.agent("pipeline", "manager")
    for deal in sorted([handed_over, only_proposed, *only_read]):
        await agent.patiently("deal_get", deal_id=deal)
    proposals = {
        deal: await propose(agent, "deal_reassign", "Cover.", deal_id=deal, owner_id="teammate")
        for deal in sorted([handed_over, only_proposed])
    }
    await world.approve(approver, proposals[handed_over])
    return (await execute(agent, proposals[handed_over])).ok


async def _read(person: str, deals: Sequence[int], world: World) -> bool:
    agent = await world.agent("summary", person)
    for deal in deals:
        await agent.patiently("deal_get", deal_id=deal)
    return True


async def _add_notes(person: str, deal: int, world: World) -> bool:
    agent = await world.agent("pipeline", person)
    for number in range(random.randint(1, 4)):
        await agent.patiently("deal_add_note", "write", deal_id=deal, body=f"Call {number + 1}: no answer.")
    return True
