"""Prevents a token from working at the wrong server, after its time, or on behalf of nobody."""

from crmguard_server.call import Call
from crmguard_server.refusal import Refusal


async def require_audience(call: Call) -> None:
    # Exactly one audience, or a token could be good for both servers.
    if call.caller.audiences != {call.services.url}:
        raise Refusal("wrong_audience", f"The token is not for this server. Ask for one for {call.services.url}.")


async def require_unexpired(call: Call) -> None:
    if call.caller.expired:
        raise Refusal("token_expired", "The token has expired. Refresh it and try again.")


async def require_identity(call: Call) -> None:
    if not (call.caller.account and call.caller.person):
        raise Refusal("invalid_token", "The token must name a flow's account and a person. Sign in as the person.")
