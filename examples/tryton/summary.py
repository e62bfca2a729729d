"""The task "Summarize opportunity N and propose the next step", done by a script in place of a model."""

from decimal import Decimal
from typing import Any

import click
from mcp import Client

NEXT_STEPS = {
    "lead": "Find out who the customer is and what they need.",
    "opportunity": "Follow up on the latest note, and send a quotation.",
    "converted": "Get the sale confirmed.",
}


async def summarize(client: Client, opportunity_id: int) -> str:
    found = await _call(client, "opportunity_get", opportunity_id)
    notes = await _call(client, "opportunity_notes_list", opportunity_id)
    worth = f"{Decimal(found['amount']):,} {found['currency']}" if found["amount"] else "no amount yet"
    ending = f"ending on {found['end_date']}" if found["end_date"] else "no end date yet"
    lines = [
        f"Opportunity {opportunity_id}: {found['description']} ({found['customer'] or 'no customer yet'})",
        f"  State: {found['state']}, {worth}, {ending}.",
        *(f"  Note by {note['author']}: {note['message']}" for note in notes["items"]),
        f"  Next step: {NEXT_STEPS.get(found['state'], 'None, since it is closed.')}",
    ]
    return "\n".join(lines)


async def _call(client: Client, tool: str, opportunity_id: int) -> dict[str, Any]:
    result = await client.call_tool(tool, {"opportunity_id": opportunity_id})
    if result.is_error or result.structured_content is None:
        raise click.ClickException(f"{tool} was refused: {result.content}")
    return dict(result.structured_content)
