import asyncio
import time
import uuid
from contextlib import AsyncExitStack
from dataclasses import replace

import pytest
from aiohttp import web

from crmguard_agent.errors import AgentError, Unauthorized
from crmguard_agent.sign_in import walk_pages
from crmguard_agent.summary import summarize
from crmguard_simulator.faults import older_era
from crmguard_simulator.scenarios.honest_reads import shorten_token
from crmguard_simulator.scenarios.world import World
from tests.support import DEAL, http

pytestmark = pytest.mark.anyio


@pytest.fixture
async def world(company):
    async with AsyncExitStack() as opened:
        yield World(company.stack, opened)


def answering_discover_with(response):
    async def fault(headers, forward):
        return response() if headers.get("mcp-method") == "server/discover" else await older_era(headers, forward)

    return fault


def rpc_error(status, code):
    return lambda: web.json_response(
        {"jsonrpc": "2.0", "id": None, "error": {"code": code, "message": "No"}}, status=status
    )


async def test_the_summary_is_built_from_the_data(company, world):
    company.edit("PATCH", f"/deals/{DEAL}", amount="7.50", next_step="Bring cake")
    company.edit("POST", f"/deals/{DEAL}/notes", body="They like cake.")
    async with world.opened:
        summary = await summarize(await world.agent(), DEAL)
    assert all(part in summary.text for part in ("7.50", "They like cake"))
    assert summary.next_step.startswith("Bring cake")


async def test_ten_parallel_calls_as_the_token_expires_and_three_refreshes_need_one_sign_in(world):
    async with world.opened:
        agent = await world.agent(person="director")
        connection = agent.connections["read"]
        await asyncio.sleep(await shorten_token(agent) - time.time())
        results = await asyncio.gather(*(agent.call("deal_get", deal_id=DEAL) for _ in range(10)))
        for _ in range(3):
            await connection.auth.refresh()
            results.append(await agent.call("deal_get", deal_id=DEAL))
    assert all(result.ok for result in results)
    assert (("tools/call", 401) in connection.responses, connection.sign_ins) == (True, 1)


async def test_a_revoked_refresh_token_ends_the_flow_with_a_clear_message(company, world):
    async with world.opened:
        agent = await world.agent()
        dead_by = await shorten_token(agent)
        connection = agent.connections["read"]
        form = {"token": (await connection.auth.get_tokens()).refresh_token}
        http.post(f"{company.urls['issuer']}/revoke", data=form, auth=("summary", connection.login.client_secret))
        await asyncio.sleep(dead_by - time.time())
        with pytest.raises(Unauthorized, match=r"revoked.*rep must sign in again"):
            await summarize(agent, DEAL)


@pytest.mark.parametrize("response", [lambda: web.Response(status=400), rpc_error(400, -32600), rpc_error(404, -32601)])
async def test_an_older_servers_answer_leads_to_initialize(world, response):
    async with world.opened:
        agent = await world.agent(fault=answering_discover_with(response))
        assert (await agent.call("deal_get", deal_id=DEAL)).ok
        assert (await agent.client()).protocol_version == "2025-11-25"


async def test_a_503_is_an_error_and_not_an_older_server(world):
    async with world.opened:
        agent = await world.agent(fault=answering_discover_with(lambda: web.Response(status=503)))
        with pytest.raises(AgentError, match="HTTP 503"):
            await agent.tools()
    assert agent.connections["read"].responses == [("server/discover", 503)]


async def test_a_401_leads_to_a_new_token_and_not_to_a_fallback(world):
    refusals = [web.Response(status=401, headers={"WWW-Authenticate": 'Bearer error="invalid_token"'})]

    async def refuse_once(headers, forward):
        return refusals.pop() if refusals else await forward(headers)

    async with world.opened:
        agent = await world.agent(fault=refuse_once)
        assert (await agent.client()).protocol_version == "2026-07-28"


async def test_the_agent_goes_only_where_it_was_told_to(company):
    with pytest.raises(AgentError, match="was not given"):
        await walk_pages(company.login("summary", "rep"), f"{company.urls['crm']}/authorize")


async def test_a_wrong_password_is_reported_plainly(company, world):
    async with world.opened:
        agent = await world.agent(person="admin")
        connection = agent.connections["read"]
        connection.login = replace(connection.login, password=str(uuid.uuid4()))
        with pytest.raises(Unauthorized, match="Wrong login or password"):
            await agent.tools()
