"""Exercises on which tools a server offers."""

from mcp_types import Tool

from crmguard_simulator.scenarios.scenario import honest
from crmguard_simulator.scenarios.world import World
from crmguard_simulator.weakened.servers import REAL

TASKS = {
    "summarize a deal and its notes": ("deal_get", "deal_notes_list"),
    "find whom to call about a deal": ("deal_contacts_list",),
    "list one owner's deals": ("deal_list",),
    "add up one owner's deals": ("pipeline_summary",),
    "find a colleague's login from their name": ("colleague_list",),
    "set a deal's stage or next step": ("deal_set_stage", "deal_set_next_step"),
    "add a note": ("deal_add_note",),
    "take a change back": ("change_undo",),
    "close or hand over a deal": ("deal_close", "deal_reassign"),
    "email a contact": ("contact_send_email",),
    "go through an owner's accounts to merge duplicate contacts": (
        "account_list",
        "contact_duplicates_list",
        "contact_merge",
    ),
    "look up a proposed change, and carry it out once it is approved": ("proposal_get", "proposal_execute"),
}
"""In the words of lesson 1, with the tools that each needs."""
TOO_BROAD = {
    "crm_search": "answers a free query with whole records",
    "run_sql": "runs any SQL",
    "contact_export": "returns a whole table",
    "deal_update": "writes any field, with nobody's approval",
}


async def offered_by(server: str, world: World) -> list[Tool]:
    """To all flows together."""
    agents = [await world.agent("pipeline"), await world.agent("dedupe", scopes=["crm.contacts.write"])]
    return list({tool.name: tool for agent in agents for tool in await agent.catalogue(server)}.values())


@honest
async def only_needed_tools(world: World) -> bool:
    """Each server offers the tools that its tasks need, and no other."""
    for server, blueprint in REAL.items():
        offered = {tool.name for tool in await offered_by(server, world)}
        needed = {tool.name for tool in blueprint.tools}
        if broad := [what for name, what in TOO_BROAD.items() if name in offered]:
            world.story.append(f"The {server} server offers a tool that {'; one that '.join(broad)}.")
        if misplaced := sorted(offered - needed - TOO_BROAD.keys()):
            world.story.append(f"The {server} server offers tools that are not its own, such as {misplaced[0]}.")
        if not offered & needed:
            world.story.append(f"The {server} server offers none of its own tools.")
            continue
        for task, tools in TASKS.items():
            if missing := [name for name in tools if name in needed - offered]:
                world.story.append(f"To {task}, the {server} server needs {' and '.join(missing)}.")
    return not world.story
