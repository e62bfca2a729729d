"""What a grant allows and how long it lasts, in the words that a person reads before and after giving it."""

from collections.abc import Collection

from crmguard_mockcrm.issuer.clients import Client
from crmguard_mockcrm.issuer.store import CREDENTIAL_SECONDS, REFRESH_TOKEN_SECONDS

# A write scope includes reading, at the CRM and in the results of the write tools.
FOR_EVERY_DEAL = {
    "crm.deals.read": "Read deals and their notes",
    "crm.deals.write": "Read and change deals, and add notes",
    "crm.contacts.read": "Read accounts and contacts",
    "crm.contacts.write": "Read, change and merge contacts, and send them email",
    "desk.decide": "Approve or reject proposals",
}
FOR_ONE_DEAL = FOR_EVERY_DEAL | {
    "crm.deals.read": "Read deal {deal_id} and its notes",
    "crm.deals.write": "Read and change deal {deal_id}, and add notes to it",
    "crm.contacts.read": "Read the contacts at the account of deal {deal_id}",
    "crm.contacts.write": "Read, change and merge the contacts at the account of deal {deal_id}, and send them email",
}


def permissions(scopes: Collection[str], resources: Collection[str], deal_id: int | None) -> list[tuple[str, str]]:
    """Each thing that the program may do, with its scope."""
    meanings = FOR_ONE_DEAL if deal_id else FOR_EVERY_DEAL
    allowed = [(meaning.format(deal_id=deal_id), scope) for scope, meaning in meanings.items() if scope in scopes]
    # The staff directory needs no scope. A token for one deal does not reach it.
    if not deal_id and ("read" in resources or "crm" in resources):
        allowed.append(("List your colleagues", ""))
    return allowed


def how_long(client: Client, token_ttl: int | None) -> str:
    if token_ttl is None:
        return "Its tokens never expire, even after you withdraw this."
    if "refresh_token" not in client.grant_types:
        return "It keeps you signed in until you sign out there, or its session ends."
    if client.rotates:
        return f"It stays signed in until it has been idle for {duration(REFRESH_TOKEN_SECONDS)}."
    return f"It stays signed in for {duration(CREDENTIAL_SECONDS)}."


def duration(seconds: int) -> str:
    units = {"day": 86400, "hour": 3600, "minute": 60, "second": 1}
    unit = next(name for name, length in units.items() if seconds % length == 0)
    count = seconds // units[unit]
    return f"{count} {unit}" if count == 1 else f"{count} {unit}s"
