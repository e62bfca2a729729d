import socket
import time

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec

from tests.mcp_client import Mcp
from tests.support import DEAL, bearer, http


@pytest.fixture
def forge(company):
    real = company.token()

    def sign(key=None, algorithm="ES256", **changed):
        claims = jwt.decode(real, options={"verify_signature": False}) | changed
        key = company.home.secrets("issuer")["private_key"] if key is None and algorithm != "none" else key
        present = {name: value for name, value in claims.items() if value is not None}
        return jwt.encode(present, key, algorithm, {"kid": jwt.get_unverified_header(real)["kid"]})

    return sign


def test_without_a_token_the_challenge_leads_to_the_issuer(company):
    response = Mcp(company.urls["read"], "").send("server/discover").response
    challenge = response.headers["www-authenticate"]
    assert (response.status_code, "error=" in challenge) == (401, False)
    metadata = http.get(challenge.split('resource_metadata="')[1].rstrip('"')).json()
    assert metadata["resource"] == company.urls["read"]
    assert metadata["authorization_servers"] == [company.urls["issuer"]]
    assert metadata["scopes_supported"] == ["crm.deals.read", "crm.contacts.read"]
    assert 'scope="crm.deals.read crm.contacts.read"' in challenge


def test_bad_tokens_are_refused_and_logged(company, site, forge):
    assert Mcp(site.url("read"), forge()).send("tools/list").response.status_code == 200
    for code, token in [
        ("invalid_token", "not.a.token"),
        ("invalid_token", "x" * 20_000),
        ("invalid_token", forge(ec.generate_private_key(ec.SECP256R1()))),
        ("invalid_token", forge(algorithm="none")),
        ("invalid_token", forge("a shared secret of sufficient length", "HS256")),
        ("invalid_token", forge(iss="http://127.0.0.1:1")),
        ("invalid_token", forge(exp=None)),
        ("invalid_token", forge(sub=None)),
        ("invalid_token", forge(account=None)),
        ("wrong_audience", company.token("pipeline", "rep", "write")),
        ("wrong_audience", company.token(None, "rep", "crm")),
        ("wrong_audience", forge(aud=[company.urls["read"], company.urls["write"]])),
        ("token_expired", forge(exp=int(time.time()) - 1)),
    ]:
        response = Mcp(site.url("read"), token).send("tools/list").response
        assert (response.status_code, site.log()[-1]["code"]) == (401, code)
        assert 'error="invalid_token"' in response.headers["www-authenticate"]
    assert (site.log()[-1]["account"], site.log()[-1]["on_behalf_of"]) == ("summary", "rep")


def test_a_token_that_was_accepted_is_refused_once_it_expires(site, forge, clock):
    expires = int(time.time()) + 300
    agent = Mcp(site.url("read"), forge(exp=expires))
    assert agent.call("deal_get", deal_id=DEAL).code is None
    clock.advance_to(expires)
    assert agent.call("deal_get", deal_id=DEAL).response.status_code == 401
    assert (site.log()[-1]["code"], site.log()[-1]["stopped_at"]) == ("token_expired", "token")


def test_a_token_that_expires_on_the_way_to_the_crm_gets_the_same_challenge(company, new_site, forge, clock):
    now = int(time.time())

    def arrive_too_late(request, forward):
        """The CRM keeps the true time, so it is shown a token that has truly expired."""
        clock.advance_to(now + 300)
        request.headers.update(bearer(forge(aud=company.urls["crm"], exp=now - 1)))
        return forward()

    site = new_site(meddle=arrive_too_late)
    assert Mcp(site.url("read"), forge(exp=now + 300)).call("deal_get", deal_id=DEAL).response.status_code == 401
    assert [(entry["code"], entry["stopped_at"]) for entry in site.log()] == [("token_expired", "crm")]


def test_the_callers_token_is_never_forwarded(company, new_site):
    shown = []
    site = new_site(meddle=lambda request, forward: shown.append(request.headers["authorization"]) or forward())
    site.read().call("deal_get", deal_id=DEAL)
    claims = jwt.decode(shown[0].split()[1], options={"verify_signature": False})
    assert (claims["aud"], claims["act"], claims["sub"]) == (company.urls["crm"], {"sub": "read-server"}, "rep")


@pytest.mark.parametrize("version", ["2026-07-28", "2025-11-25"])
def test_a_missing_scope_gets_the_step_up_challenge(company, site, version):
    agent = Mcp(site.url("read"), company.token("summary", "rep", "read", "crm.deals.read"), version)
    response = agent.call("deal_contacts_list", deal_id=DEAL).response
    assert response.status_code == 403
    assert 'error="insufficient_scope"' in response.headers["www-authenticate"]
    assert 'scope="crm.contacts.read crm.deals.read"' in response.headers["www-authenticate"]


def test_routing_headers_are_not_trusted_in_the_older_era(company, site):
    agent = Mcp(site.url("read"), company.token("summary", "rep", "read", "crm.deals.read"), "2025-11-25")
    asked = {"name": "deal_contacts_list", "arguments": {"deal_id": DEAL}}
    assert agent.send("tools/call", asked, {"Mcp-Name": "deal_get", "Mcp-Method": "ping"}).response.status_code == 403
    assert (site.log()[0]["method"], site.log()[0]["tool"]) == ("tools/call", "deal_contacts_list")


def test_a_proxys_host_is_refused_until_it_is_allowed(site, new_site):
    proxied = {"Host": "crm.example.com"}
    response = site.read().send("tools/list", headers=proxied).response
    assert (response.status_code, "allowed_hosts" in response.text) == (421, True)
    assert site.read().send("tools/list", headers={"Origin": "https://example.com"}).response.status_code == 403
    assert new_site(allowed_hosts=["crm.example.com"]).read().send("tools/list", headers=proxied).response.is_success


@pytest.mark.parametrize(
    ("origin", "allowed"),
    [
        ("http://localhost:6274", True),
        ("https://app.example.com", True),
        ("https://example.com", False),
        ("http://localhost.example.com", False),
    ],
)
def test_only_an_allowed_origin_gets_cors_headers(new_site, origin, allowed):
    site = new_site(allowed_origins=["https://app.example.com"])
    asked = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization, mcp-method"}
    preflight = http.options(site.url("read"), headers=asked | {"Origin": origin})
    challenge = Mcp(site.url("read"), "").send("tools/list", headers={"Origin": origin}).response
    assert (preflight.status_code, challenge.status_code) == ((200, 401) if allowed else (403, 403))
    for response in (preflight, challenge):
        assert response.headers.get("access-control-allow-origin") == (origin if allowed else None)
    assert ("WWW-Authenticate" in challenge.headers.get("access-control-expose-headers", "")) == allowed


def test_disabling_a_flow_or_a_person_bites_on_the_next_call(company, site):
    agents = [site.read("summary"), site.read("pipeline"), site.read("pipeline", "manager")]

    def codes():
        return [agent.call("deal_get", deal_id=DEAL).code for agent in agents]

    assert codes() == [None, None, None]
    company.edit("PATCH", "/admin/flows/summary", enabled=False)
    assert codes() == ["access_revoked", None, None]
    company.edit("PATCH", "/admin/users/rep", enabled=False)
    assert codes() == ["access_revoked", "access_revoked", None]


@pytest.mark.parametrize("version", ["2026-07-28", "2025-11-25"])
def test_a_malformed_request_gets_an_error_and_one_entry(company, site, version):
    bodies = [b"{", b"\xff\xfe", b"[]", b"5", b"[" * 50_000, b" " * 2_000_000, b'{"method": {}, "id": 1, "params": 3}']
    bodies += [b'{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": 5, "arguments": [1]}}']
    headers = bearer(company.token()) | {"MCP-Protocol-Version": version, "Content-Type": "application/json"}
    for body in bodies:
        response = http.post(site.url("read"), content=body, headers=headers)
        assert (response.status_code < 500, "error" in response.json()) == (True, True)
    assert http.get(site.url("read"), headers=headers).status_code == 405
    assert [entry["outcome"] for entry in site.log()] == ["refused"] * (len(bodies) + 1)


def test_an_absent_issuer_is_not_mistaken_for_a_bad_token(new_site):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        site = new_site(issuer_url=f"http://127.0.0.1:{silent.getsockname()[1]}", crm_timeout=1)
        assert site.read().send("tools/list").response.status_code == 503
