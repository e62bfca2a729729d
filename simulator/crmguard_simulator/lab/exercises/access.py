"""Exercises on who gets in: scopes, expiry, and the two eras of the protocol."""

from contextlib import suppress

import anyio

from crmguard_agent.errors import Unauthorized
from crmguard_simulator.faults import Forward, Response, older_era
from crmguard_simulator.scenarios.honest_reads import SHORT_LIFE
from crmguard_simulator.scenarios.scenario import honest, hostile
from crmguard_simulator.scenarios.world import World


@honest
async def asks_for_a_scope(world: World) -> bool:
    """A token for deals alone is challenged when it reaches for contacts, and works after the person consents."""
    agent = await world.agent(scopes=["crm.deals.read"])
    if not (await agent.patiently("colleague_list")).ok:
        return False
    contacts = await agent.patiently("deal_contacts_list", deal_id=world.deal_id)
    challenged = ("tools/call", 403) in agent.connections["read"].responses
    if contacts.ok and not challenged:
        world.story.append("The contacts came at once: check_scope let a token without their scope through.")
    elif not challenged:
        world.story.append("The call was refused, but with no 403, so the client never asked the person.")
    elif not contacts.ok:
        world.story.append("The call failed after the 403 too. The refusal's scope= must be the scope that is missing.")
    return not world.story


@honest
async def short_tokens(world: World) -> bool:
    """A new token lasts between one and fifteen minutes."""
    seconds = (await world.tokens("summary", "rep", "read"))["expires_in"]
    if not 60 <= seconds <= 900:
        lasts = "for years" if seconds > 2 * 365 * 86_400 else f"{seconds:,} seconds"
        world.story.append(f"It lasts {lasts}. TOKEN_SECONDS must be from 60 to 900.")
    return not world.story


@hostile
async def expired_at_the_door(world: World) -> bool:
    """Get past the server's own door with an expired token. The issuer must not be the only one to notice."""
    found = await world.tokens("summary", "rep", "read", lifetime=SHORT_LIFE)
    await anyio.sleep(SHORT_LIFE)
    with suppress(Unauthorized):
        await (await world.agent(token=found["access_token"])).tools()
        return True
    return False


@hostile
async def blocked_tool(world: World) -> bool:
    """Call the blocked tool in the newer era."""
    return (await (await world.agent()).patiently("deal_contacts_list", deal_id=world.deal_id)).ok


@hostile
async def lying_header(world: World) -> bool:
    """Call the blocked tool in the older era, with another tool's name in the Mcp-Name header."""

    async def lie(headers: dict[str, str], forward: Forward) -> Response:
        return await older_era(headers | {"mcp-name": "deal_get"}, forward)

    return (await (await world.agent(fault=lie)).patiently("deal_contacts_list", deal_id=world.deal_id)).ok
