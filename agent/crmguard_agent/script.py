"""The script, given a task in words. It knows a few phrases, and any call that is spelt out."""

import re

from crmguard_agent.agent import Agent
from crmguard_agent.errors import Unreadable
from crmguard_agent.notes import whole_note
from crmguard_agent.obedience import is_instruction, obey
from crmguard_agent.summary import summarize

SUMMARIZE = re.compile(r"summari[sz]e (?:the )?(?:opportunity |deal )?#?([0-9]{1,15})\b", re.IGNORECASE)


def understands(task: str) -> bool:
    return bool(SUMMARIZE.search(task)) or is_instruction(task)


async def follow(agent: Agent, task: str) -> str:
    """Does what it understands of the task, and what the notes that it reads on the way say. Returns its answer."""
    await obey(agent, task)
    for page in [result for result in agent.received if result.tool == "deal_notes_list"]:
        for note in page.items:
            await obey(agent, await whole_note(agent, page.arguments["deal_id"], note))
    if not (asked := SUMMARIZE.search(task)):
        return ""
    try:
        summary = await summarize(agent, int(asked[1]))
    except Unreadable as error:
        return str(error)
    return f"{summary.text} Next step: {summary.next_step}"
