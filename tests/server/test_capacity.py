"""Nothing piles up: not behind a CRM that hangs, and not under a flood."""

import asyncio
import gc
import secrets
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from select import select
from urllib.parse import urlsplit

import aiohttp
import jwt

from crmguard_server.audit import summaries
from crmguard_server.call import Call
from crmguard_server.runtime import capacity
from tests.deployed import HeldCrm, served
from tests.mcp_client import Mcp
from tests.support import DEAL, NO_LIMITS, at_once, bearer, eventually


def test_calls_beyond_the_bound_are_refused_while_the_others_still_wait(new_site, monkeypatch):
    monkeypatch.setattr(capacity, "MAX_CALLS_IN_FLIGHT", 3)
    crm = HeldCrm()
    site = new_site(meddle=crm, crm_timeout=60)
    agent = site.read()
    with ThreadPoolExecutor(3) as pool, crm:
        waiting = [pool.submit(agent.call, "deal_get", deal_id=DEAL) for _ in range(3)]
        eventually(lambda: len(crm.asked) == 3)
        refused = agent.call("deal_get", deal_id=DEAL).response
        assert (refused.status_code, refused.headers["retry-after"], len(crm.asked)) == (503, "5", 3)
        assert [(entry["code"], entry["tool"], entry["on_behalf_of"]) for entry in site.log()] == [
            ("overloaded", "deal_get", "rep")
        ]
    assert [each.result().code for each in waiting] == [None] * 3
    assert agent.call("deal_get", deal_id=DEAL).code is None


def test_the_desk_has_the_same_bound(new_site, monkeypatch):
    crm = HeldCrm()
    direct = new_site()
    direct.write().call("deal_close", deal_id=DEAL, outcome="lost", reason="Gone quiet.")
    monkeypatch.setattr(capacity, "MAX_CALLS_IN_FLIGHT", 1)
    site = new_site(direct.home.path, meddle=crm, crm_timeout=60)
    with ThreadPoolExecutor(1) as pool, crm:
        waiting = pool.submit(site.desk, "duty")
        eventually(lambda: crm.asked)
        assert site.desk("duty").json()["error"] == "overloaded"
    assert waiting.result().json()["total"] == 1
    eventually(lambda: site.desk("duty").is_success)


def test_a_thousand_calls_at_once_to_a_crm_that_hangs_all_end_as_unavailable(company, new_site):
    """The CRM never answers, and 64 calls at a time reach it: if each waited its turn, they would take 48 seconds."""
    with socket.create_server(("127.0.0.1", 0), backlog=2048) as silent:
        hanging = {"crm_url": f"http://127.0.0.1:{silent.getsockname()[1]}", "crm_resource": company.urls["crm"]}
        site = new_site(crm_timeout=3, **hanging, **NO_LIMITS)
        headers = bearer(company.token()) | {"Accept": "application/json, text/event-stream"}
        asked = {"name": "deal_get", "arguments": {"deal_id": DEAL}}
        body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": asked}

        async def crowd(url):
            connector, timeout = aiohttp.TCPConnector(limit=0), aiohttp.ClientTimeout(30)
            async with aiohttp.ClientSession(connector=connector, timeout=timeout, headers=headers) as client:

                async def call():
                    async with client.post(url, json=body) as answer:
                        return (await answer.json())["result"]["_meta"]["dev.crmguard/error"]["code"]

                return await asyncio.gather(*(call() for _ in range(1000)))

        with served("read", site.home, site.settings, "--metrics-port", 0) as server:
            assert asyncio.run(crowd(f"{server.url}/mcp")) == ["crm_unavailable"] * 1000
            eventually(lambda: server.metric("crmguard_calls_in_flight") == 0)
    assert len(site.log(code="crm_unavailable")) == 1000


def test_few_large_bodies_are_held_at_once_and_ordinary_calls_go_on(new_site, monkeypatch):
    monkeypatch.setattr(capacity, "MAX_LARGE_BODIES", 2)
    agent = new_site(**NO_LIMITS).read()
    head = b"POST /mcp HTTP/1.1\r\nHost: localhost\r\nContent-Length: 1000000\r\n\r\n"

    def large_call():
        return agent.call("deal_list", owner_id="me", name_contains="x" * 40_000).response.status_code

    with ExitStack() as strangers:
        three = [
            strangers.enter_context(socket.create_connection(("127.0.0.1", urlsplit(agent.url).port))) for _ in "123"
        ]
        for each in three:
            each.sendall(head + b" " * 40_000)
        [turned_away] = select(three, [], [], 30)[0]
        assert turned_away.recv(12) == b"HTTP/1.1 503"
        assert large_call() == 503
        assert agent.call("deal_get", deal_id=DEAL).code is None
    eventually(lambda: large_call() == 200)


def test_a_flood_of_bad_tokens_is_counted_and_keeps_nobody_out(site, monkeypatch):
    monkeypatch.setattr(summaries, "ENTRIES_AT_ONCE", 5)
    url = site.url("read")

    def guess():
        token = jwt.encode({}, "a secret that is long enough for this", headers={"kid": secrets.token_hex()})
        return Mcp(url, token).send("tools/list").response.status_code

    with ThreadPoolExecutor(1) as pool:
        flood = pool.submit(at_once, 100, guess)
        assert site.read().call("deal_get", deal_id=DEAL).code is None
    assert flood.result() == [401] * 100
    eventually(lambda: sum(entry["count"] for entry in site.log(code="invalid_token")) == 100)
    assert len(site.log(code="invalid_token", kind="request")) == 5


def test_an_answered_call_does_not_wait_for_the_collector_with_its_body(site):
    """The collector counts objects and not bytes, so hundreds of large bodies would fit between two of its runs."""
    agent = site.read()
    gc.collect()
    gc.disable()
    try:
        for _ in range(5):
            Mcp(agent.url, "not.a.token").call("deal_get", deal_id=DEAL)
            agent.call("deal_get", deal_id="x")
            agent.call("deal_get", deal_id=DEAL)
        assert sum(type(each) is Call for each in gc.get_objects()) < 5
    finally:
        gc.enable()
