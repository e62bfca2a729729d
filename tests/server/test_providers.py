"""The examples in `docs/identity.md`, against tokens that are shaped as each vendor's documentation describes."""

import re
import tomllib
from urllib.parse import urlsplit

import pytest

from crmguard_server.config.settings import Settings
from tests.mcp_client import Mcp
from tests.provider import INTEGRATION, providing
from tests.support import ROOT, bearer, http

PAGE = (ROOT / "docs" / "identity.md").read_text(encoding="utf-8")
EXAMPLES = dict(re.findall(r"^### (\w+)\n(?:(?!^##).)*?```toml\n(.*?)```", PAGE, re.MULTILINE | re.DOTALL))
SCOPES = {"read": "crm.deals.read", "write": "crm.deals.write", "desk": "desk.decide"}


def entra(person, client, audience, scope):
    claims = {"aud": audience, "azp": client, "oid": person, "sub": f"pairwise-{audience}", "tid": "a-tenant"}
    return claims | {"scp": scope.rpartition("/")[2], "ver": "2.0"}


def okta(person, client, audience, scope):
    return {"aud": audience, "cid": client, "uid": "00u1Anna", "sub": person, "scp": ["openid", scope], "ver": 1}


def auth0(person, client, audience, scope):
    audiences = [audience, "https://example.eu.auth0.com/userinfo"]
    return {"aud": audiences, "azp": client, "sub": person, "scope": f"openid profile {scope}"}


def keycloak(person, client, audience, scope):
    claims = {"aud": [audience, "account"], "azp": client, "sub": person, "typ": "Bearer", "nonce": "n"}
    return claims | {"scope": f"{scope} profile email", "preferred_username": "anna"}


UUIDS = "0b9c1a52-7d3e-4f60-9a1b-2c3d4e5f6a7b", "7e57d004-2b97-4e7a-b45f-5387367791cd"
VENDORS = {
    "Entra": (entra, *UUIDS),
    "Okta": (okta, "Piotr.O'Neil@example.com", "anna@example.com"),
    "Auth0": (auth0, "auth0|6553da60a54af58e", "google-oauth2|104356"),
    "Keycloak": (keycloak, *UUIDS),
}


class Deployment:
    def __init__(self, vendor, provider, new_site, written):
        self.provider, (self.shape, self.person, self.approver) = provider, VENDORS[vendor]
        settings = Settings(**written | {"issuer_url": provider.url, "integration": INTEGRATION})
        self.site = new_site(**settings.model_dump())
        self.settings = self.site.settings
        clients = {flow: client for client, flow in written["flows"].items()}
        self.clients = {"read": clients["summary"], "write": clients["pipeline"], "desk": written["desk_client_id"]}
        names = {ours: theirs for theirs, ours in written.get("scopes", {}).items()}
        self.scopes = {service: names.get(scope, scope) for service, scope in SCOPES.items()}

    def token(self, service, **changed):
        facts = {"person": self.approver if service == "desk" else self.person, "client": self.clients[service]}
        facts |= {"audience": self.settings.audience_of(service), "scope": self.scopes[service]}
        return self.provider.sign(self.shape(**facts | changed))

    def agent(self, service, **changed):
        return Mcp(self.site.url(service), self.token(service, **changed))

    def status(self, service, token):
        if service == "desk":
            return http.get(f"{self.site.url('desk')}/api/proposals", headers=bearer(token)).status_code
        return Mcp(self.site.url(service), token).send("tools/list").response.status_code


@pytest.fixture(params=VENDORS)
def deployment(request, new_site):
    written = tomllib.loads(EXAMPLES[request.param])
    with providing(urlsplit(written["issuer_url"]).path) as provider:
        yield Deployment(request.param, provider, new_site, written)


def test_every_example_on_the_page_is_tried():
    assert EXAMPLES.keys() == VENDORS.keys()


def test_each_service_admits_its_own_audience_and_no_other(deployment):
    audiences = {service: deployment.settings.audience_of(service) for service in SCOPES} | {"": "api://another"}
    for service in SCOPES:
        for meant_for, audience in audiences.items():
            status = deployment.status(service, deployment.token(service, audience=audience))
            assert status == (200 if meant_for == service else 401), (service, meant_for)
    assert deployment.status("desk", deployment.token("desk", client=deployment.clients["write"])) == 401
    assert deployment.status("read", deployment.token("read", client=deployment.clients["desk"])) == 401


def test_challenges_metadata_and_the_desk_ask_for_the_providers_scopes(deployment):
    url, scope = deployment.site.url("read"), deployment.scopes["read"]
    assert f'scope="{scope}"' in Mcp(url, "").send("tools/list").response.headers["www-authenticate"]
    metadata = http.get(url.replace("/mcp", "/.well-known/oauth-protected-resource/mcp")).json()
    assert scope in metadata["scopes_supported"]

    challenge = deployment.agent("read", scope=deployment.scopes["write"]).call("ticket_of", owner="me").response
    asked = re.search(r' scope="(.*?)"', challenge.headers["www-authenticate"])[1].split()
    assert challenge.status_code == 403
    assert {scope, deployment.scopes["write"]} <= set(asked)

    asked, page = deployment.provider.sign_in_at(deployment.site.url("desk"), deployment.token("desk"))
    assert (asked["client_id"], asked["scope"]) == (deployment.clients["desk"], deployment.scopes["desk"])
    assert "resource" not in asked
    assert asked.get("audience", deployment.settings.audience_of("desk")) == deployment.settings.audience_of("desk")
    assert (page.status_code, deployment.approver in page.text) == (200, True)


def test_a_person_reads_and_a_second_one_approves(deployment):
    site, person, approver = deployment.site, deployment.person, deployment.approver
    assert deployment.agent("read").call("ticket_of", owner="ME").data == {"owner": person}
    assert deployment.agent("read").call("ticket_of", owner=approver).data == {"owner": approver}
    entry = site.log(tool="ticket_of")[-1]
    assert (entry["account"], entry["on_behalf_of"], entry["arguments"]) == ("summary", person, {"owner": approver})

    agent = deployment.agent("write")
    proposal_id = agent.call("ticket_hand_over", owner=approver, reason="Holidays.").data["proposal_id"]
    url = f"{site.url('desk')}/api/proposals/{proposal_id}"
    decision = {
        "decision": "approve",
        "digest": http.get(url, headers=bearer(deployment.token("desk"))).json()["digest"],
    }
    for who, status in ((person, 403), (approver, 200)):
        headers = bearer(deployment.token("desk", person=who))
        assert http.post(f"{url}/decision", json=decision, headers=headers).status_code == status
    found = agent.call("proposal_get", proposal_id=proposal_id).data
    assert found["decided_by"] == approver
    arguments = {name: found[name] for name in ("proposal_id", "approval_token", "idempotency_key")}
    assert agent.call("proposal_execute", **arguments).code is None
