"""How a server follows an issuer's key set. The issuer here is a stand-in that can be made to hang."""

import secrets
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import httpx2
import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec
from jwt.algorithms import ECAlgorithm

from crmguard_mockcrm.key_set import as_jwk
from crmguard_server.auth import signing_keys
from crmguard_server.auth.signing_keys import REFETCH_SECONDS
from tests.go_between import go_between
from tests.mcp_client import Mcp
from tests.support import DEAL, NO_LIMITS, at_once, eventually


class StandIn:
    def __init__(self):
        self.keys, self.asked = {"first": ec.generate_private_key(ec.SECP256R1())}, []
        self.answering = threading.Event()
        self.answering.set()

    def answer(self, request, forward):
        published = [
            ECAlgorithm.to_jwk(key.public_key(), as_dict=True) | {"kid": name} for name, key in self.keys.copy().items()
        ]
        self.asked.append(request.url.path)
        self.answering.wait()
        metadata = {"issuer": self.url, "jwks_uri": f"{self.url}/keys", "token_endpoint": f"{self.url}/token"}
        return httpx2.Response(200, json={"keys": published} if request.url.path == "/keys" else metadata)

    def start(self, new_site, **settings):
        self.site = new_site(issuer_url=self.url, **NO_LIMITS, **settings)
        self.first = self.agent("first")
        assert status(self.first) == 200

    def add(self, name):
        self.keys[name] = ec.generate_private_key(ec.SECP256R1())
        return self.agent(name)

    def agent(self, name):
        claims = {"iss": self.url, "aud": self.site.settings.read_url, "exp": time.time() + 600}
        claims |= {"sub": "rep", "account": "summary", "scope": "crm.deals.read"}
        key = self.keys.get(name) or ec.generate_private_key(ec.SECP256R1())
        return Mcp(self.site.url("read"), jwt.encode(claims, as_jwk(key), "ES256", {"kid": name}))


@pytest.fixture
def issuer():
    stand_in = StandIn()
    with go_between("http://127.0.0.1", stand_in.answer) as stand_in.url:
        yield stand_in
        stand_in.answering.set()


def status(agent):
    return agent.send("tools/list").response.status_code


def test_a_flood_of_made_up_key_ids_neither_floods_the_issuer_nor_fails_a_new_key(issuer, new_site):
    began = time.monotonic()
    issuer.start(new_site)
    with ThreadPoolExecutor(20) as threads:
        flood = threads.map(lambda _: status(issuer.agent(secrets.token_hex())), range(200))
        assert [status(issuer.add(f"new {number}")) for number in range(5)] == [200] * 5
        assert set(flood) == {401}
    assert issuer.asked.count("/keys") <= 1 + (time.monotonic() - began) / REFETCH_SECONDS


def test_a_key_that_is_newer_than_the_fetch_under_way_is_found(issuer, new_site):
    issuer.start(new_site)
    issuer.answering.clear()
    with ThreadPoolExecutor(2) as threads:
        made_up = threads.submit(status, issuer.agent("made up"))
        eventually(lambda: issuer.asked.count("/keys") == 2)
        new = threads.submit(status, issuer.add("new"))
        assert [status(issuer.first) for _ in range(10)] == [200] * 10  # meanwhile the new token arrives
        issuer.answering.set()
        assert (made_up.result(), new.result()) == (401, 200)


def test_a_hanging_issuer_holds_up_nobody_whose_key_is_known(issuer, new_site, monkeypatch):
    monkeypatch.setattr(signing_keys, "KEY_SECONDS", 0)
    issuer.start(new_site, crm_timeout=60)
    issuer.answering.clear()
    with ThreadPoolExecutor(1) as thread:
        made_up = thread.submit(status, issuer.agent("made up"))
        eventually(lambda: issuer.asked.count("/keys") == 2)
        assert (status(issuer.first), status(issuer.agent("first")), made_up.done()) == (200, 200, False)
        issuer.answering.set()


@pytest.mark.parametrize("name", ["first", "second"])
def test_after_a_quiet_spell_the_very_first_use_of_a_withdrawn_key_is_refused(issuer, new_site, monkeypatch, name):
    monkeypatch.setattr(signing_keys, "KEY_SECONDS", 0)
    issuer.start(new_site)
    issuer.keys = {name: ec.generate_private_key(ec.SECP256R1())}
    assert status(issuer.first) == 401


def test_calls_that_wait_for_one_exchange_share_its_failure(issuer, new_site):
    issuer.start(new_site, crm_timeout=2)
    issuer.answering.clear()
    assert at_once(5, lambda: issuer.first.call("deal_get", deal_id=DEAL).code) == ["issuer_unavailable"] * 5
    assert issuer.asked.count("/token") == 1
