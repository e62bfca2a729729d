"""Lesson 7: how long a token lasts, and what happens when it runs out."""

import time  # noqa: F401  # you will need it

from crmguard_server.call import Call
from crmguard_server.refusal import Refusal  # noqa: F401

TOKEN_SECONDS: int | None = None
"""How long the issuer makes access tokens last. None is for ever."""


async def check_expiry(call: Call) -> None:
    """Runs for every request. `call.caller.expires_at` is the token's `exp`, in seconds like `time.time()`."""
