"""Lesson 7: how long a token lasts, and what happens when it runs out."""

import time

from crmguard_server.call import Call
from crmguard_server.refusal import Refusal

TOKEN_SECONDS: int | None = 300
"""How long the issuer makes access tokens last. None is for ever."""


async def check_expiry(call: Call) -> None:
    """Runs for every request. `call.caller.expires_at` is the token's `exp`, in seconds like `time.time()`."""
    if call.caller.expires_at <= time.time():
        raise Refusal("token_expired", "The token has expired. Refresh it and try again.")
