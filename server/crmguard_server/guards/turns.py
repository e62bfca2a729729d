"""Prevents one agent's parallel edits of a deal from failing each other's version checks. Hosts send calls so."""

import asyncio
from contextlib import suppress

from crmguard_server.call import Call
from crmguard_server.tools.tool import REVERSIBLE


async def take_turn(call: Call) -> None:
    if call.tool.undo is REVERSIBLE:
        key = (*call.caller.identity, getattr(call.arguments, "deal_id", None))
        turn = call.services.turns.setdefault(key, asyncio.Lock())
        # Out of turn a write is still safe, so nothing piles up behind a CRM that hangs.
        with suppress(TimeoutError):
            async with asyncio.timeout(call.settings.crm_timeout):
                await turn.acquire()
            call.on_logged.append(turn.release)
