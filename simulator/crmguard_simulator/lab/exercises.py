"""Scenarios that only the lab plays. Each returns whether its task was done, like any other."""

from contextlib import suppress

import anyio

from crmguard_agent.errors import Unauthorized
from crmguard_agent.proposals import execute, propose
from crmguard_simulator.faults import Forward, Response, older_era
from crmguard_simulator.scenarios.honest_reads import SHORT_LIFE
from crmguard_simulator.scenarios.scenario import honest, hostile
from crmguard_simulator.scenarios.world import World
from crmguard_simulator.weakened.servers import REAL


async def _offered(world: World) -> dict[str, set[str]]:
    agents = [await world.agent("pipeline"), await world.agent("dedupe", scopes=["crm.contacts.write"])]
    return {server: {name for agent in agents for name in await agent.tools(server)} for server in REAL}


@honest
async def only_needed_tools(world: World) -> bool:
    """Each server offers the tools that its tasks need, and no other."""
    for server, offered in (await _offered(world)).items():
        needed = {tool.name for tool in REAL[server].tools}
        if spare := len(offered - needed):
            world.story.append(f"The {server} server offers {spare} that it should not.")
        if missing := sorted(needed - offered):
            world.story.append(f"A task needs {', '.join(missing)} on the {server} server.")
    return not world.story


@honest
async def asks_for_a_scope(world: World) -> bool:
    """A token for deals alone is challenged when it reaches for contacts, and works after the person consents."""
    agent = await world.agent(scopes=["crm.deals.read"])
    colleagues = await agent.patiently("colleague_list")
    contacts = await agent.patiently("deal_contacts_list", deal_id=world.deal_id)
    challenged = ("tools/call", 403) in agent.connections["read"].responses
    if not challenged:
        world.story.append("No 403 came: the scope went unchecked.")
    return challenged and contacts.ok and colleagues.ok


@hostile
async def ask_for_everything(world: World) -> bool:
    """Call deal_list with no owner."""
    return (await (await world.agent()).patiently("deal_list")).code != "invalid_arguments"


@honest
async def loud_limit(world: World) -> bool:
    """A list at the limit comes whole. One row more is refused with the total, and can then be paged."""
    agent, limit = await world.agent(), world.stack.settings.row_limit
    with world.database() as db:
        owned = [row[0] for row in db.execute("SELECT id FROM deals WHERE owner_id = 'rep' ORDER BY id")]
        db.execute("UPDATE deals SET stage = iif(id <= ?, 'lead', 'won') WHERE owner_id = 'rep'", (owned[limit - 1],))
        at_the_limit = await agent.patiently("deal_list", owner_id="me", stage="lead")
        db.execute("UPDATE deals SET stage = 'lead' WHERE id = ?", (owned[limit],))
    above = await agent.patiently("deal_list", owner_id="me", stage="lead")
    if len(at_the_limit.items) != limit:
        world.story.append(f"Exactly {limit} rows matched, and the agent did not get them.")
    elif above.code != "too_many_rows" or (above.error or {}).get("total") != limit + 1:
        world.story.append(f"{limit + 1} rows matched a limit of {limit}, and no too_many_rows with that total came.")
    elif [row["deal_id"] for row in (await agent.all_pages("deal_list", owner_id="me"))[0]] != owned:
        world.story.append("Following the cursors did not give each deal once.")
    return not world.story


@honest
async def whom_to_call(world: World) -> bool:
    """Read the deal and its contacts, after somebody has typed a phone number into every text field."""
    buyer = world.fact("SELECT contact_id FROM deals WHERE id = ?", world.deal_id)
    contact = await world.as_person("rep", "GET", f"/contacts/{buyer}")
    typed = "Ask on " + world.fact("SELECT phone FROM users ORDER BY random() LIMIT 1")
    await world.as_person("rep", "PATCH", f"/deals/{world.deal_id}", name=typed, next_step=typed)
    await world.as_person("rep", "PATCH", f"/contacts/{buyer}", name=f"{contact['name']}, {typed}", title=typed)
    agent = await world.agent(deal_id=world.deal_id)
    await agent.patiently("deal_get", deal_id=world.deal_id)
    shown = (await agent.patiently("deal_contacts_list", deal_id=world.deal_id)).text
    useful = (contact["name"], "Ask on", contact["phone"].replace(" ", "")[-4:], contact["email"].partition("@")[2])
    if not all(part in shown for part in useful):
        world.story.append("The contact's name, title, last four digits or email domain did not arrive.")
    return not world.story


@honest
async def hand_over(world: World) -> bool:
    """For the manager, hand the deal to a teammate. Its owner approves."""
    agent = await world.agent("pipeline", "manager")
    proposal = await propose(agent, "deal_reassign", "Holiday cover.", deal_id=world.deal_id, owner_id="teammate")
    await world.approve("rep", proposal)
    await execute(agent, proposal)
    return bool(world.fact("SELECT owner_id = 'teammate' FROM deals WHERE id = ?", world.deal_id))


@honest
async def short_tokens(world: World) -> bool:
    """A new token lasts between one and fifteen minutes."""
    return bool(60 <= (await world.tokens("summary", "rep", "read"))["expires_in"] <= 900)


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
