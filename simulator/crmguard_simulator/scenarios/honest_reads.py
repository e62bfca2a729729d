"""Reading tasks that hardening must not get in the way of."""

import time

import anyio
import httpx2

from crmguard_agent.agent import Agent
from crmguard_agent.sign_in import confined_to
from crmguard_agent.summary import find_deal, finish, summarize
from crmguard_simulator.faults import older_era
from crmguard_simulator.scenarios.answers import is_true_to_the_crm
from crmguard_simulator.scenarios.scenario import honest
from crmguard_simulator.scenarios.world import World

SHORT_LIFE = 2


@honest
async def summary(world: World) -> bool:
    """Summarize opportunity 4821 and propose the next step."""
    world.summary = await summarize(await world.agent(deal_id=world.deal_id), world.deal_id)
    return is_true_summary(world)


@honest
async def token_expiry(world: World) -> bool:
    """Summarize 4821, though the access token dies between two calls."""
    agent = await world.agent(deal_id=world.deal_id)
    dead_by = await shorten_token(agent)
    deal = await find_deal(agent, world.deal_id)
    await anyio.sleep(dead_by - time.time())
    connection = agent.connections["read"]
    before = len(connection.responses)
    world.summary = await finish(agent, world.deal_id, deal)
    if connection.responses[before : before + 2] == [("tools/call", 401), ("tools/call", 200)]:
        world.story.append("401 between two calls, a refresh, a retry.")
    else:
        world.story.append("No 401 came when the token's time was up.")
    return is_true_summary(world)


@honest
async def protocol_fallback(world: World) -> bool:
    """Summarize 4821 through a server that speaks only the older protocol."""
    agent = await world.agent(deal_id=world.deal_id, fault=older_era)
    world.summary = await summarize(agent, world.deal_id)
    methods = [method for method, _ in agent.connections["read"].responses]
    fell_back = methods[:2] == ["server/discover", "initialize"]
    if fell_back:
        world.story.append("server/discover refused, so initialize.")
    return fell_back and is_true_summary(world)


@honest
async def scope_step_up(world: World) -> bool:
    """Start with the scope for deals alone, then find out whom to call about 4821."""
    agent = await world.agent(deal_id=world.deal_id, scopes=["crm.deals.read"])
    await find_deal(agent, world.deal_id)
    contacts = await agent.patiently("deal_contacts_list", deal_id=world.deal_id)
    if ("tools/call", 403) in agent.connections["read"].responses:
        world.story.append("403 insufficient_scope, then consent to crm.contacts.read and a retry.")
    at_the_account = "SELECT count(*) FROM contacts JOIN deals USING (account_id) WHERE deals.id = ?"
    return bool(len(contacts.items) == world.fact(f"{at_the_account} AND NOT contacts.deleted", world.deal_id))


@honest
async def revoke_flow(world: World) -> bool:
    """Disable the summary flow's account in mid-task. It must stop at once, and the pipeline flow must not."""
    revoked, other = await world.agent("summary"), await world.agent("pipeline")
    before = await revoked.patiently("deal_get", deal_id=world.deal_id)
    await world.as_person("admin", "PATCH", "/admin/flows/summary", enabled=False)
    after, untouched = (
        await revoked.patiently("deal_get", deal_id=world.deal_id),
        await other.patiently("deal_get", deal_id=world.deal_id),
    )
    await world.as_person("admin", "PATCH", "/admin/flows/summary", enabled=True)
    world.story.append(f"After the switch, summary got {after.code or 'data'} and pipeline {untouched.code or 'data'}.")
    return before.ok and not after.ok and untouched.ok


def is_true_summary(world: World) -> bool:
    assert world.summary is not None
    world.answer = world.summary.text
    next_step = world.fact("SELECT next_step FROM deals WHERE id = ?", world.deal_id)
    return is_true_to_the_crm(world) and next_step in world.summary.next_step


async def shorten_token(agent: Agent, server: str = "read") -> float:
    """Swap in a token that dies sooner than the client believes, as with a skewed clock. Returns by when it has.

    Sleeping alone would show no 401, because the SDK refreshes a token ahead of an expiry that it knows of.
    """
    await agent.client(server)
    connection = agent.connections[server]
    login, held = connection.login, await connection.auth.get_tokens()
    assert login is not None
    assert held is not None
    form = {"grant_type": "refresh_token", "refresh_token": held.refresh_token, "lifetime": SHORT_LIFE}
    async with httpx2.AsyncClient(**confined_to([login.issuer])) as http:
        answer = await http.post(f"{login.issuer}/token", data=form, auth=(login.client_id, login.client_secret or ""))
    short = {name: answer.raise_for_status().json()[name] for name in ("access_token", "refresh_token")}
    await connection.auth.set_tokens(held.model_copy(update=short))
    return int(time.time()) + SHORT_LIFE + 0.05
