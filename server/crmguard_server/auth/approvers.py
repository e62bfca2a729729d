"""Prevents any token but a person's own, from a sign-in at the desk, from deciding a proposal."""

from crmguard_server.config.settings import Settings
from crmguard_server.tokens import Caller

SCOPE = "desk.decide"


def objections(caller: Caller, settings: Settings) -> dict[str, str]:
    """Why the desk refuses this caller, by the name of the check. It is empty for an approver."""
    found = {}
    if caller.audiences != {settings.desk_url}:
        found["audience"] = "The token is not for the desk alone."
    if caller.expired:
        found["expiry"] = "The token has expired."
    if not caller.person:
        found["person"] = "The token names no person."
    if caller.client != settings.desk_client_id:
        found["client"] = "The token was not issued to the desk's client."
    elif caller.stated_account:  # then it is an agent's, whatever else it says
        found["account"] = "The token names a flow's account."
    if SCOPE not in caller.scopes:
        found["scope"] = f"The token lacks the scope {SCOPE}."
    return found
