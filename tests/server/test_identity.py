"""Tokens and replies as real providers send them, and the settings that describe a provider."""

import base64
import socket
import time
from types import SimpleNamespace

import pytest
from pydantic import TypeAdapter, ValidationError

from crmguard_server import Login, Person
from crmguard_server.auth import credentials, notices, signing_keys, verifier
from crmguard_server.issuer import Issuer
from crmguard_server.tools.outputs import Approver
from crmguard_server.upstream import open_session
from tests.mcp_client import Mcp
from tests.provider import CRM, INTEGRATION, providing
from tests.support import bearer, http


class World:
    def __init__(self, provider, new_site):
        self.provider, self._new_site = provider, new_site

    def start(self, **settings):
        usual = {"issuer_url": self.provider.url, "integration": INTEGRATION, "crm_resource": CRM}
        self.site = self._new_site(**usual | settings)
        self.settings = self.site.settings
        return self

    def agent(self, algorithm="RS256", header=None, **changed):
        claims = {"aud": self.settings.audience_of("read"), "sub": "anna", "client_id": "host", "account": "summary"}
        token = self.provider.sign(claims | {"scope": "crm.deals.read"} | changed, algorithm, **header or {})
        return Mcp(self.site.url("read"), token)

    def approver(self, **changed):
        claims = {"aud": self.settings.desk_url, "sub": "anna", "client_id": self.settings.desk_client_id}
        return self.provider.sign(claims | {"scope": "desk.decide"} | changed)

    def exchanges_for(self, reply=None, **changed):
        token = self.provider.sign({"aud": CRM, "sub": "anna", "scope": "crm.deals.read"} | changed)
        self.provider.reply = lambda form: (200, {"access_token": token} | (reply or {}))


@pytest.fixture
def world(new_site):
    notices._lately_told.clear()
    with providing("/tenant") as provider:
        yield World(provider, new_site)


@pytest.fixture
def sleep(monkeypatch):
    """As a laptop does: the wall clock moves on, and the monotonic one does not."""

    def for_(seconds):
        clock = SimpleNamespace(time=lambda: time.time() + seconds, monotonic=time.monotonic)
        for module in (credentials, signing_keys, verifier):
            monkeypatch.setattr(module, "time", clock)

    return for_


def listing(agent):
    return agent.send("tools/list").response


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


def test_an_empty_key_set_ends_the_last_key_even_during_sleep(world, sleep, caplog):
    agent = world.start().agent()
    assert listing(agent).status_code == 200
    world.provider.keys = []
    sleep(60)
    assert listing(agent).status_code == 401
    assert "publishes no keys" in caplog.text


@pytest.mark.parametrize("seconds", [400, -400])
def test_after_sleep_or_a_clock_that_was_set_back_a_token_is_fetched_afresh(world, sleep, seconds):
    agent = world.start().agent()
    world.exchanges_for({"expires_in": 300})
    assert agent.call("ticket_by_exchange").code is None
    sleep(seconds)
    assert (agent.call("ticket_by_exchange").code, len(world.provider.forms)) == (None, 2)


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


@pytest.mark.parametrize(("client", "confidential"), [("desk", False), ("desk-server", True)])
def test_the_desks_client_may_be_public_or_confidential(world, client, confidential):
    world.start(desk_client_id=client, account_claim="client_id")
    asked, page = world.provider.sign_in_at(world.site.url("desk"), world.approver())
    [form] = world.provider.forms
    assert (page.status_code, asked["resource"], form["client_id"]) == (200, world.settings.desk_url, client)
    assert form.get("client_secret") == (world.site.home.secrets("desk")["client_secret"] if confidential else None)
    assert "code_verifier" in form


@pytest.mark.parametrize(
    ("promised", "named", "status"), [(False, None, 200), (False, "other", 400), (True, None, 400), (True, "own", 200)]
)
def test_the_redirect_must_name_the_issuer_only_if_that_was_promised(world, promised, named, status):
    world.provider.metadata["authorization_response_iss_parameter_supported"] = promised
    redirect = {"iss": world.provider.url if named == "own" else "https://another.example"} if named else {}
    _, page = world.provider.sign_in_at(world.start().site.url("desk"), world.approver(), **redirect)
    assert page.status_code == status


def test_a_failed_sign_in_at_the_desk_leaves_its_cause_in_the_log(world, caplog):
    desk = world.start().site.url("desk")
    assert world.provider.sign_in_at(desk, world.approver(), error="invalid_scope")[1].status_code == 400
    assert world.provider.sign_in_at(desk, world.approver(client_id="another"))[1].status_code == 401
    assert "invalid_scope" in caplog.text
    assert "not issued to the desk's client" in caplog.text


def test_the_desk_takes_no_token_of_another_client(world):
    url = f"{world.start().site.url('desk')}/api/proposals"
    tokens = world.approver(), world.approver(client_id="host"), world.approver(client_id=None)
    assert [http.get(url, headers=bearer(token)).status_code for token in tokens] == [200, 401, 401]


def test_an_id_keeps_its_case_and_no_phone_number_passes_for_one():
    for person in ("Anna@Example.com", "00uAbC", "12345@example.com", "00000000-0000-4000-8000-000000000001"):
        assert (
            TypeAdapter(Login).validate_python(f" {person} ") == TypeAdapter(Person).validate_python(person) == person
        )
    for other in ("48601234567", "601-234-567", "4111-1111-1111-1111", "Anna Nowak", "../admin", ""):
        for kind in (Login, Person):
            with pytest.raises(ValidationError):
                TypeAdapter(kind).validate_python(other)
    assert TypeAdapter(Approver).validate_python("104356") == "104356"


def test_an_email_that_names_no_colleague_stays_out_of_the_log(site):
    assert site.read().call("deal_list", owner_id="jan.kowalski@customer.example").code == "not_found"
    assert b"kowalski" not in site.log_bytes()
