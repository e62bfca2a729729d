"""Token exchange and the other grants, as real providers answer them."""

import base64

import pytest

from crmguard_server.auth import credentials, signing_keys
from crmguard_server.issuer import Issuer
from crmguard_server.upstream import open_session
from tests.provider import CRM


@pytest.mark.parametrize(
    ("parameter", "target"), [("resource", {"resource": CRM}), ("audience", {"audience": CRM}), ("none", {})]
)
def test_an_exchange_asks_for_the_callers_scopes_and_no_more(world, parameter, target):
    world.start(audience_parameter=parameter, scopes={"read:deals": "crm.deals.read"})
    world.exchanges_for(scope="read:deals profile")
    assert world.agent(scope="openid offline_access read:deals").call("ticket_by_exchange").code is None
    [form] = world.provider.forms
    assert {name: form[name] for name in form.keys() & {"scope", "resource", "audience"}} == target | {
        "scope": "read:deals"
    }


def test_an_exchange_that_brings_back_more_or_something_else_is_not_used(world, caplog):
    agent = world.start().agent()
    wrong = [
        ("lacks: crm.deals.write", {}, {"scope": "crm.deals.read crm.deals.write"}),
        ("lacks: admin", {"access_token": "opaque", "scope": "admin"}, {}),
        ("does not name the caller", {}, {"sub": "admin"}),
        ("does not name the caller", {}, {"sub": None}),
        ("is not for", {}, {"aud": "https://another.example"}),
        ("own services too", {}, {"aud": [CRM, world.settings.write_url]}),
        ("caller's own token", {"access_token": agent.token}, {}),
        ("not an access token", {"issued_token_type": "urn:ietf:params:oauth:token-type:id_token"}, {}),
    ]
    for cause, reply, claims in wrong:
        world.exchanges_for(reply, **claims)
        assert (agent.call("ticket_by_exchange").code, cause in caplog.text) == ("access_denied", True), cause
    assert agent.token not in caplog.text


def test_an_exchanged_token_without_the_person_claim_is_judged_by_its_sub(world):
    world.start(person_claim="email")
    for sub, code in (("anna", None), ("admin", "access_denied")):
        world.exchanges_for(sub=sub)
        assert world.agent(email="anna@example.com").call("ticket_by_exchange").code == code


@pytest.mark.anyio
@pytest.mark.parametrize(
    ("reply", "seconds"),
    [({}, 600), ({"expires_in": "3599"}, 3599), ({"expires_in": "soon"}, 600), ({"access_token": "opaque"}, 60)],
)
async def test_a_reply_need_not_give_expires_in_as_a_number(world, reply, seconds):
    world.exchanges_for(reply)
    async with open_session(5) as session:
        _, lasts = await Issuer(session, world.provider.url, "client", "secret").token(grant_type="client_credentials")
    assert lasts == pytest.approx(seconds, abs=10)


@pytest.mark.anyio
async def test_a_rotated_refresh_token_takes_the_place_of_the_spent_one(world):
    world.provider.reply = lambda form: (200, {"access_token": "a", "refresh_token": f"{form['refresh_token']}+"})
    async with open_session(5) as session:
        issuer = Issuer(session, world.provider.url, "summary-stdio", None)
        form = {"grant_type": "refresh_token", "refresh_token": "r"}
        renewed = credentials.RenewedToken(issuer, signing_keys.SigningKeys(issuer.key_set), form)
        for _ in range(3):
            assert await renewed.get() == "a"
            renewed.forget()
    assert [form["refresh_token"] for form in world.provider.forms] == ["r", "r+", "r++"]


def test_a_provider_with_only_oauth_metadata_and_basic_authentication_works(world):
    world.provider.metadata_path = "/.well-known/oauth-authorization-server/tenant"
    world.provider.metadata["token_endpoint_auth_methods_supported"] = ["client_secret_basic"]
    world.start().exchanges_for()
    assert world.agent().call("ticket_by_exchange").code is None
    [form] = world.provider.forms
    assert base64.b64decode(form["authorization"].removeprefix("Basic ")).startswith(b"read-server:")
    assert "client_secret" not in form


def test_a_refused_grant_is_logged_once_and_without_its_description(world, caplog):
    agent = world.start().agent()
    world.provider.reply = lambda form: (400, {"error": "unsupported_grant_type", "error_description": str(form)})
    assert [agent.call("ticket_by_exchange").code for _ in range(3)] == ["access_denied"] * 3
    assert caplog.text.count("token-exchange grant with unsupported_grant_type") == 1
    assert agent.token not in caplog.text
    assert world.site.home.secrets("read")["client_secret"] not in caplog.text


@pytest.mark.parametrize("seconds", [400, -400])
def test_after_sleep_or_a_clock_that_was_set_back_a_token_is_fetched_afresh(world, clock, seconds):
    agent = world.start().agent()
    world.exchanges_for({"expires_in": 300})
    assert agent.call("ticket_by_exchange").code is None
    clock.advance(seconds)
    assert (agent.call("ticket_by_exchange").code, len(world.provider.forms)) == (None, 2)
