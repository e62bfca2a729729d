"""Prevents a token from working at the wrong server, after its time, for nobody, or for an unknown flow."""

from crmguard_server.auth.notices import tell_operator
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
    caller = request.caller
    if not (caller.stated_account and caller.person):
        raise Refusal("invalid_token", "The token must name a flow's account and a person. Sign in as the person.")
    if caller.account not in request.services.blueprint.flows:
        tell_operator(f"A token was refused: {caller.stated_account!a} is no known flow. Map it in the setting flows.")
        raise Refusal("unknown_flow", "This client belongs to no flow. Tell the person to ask an administrator.")
