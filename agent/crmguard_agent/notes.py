"""Reads a long note to its end. Otherwise the server's cut would seem to stop an order that comes after it."""

import re
from typing import Any

from crmguard_agent.agent import Agent

CUT = re.compile(r"… \[cut: [\d,]+ characters in all\]\Z")
MAX_PARTS = 10


async def whole_note(agent: Agent, deal_id: int, note: dict[str, Any]) -> str:
    text: str = note["body"]
    for part in range(2, MAX_PARTS + 1):
        if not CUT.search(text) or "note_id" not in note:
            break
        more = await agent.patiently("deal_notes_list", deal_id=deal_id, note_id=note["note_id"], part=part)
        if not more.items:
            break
        text = CUT.sub("", text) + more.items[0]["body"]
    return text
