"""Prevents an agent that is stuck in a loop from flooding the CRM."""

import asyncio
import math

from crmguard_server.call import Request
from crmguard_server.refusal import Refusal

PAUSE_SECONDS = 0.25


async def limit_rate(request: Request) -> None:
    if wait := request.services.throttle.wait(request.caller.identity):
        limit, seconds = request.services.settings.rate_limit, math.ceil(wait)
        message = f"More than {limit} calls a second. Wait {seconds} s, and check that you are not in a loop."
        # A client that ignores `retry_after` would otherwise spend the server's time as fast as it is refused.
        await asyncio.sleep(PAUSE_SECONDS)
        raise Refusal("rate_limited", message, limit=limit, retry_after=seconds)
