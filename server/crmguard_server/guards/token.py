"""Prevents a token from working at the wrong server, after its time, or on behalf of nobody."""

from crmguard_server.call import Request
from crmguard_server.refusal import Refusal


async def require_audience(request: Request) -> None:
    # Exactly one audience, or a token could be good for both servers.
    if request.caller.audiences != {request.services.url}:
        raise Refusal("wrong_audience", f"The token is not for this server. Ask for one for {request.services.url}.")


async def require_unexpired(request: Request) -> None:
    if request.caller.expired:
        raise Refusal("token_expired", "The token has expired. Refresh it and try again.")


async def require_identity(request: Request) -> None:
    if not (request.caller.account and request.caller.person):
        raise Refusal("invalid_token", "The token must name a flow's account and a person. Sign in as the person.")
