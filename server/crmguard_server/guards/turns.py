"""Prevents one agent's edits of a record from failing each other's version checks, when its host sends them at once."""

import asyncio
from contextlib import suppress

from crmguard_server.call import Call
from crmguard_server.tools.tool import REVERSIBLE


async def take_turn(call: Call) -> None:
    if call.tool.undo is not REVERSIBLE:
        return
    record = [repr(getattr(call.arguments, name)) for name in call.tool.lock]
    turn = call.services.turns.setdefault((*call.caller.identity, *record), asyncio.Lock())
    # Out of turn a write is still safe, so nothing piles up behind a CRM that hangs.
    with suppress(TimeoutError):
        async with asyncio.timeout(call.settings.crm_timeout):
            await turn.acquire()
        call.turn = turn
