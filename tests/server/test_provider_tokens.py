"""Tokens as real providers sign them, and the settings that describe those."""

import socket
import time

import pytest

from tests.world import listing


def test_harmless_oddities_are_admitted(world):
    world.start()
    oddities = {
        "a clock that is ahead": world.agent(nbf=int(time.time()) + 3, iat=int(time.time()) + 3),
        "10 KB of groups": world.agent(groups=["g" * 36] * 220),
        "PS256 on a key without alg": world.agent("PS256"),
        "scope as a list": world.agent(scope=["crm.deals.read"]),
        "scp as text": world.agent(scope=None, scp="crm.deals.read"),
    }
    assert len(oddities["10 KB of groups"].token) > 10_240
    for name, agent in oddities.items():
        assert agent.call("ticket_of", owner="me").data == {"owner": "anna"}, name


def test_a_token_that_is_no_persons_bearer_token_is_refused_with_the_true_reason(world):
    world.start()
    now = int(time.time())
    refused = [
        ("expired", world.agent(exp=now - 1)),
        ("not valid yet", world.agent(nbf=now + 300)),
        ("no expiry", world.agent(exp=float("nan"))),
        ("at most 16384", world.agent(groups="g" * 16_000)),
        ("issuer is not", world.agent(iss="https://another.example")),
        ("client's own", world.agent(sub="host")),
        ("client's own", world.agent(sub="host@clients")),
        ("client's own", world.agent(idtyp="app")),
        ("client's own", world.agent(tid="tenant", oid="anna")),
        ("client's own", world.agent(preferred_username="service-account-host")),
        ("ID token", world.agent(scope=None, nonce="n")),
        ("ID token", world.agent(scope=None, aud="host")),
        ("ID token", world.agent(typ="ID")),
        ("ID token", world.agent(token_use="id")),
        ("logout", world.agent(events={"http://schemas.openid.net/event/backchannel-logout": {}}, exp=None)),
        ("logout", world.agent(header={"typ": "logout+jwt"})),
        ("bound to a key", world.agent(cnf={"jkt": "a thumbprint"})),
        ("must name", world.agent(sub="anna\nadmin")),
        ("not for this server", world.agent(aud=None)),
    ]
    for reason, agent in refused:
        response = listing(agent)
        assert (response.status_code, reason in response.json()["error_description"]) == (401, True), reason


def test_a_key_is_used_only_as_the_issuer_says(world):
    [key] = world.provider.keys
    world.provider.keys = ["rubbish", {"kty": "?"}, key | {"alg": "RS256"}, key | {"kid": "second", "use": "enc"}]
    world.start()
    agents = world.agent(), world.agent("PS256"), world.agent(header={"kid": "second"})
    assert [listing(agent).status_code for agent in agents] == [200, 401, 401]


def test_an_empty_key_set_ends_the_last_key_even_during_sleep(world, clock, caplog):
    agent = world.start().agent()
    assert listing(agent).status_code == 200
    world.provider.keys = []
    clock.advance(60)
    assert listing(agent).status_code == 401
    assert "publishes no keys" in caplog.text


def test_an_unknown_flow_is_refused_and_the_operator_is_told_once(world, caplog):
    world.start()
    responses = [listing(world.agent(account="reporting")) for _ in range(3)]
    assert {(each.status_code, each.json()["error"]) for each in responses} == {(403, "unknown_flow")}
    assert caplog.text.count("'reporting' is no known flow") == 1
    for number in range(30):
        listing(world.agent(account=f"flow {number}"))
    assert caplog.text.count("no known flow") < 31


def test_with_flows_set_a_client_cannot_pick_one_by_its_name(world):
    world.start(account_claim="client_id", flows={"host": "summary"})
    for claim in ("client_id", "azp", "cid", "appid"):
        assert "ticket_of" in world.agent(**{"client_id": None, claim: "host"}).tools()
    assert listing(world.agent(client_id="summary")).status_code == 403


def test_only_the_set_audience_counts_and_only_ignored_ones_may_stand_beside_it(world):
    world.start(read_audience="api://read", ignored_audiences=["account"])
    assert listing(world.agent(aud=["api://read", "account"])).status_code == 200
    for audiences in (
        world.settings.read_url,
        ["account"],
        ["api://read", world.settings.write_url],
        ["api://read", 7],
    ):
        assert listing(world.agent(aud=audiences)).status_code == 401, audiences


def test_a_scope_that_has_been_renamed_counts_only_under_its_new_name(world):
    world.start(scopes={"read:deals": "crm.deals.read"})
    assert world.agent(scope="read:deals").call("ticket_of", owner="me").code is None
    assert world.agent(scope="crm.deals.read").call("ticket_of", owner="me").response.status_code == 403


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        (lambda url, closed: f"{url}/", "it calls itself"),
        (lambda url, closed: f"{url}/v2.0", "no metadata (HTTP 404)"),
        (lambda url, closed: url.replace("http:", "https:"), "SSL"),
        (lambda url, closed: closed, "Cannot connect"),
    ],
)
def test_a_wrong_issuer_url_leaves_its_cause_in_the_log(world, caplog, wrong, cause):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        world.start(issuer_url=wrong(world.provider.url, f"http://127.0.0.1:{unused.getsockname()[1]}"))
        assert listing(world.agent()).json()["error"] == "issuer_unavailable"
    assert cause in caplog.text
