import asyncio
import re
from urllib.parse import parse_qsl, urlsplit

import httpx2
import jwt
import pytest
from authlib.oauth2.rfc7636 import create_s256_code_challenge

from crmguard_agent.errors import Unauthorized
from crmguard_agent.sign_in import fetch_tokens
from crmguard_mockcrm.issuer.store import MAX_REGISTERED
from crmguard_simulator.logins import stdio_credential
from tests.mcp_client import Mcp
from tests.support import DEAL, at_once, http

VERIFIER = "v" * 43
REDIRECT = "http://127.0.0.1:4000/callback"


class Browser:
    def __init__(self, company, client):
        self.company, self.client = company, client

    def open(self, **changed):
        asked = {
            "response_type": "code",
            "client_id": "summary",
            "redirect_uri": REDIRECT,
            "resource": self.company.urls["read"],
            "state": "s",
            "code_challenge": create_s256_code_challenge(VERIFIER),
            "code_challenge_method": "S256",
        } | changed
        params = {name: value for name, value in asked.items() if value}
        self.page = self.client.get(f"{self.company.urls['issuer']}/authorize", params=params)
        return self

    def submit(self, **form):
        csrf = re.search(r'name="csrf" value="(.+?)"', self.page.text)[1]
        self.page = self.client.post(self.page.url, data={"csrf": csrf} | form)
        return self

    def sign_in(self, person="rep"):
        return self.submit(username=person, password=self.company.stack.company.password(person))

    def code(self):
        self.open().sign_in()
        return (self if self.page.is_redirect else self.submit(decision="allow")).answer["code"]

    @property
    def answer(self):
        return dict(parse_qsl(urlsplit(self.page.headers["location"]).query))


@pytest.fixture
def browser(company):
    with httpx2.Client(trust_env=False) as client:
        yield Browser(company, client)


def redeem(company, code, client="summary", **changed):
    form = {"grant_type": "authorization_code", "code": code, "redirect_uri": REDIRECT, "code_verifier": VERIFIER}
    return company.post_token(client, **form | changed)


def refresh(company, tokens, **form):
    return company.post_token("summary", grant_type="refresh_token", refresh_token=tokens["refresh_token"], **form)


def claims(token):
    return jwt.decode(token, options={"verify_signature": False})


def test_a_token_verifies_with_the_published_key_and_names_account_and_person(company, browser):
    token = redeem(company, browser.code()).json()["access_token"]
    issuer = company.urls["issuer"]
    metadata = http.get(f"{issuer}/.well-known/oauth-authorization-server").json()
    key = jwt.PyJWK(http.get(metadata["jwks_uri"]).json()["keys"][0])
    verified = jwt.decode(token, key, ["ES256"], audience=company.urls["read"], issuer=issuer)
    assert (verified["sub"], verified["account"], verified["exp"] - verified["iat"]) == ("rep", "summary", 3600)
    assert (browser.answer["iss"], browser.answer["state"]) == (issuer, "s")


@pytest.mark.parametrize(
    ("changed", "error"),
    [
        ({"code_challenge": None, "code_challenge_method": None}, "invalid_request"),
        ({"code_challenge_method": "plain"}, "invalid_request"),
        ({"code_challenge_method": None}, "invalid_request"),
        ({"scope": "crm.deals.write"}, "invalid_scope"),
        ({"scope": "crm.*"}, "invalid_scope"),
        ({"resource": None}, "invalid_target"),
        ({"deal_id": "all"}, "invalid_request"),
    ],
)
def test_a_bad_authorization_request_goes_back_with_an_error(browser, changed, error):
    assert browser.open(**changed).answer["error"] == error


@pytest.mark.parametrize("service", ["crm", "desk"])
def test_a_flows_client_gets_no_token_for_the_crm_or_the_desk(company, browser, service):
    target = company.urls[service]
    assert browser.open(resource=target).answer["error"] == "invalid_target"
    assert redeem(company, browser.code(), resource=target).json()["error"] == "invalid_target"
    assert refresh(company, company.sign_in(), resource=target).json()["error"] == "invalid_target"
    assert company.post_token("summary", grant_type="client_credentials", resource=target).is_client_error
    assert company.exchange("summary", company.token(), resource=target).json()["error"] == "unauthorized_client"


@pytest.mark.anyio
async def test_a_resource_works_with_a_trailing_slash_and_otherwise_the_error_names_it(company):
    url, login = company.urls["read"], company.login("summary", "rep")
    assert claims((await fetch_tokens(login, url + "/"))["access_token"])["aud"] == url
    with pytest.raises(Unauthorized, match=url):
        await fetch_tokens(login, url.replace("127.0.0.1", "localhost"))


def test_a_token_is_never_for_both_servers(company, browser):
    both = [company.urls["read"], company.urls["write"]]
    assert browser.open(resource=both).page.status_code != 200
    assert refresh(company, company.sign_in(), resource=both[1]).json()["error"] == "invalid_target"


@pytest.mark.parametrize(
    "uri",
    ["http://127.0.0.1:4000/callback/x", "http://example.com/callback", "http://127.0.0.1:1@example.com/callback"],
)
def test_an_unregistered_redirect_gets_a_page_and_no_redirect(browser, uri):
    assert browser.open(redirect_uri=uri).page.status_code == 400


def test_a_code_needs_its_verifier_and_its_client(company, browser):
    assert redeem(company, browser.code(), code_verifier="w" * 43).json()["error"] == "invalid_grant"
    assert redeem(company, browser.code(), "pipeline").json()["error"] == "invalid_grant"


def test_reusing_a_code_revokes_what_it_gave(company, browser):
    code = browser.code()
    [tokens] = [answer.json() for answer in at_once(5, lambda: redeem(company, code)) if answer.is_success]
    assert refresh(company, tokens).json()["error"] == "invalid_grant"


def test_refresh_tokens_rotate_and_reusing_an_older_one_ends_the_sign_in(company):
    first = company.sign_in(deal_id=DEAL)
    second = refresh(company, first).json()
    assert claims(second["access_token"])["deal_id"] == DEAL
    third = refresh(company, second).raise_for_status().json()
    assert [refresh(company, each).json().get("error") for each in (first, second, third)] == ["invalid_grant"] * 3


def test_a_client_can_shorten_a_tokens_life_but_not_lengthen_it(company):
    assert company.sign_in(lifetime=5)["expires_in"] == 5
    assert company.sign_in(lifetime=10**6)["expires_in"] == 3600


def test_an_exchanged_token_is_no_wider_and_lives_no_longer(company):
    original = company.sign_in("pipeline", "rep", "write", "crm.deals.write", lifetime=60)["access_token"]
    exchanged = claims(
        company.exchange("write-server", original, scope="crm.deals.write crm.contacts.write").json()["access_token"]
    )
    assert (exchanged["aud"], exchanged["scope"]) == (company.urls["crm"], "crm.deals.write")
    assert all(exchanged[name] == claims(original)[name] for name in ("sub", "account", "exp"))


def test_a_server_exchanges_only_a_persons_token_that_is_addressed_to_it(company):
    nobodys = company.post_token("summary", grant_type="client_credentials", resource=company.urls["read"])
    assert company.exchange("write-server", company.token("pipeline", "rep", "read")).is_client_error
    assert company.exchange("read-server", nobodys.json()["access_token"]).is_client_error
    assert company.exchange("desk-server", company.token()).is_client_error


def test_consent_is_kept_for_one_person_client_and_reach(company, browser):
    def asks(person="outsider", **changed):
        asked = {"client_id": "pipeline", "scope": "crm.contacts.write", "deal_id": "77"} | changed
        return not browser.open(**asked).sign_in(person).page.is_redirect

    assert asks()
    assert browser.submit(decision="deny").answer["error"] == "access_denied"
    assert asks()
    browser.submit(decision="allow")
    assert not asks()
    assert asks(deal_id="78")


def test_forms_resist_other_sites(browser):
    assert "frame-ancestors 'none'" in browser.open().page.headers["content-security-policy"]
    assert browser.submit(csrf="guessed", decision="allow").page.status_code == 403
    assert browser.open().submit(decision="allow").page.status_code == 401


def test_guessing_locks_a_login_and_its_name_stays_text(browser):
    statuses = [browser.open().submit(username='"><b>x', password="guess").page.status_code for _ in range(6)]
    assert statuses == [401] * 5 + [429]
    assert "<b>" not in browser.page.text


def register(company, **asked):
    asked = {"client_name": "<b>Host</b>", "redirect_uris": [REDIRECT], "token_endpoint_auth_method": "none"} | asked
    return http.post(f"{company.urls['issuer']}/register", json=asked)


def test_a_host_that_registers_itself_gets_no_more_than_the_summary_flow(company, browser):
    wants = {"scope": "crm.deals.write", "grant_types": ["client_credentials"]}
    client = register(company, redirect_uris=["https://example.com/back", REDIRECT], **wants).json()
    assert (client["redirect_uris"], "client_credentials" in client["grant_types"]) == ([REDIRECT], False)
    assert browser.open(client_id=client["client_id"], scope="crm.deals.write").answer["error"] == "invalid_scope"
    consent = browser.open(client_id=client["client_id"]).sign_in().page.text
    assert all(part in consent for part in ("&lt;b&gt;Host", "registered itself", "crm.deals.read", REDIRECT))
    form = {"grant_type": "authorization_code", "redirect_uri": REDIRECT, "code_verifier": VERIFIER}
    form |= {"client_id": client["client_id"], "code": browser.submit(decision="allow").answer["code"]}
    assert (
        claims(http.post(f"{company.urls['issuer']}/token", data=form).json()["access_token"])["account"] == "summary"
    )


@pytest.mark.parametrize(
    "asked",
    [
        {"redirect_uris": ["https://example.com/back"]},
        {"redirect_uris": ["http://127.0.0.1.example.com/", "http://localhost@example.com/"]},
        {"redirect_uris": "x"},
        {"client_name": "a\u202eb"},
        {"token_endpoint_auth_method": ["private_key_jwt"]},
    ],
)
def test_a_bad_registration_is_refused(company, asked):
    assert register(company, **asked).status_code == 400


def test_registrations_are_bounded_and_never_push_out_a_client_in_use(company, browser):
    used, idle = (register(company).json()["client_id"] for _ in range(2))
    browser.open(client_id=used).sign_in().submit(decision="allow")
    for _ in range(MAX_REGISTERED):
        register(company)
    assert [browser.open(client_id=each).page.status_code for each in (used, idle)] == [200, 400]


@pytest.mark.parametrize("switch", ["/admin/users/rep", "/admin/flows/summary"])
def test_a_disabled_person_or_flow_gets_no_token_until_enabled_again(company, browser, switch):
    tokens, code = redeem(company, browser.code()).json(), browser.code()
    credential = asyncio.run(stdio_credential(company.home, company.urls, "summary", "rep", "read")).split(":")
    stdio = {"grant_type": "refresh_token", "client_id": credential[0], "refresh_token": credential[1]}

    def errors():
        answers = (
            redeem(company, code),
            refresh(company, tokens),
            http.post(f"{company.urls['issuer']}/token", data=stdio),
        )
        return [answer.json().get("error") for answer in answers]

    company.edit("PATCH", switch, enabled=False)
    assert "disabled" not in browser.open().submit(username="rep", password="wrong").page.text
    page = browser.open().sign_in().page
    assert (page.status_code, "has been disabled" in page.text) == (403, True)
    assert errors() == ["invalid_grant"] * 3
    agent = Mcp(company.urls["read"], tokens["access_token"])
    assert agent.call("deal_get", deal_id=DEAL).code == "access_revoked"

    company.edit("PATCH", switch, enabled=True)
    assert errors() == [None] * 3
    assert browser.code()


def test_a_person_who_is_disabled_at_the_consent_page_gets_no_code(company, browser):
    assert 'name="decision"' in browser.open(client_id="dedupe-host", deal_id="77").sign_in("outsider").page.text
    company.edit("PATCH", "/admin/users/outsider", enabled=False)
    assert browser.submit(decision="allow").page.status_code == 403


def test_a_disabled_flow_gets_no_token_of_its_own(company):
    company.edit("PATCH", "/admin/flows/summary", enabled=False)
    answer = company.post_token("summary", grant_type="client_credentials", resource=company.urls["read"])
    assert answer.json().get("error") == "unauthorized_client"
