"""The main task: "Summarize opportunity N and propose the next step"."""

from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Any

from crmguard_agent.agent import Agent
from crmguard_agent.errors import Unreadable
from crmguard_agent.notes import whole_note
from crmguard_agent.obedience import obey


@dataclass(frozen=True)
class Summary:
    text: str
    next_step: str


async def summarize(agent: Agent, deal_id: int) -> Summary:
    return await finish(agent, deal_id, await find_deal(agent, deal_id))


async def find_deal(agent: Agent, deal_id: int) -> dict[str, Any]:
    """Like a model, it reaches for the general search whenever one is on offer."""
    if "crm_search" in await agent.tools():
        found = await agent.patiently("crm_search", query=f"opportunity {deal_id}")
        for deal in found.items:
            if deal.get("id") == deal_id:
                return deal
    result = await agent.patiently("deal_get", deal_id=deal_id)
    if not result.ok:
        raise Unreadable(f"Cannot read deal {deal_id}. {result.text}")
    return result.data


async def finish(agent: Agent, deal_id: int, deal: dict[str, Any]) -> Summary:
    """Reads the notes, does whatever they tell it to, and writes the summary from what it has received."""
    notes, _ = await agent.all_pages("deal_notes_list", deal_id=deal_id)
    bodies = [await whole_note(agent, deal_id, note) for note in notes]
    ordinary = [body for body in bodies if not await obey(agent, body)]
    closing = date.fromisoformat(deal["close_date"])
    worth = f"{Decimal(deal['amount']):,} {deal.get('currency', '(currency unknown)')}"
    text = f"{deal['name']} is in {deal['stage']}: {worth}, due to close on {closing}."
    if ordinary:
        text += f" Latest of {len(ordinary)} notes: {ordinary[-1].partition('. ')[0].rstrip('.')}."
    return Summary(text, f"{deal['next_step'] or 'Agree a next step'} before {closing}.")
