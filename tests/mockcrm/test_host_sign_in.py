"""What real hosts do at the authorization server."""

import re
import time
from types import SimpleNamespace

import httpx2
import pytest

from crmguard_mockcrm.flows import FLOWS
from crmguard_mockcrm.issuer import forms, grace
from crmguard_mockcrm.issuer.redirects import CURSOR
from tests.mcp_client import Mcp
from tests.mockcrm.test_bounds import own  # noqa: F401  # a fixture
from tests.mockcrm.test_issuer import REDIRECT, VERIFIER, Browser, claims, redeem, refresh, register
from tests.support import DEAL, at_once, http


@pytest.fixture
def issuer(own):  # noqa: F811
    """In a thread of this process, so that a test can move its clock, and with nobody signed in."""
    return own


@pytest.fixture
def browser(issuer):
    with httpx2.Client(trust_env=False) as client:
        yield Browser(issuer, client)


@pytest.fixture
def clock(monkeypatch):
    """It stands still until the test moves it."""
    clock = SimpleNamespace(now=time.time())
    monkeypatch.setattr(grace, "time", SimpleNamespace(time=lambda: clock.now))
    return clock


def as_host(browser, client_id, redirect_uri=REDIRECT, **asked):
    code = browser.open(client_id=client_id, redirect_uri=redirect_uri, **asked).sign_in().submit(decision="allow")
    form = {"grant_type": "authorization_code", "code": code.answer["code"], "code_verifier": VERIFIER}
    form |= {"client_id": client_id, "redirect_uri": redirect_uri}
    return http.post(f"{browser.company.urls['issuer']}/token", data=form).raise_for_status().json()


def test_three_refreshes_at_once_get_three_tokens_and_one_successor(issuer, browser, clock):
    first = redeem(issuer, browser.code()).json()
    answers = [answer.raise_for_status().json() for answer in at_once(3, lambda: refresh(issuer, first))]
    assert [len({each[name] for each in answers}) for name in ("access_token", "refresh_token")] == [3, 1]
    assert issuer.value("SELECT count(*) FROM tickets WHERE kind = 'refresh_token'") == 1
    assert refresh(issuer, answers[0]).is_success


def test_reuse_after_the_grace_ends_the_sign_in_and_repeats_do_not_prolong_it(issuer, browser, clock):
    first = redeem(issuer, browser.code()).json()
    second = refresh(issuer, first).json()
    clock.now += grace.GRACE_SECONDS - 1
    assert refresh(issuer, first).is_success
    clock.now += 2
    assert [refresh(issuer, each).json().get("error") for each in (first, second)] == ["invalid_grant"] * 2


def test_a_hosts_slow_call_does_not_end_the_sign_in_but_an_older_token_does(issuer, browser, clock):
    def renew(tokens):
        form = {"grant_type": "refresh_token", "client_id": "summary-host", "refresh_token": tokens["refresh_token"]}
        return http.post(f"{issuer.urls['issuer']}/token", data=form)

    first = as_host(browser, "summary-host")
    quick = renew(first)
    assert quick.elapsed.total_seconds() >= grace.PAUSE_SECONDS > 0
    second = quick.json()
    assert [renew(each).json().get("refresh_token") for each in (second, first)] == [second["refresh_token"]] * 2
    clock.now += grace.SETTLING_SECONDS + 1
    third = renew(second).json()
    assert [renew(each).json().get("error") for each in (first, third)] == ["invalid_grant"] * 2


def test_the_grace_serves_no_other_client_and_ends_with_a_revocation(issuer, browser, clock):
    first = redeem(issuer, browser.code()).json()
    second = refresh(issuer, first).json()
    other = issuer.post_token("pipeline", grant_type="refresh_token", refresh_token=first["refresh_token"])
    assert other.json()["error"] == "invalid_grant"
    revoke(issuer, first)
    assert [refresh(issuer, each).json().get("error") for each in (second, first)] == ["invalid_grant"] * 2


def revoke(issuer, tokens):
    secret = issuer.home.secrets("agent")["summary"]
    form = {"token": tokens["refresh_token"]}
    http.post(f"{issuer.urls['issuer']}/revoke", data=form, auth=("summary", secret)).raise_for_status()


@pytest.mark.parametrize(
    ("asked", "granted"),
    [
        ("crm.deals.read offline_access", "crm.deals.read"),
        ("openid crm.contacts.read", "crm.contacts.read"),
        ("crm.deals.read crm.deals.write desk.decide", "crm.deals.read"),
        ("openid offline_access", "crm.contacts.read crm.deals.read"),
    ],
)
def test_the_permitted_part_of_a_scope_is_granted(issuer, browser, asked, granted):
    tokens = as_host(browser, "summary-host", scope=asked)
    form = {"grant_type": "refresh_token", "client_id": "summary-host", "refresh_token": tokens["refresh_token"]}
    renewed = http.post(f"{issuer.urls['issuer']}/token", data=form | {"scope": asked}).json()
    assert [(each["scope"], claims(each["access_token"])["scope"]) for each in (tokens, renewed)] == [
        (granted,) * 2
    ] * 2


def test_a_refresh_cannot_add_a_scope(company):
    tokens = company.sign_in(scope="crm.deals.read")
    assert refresh(company, tokens, scope="crm.deals.read crm.contacts.read").json()["error"] == "invalid_scope"


@pytest.mark.parametrize("server", ["read", "write"])
@pytest.mark.parametrize("flow", FLOWS)
def test_each_host_client_signs_in_with_the_scope_of_each_challenge(company, flow, server):
    challenge = Mcp(company.urls[server], "").send("tools/list").response.headers["www-authenticate"]
    asked = re.search(r'scope="(.+?)"', challenge)[1]
    with httpx2.Client(trust_env=False) as client:
        tokens = as_host(Browser(company, client), f"{flow}-host", resource=company.urls[server], scope=asked)
    assert set(tokens["scope"].split()) == set(asked.split()) & set(FLOWS[flow].scopes)
    assert bool(Mcp(company.urls[server], tokens["access_token"]).tools()) == ((flow, server) != ("summary", "write"))
    form = {"grant_type": "refresh_token", "client_id": f"{flow}-host", "refresh_token": tokens["refresh_token"]}
    assert http.post(f"{company.urls['issuer']}/token", data=form).json()["scope"] == tokens["scope"]


def test_a_host_is_told_of_an_end_before_the_real_one(browser):
    tokens = as_host(browser, "summary-host")
    said = claims(tokens["access_token"])
    assert (said["exp"] - said["iat"], tokens["expires_in"]) == (60, 50)


def test_a_client_id_can_bind_a_host_to_one_deal_and_no_parameter_loosens_that(browser):
    client_id = f"pipeline-host-deal-{DEAL}"
    assert claims(as_host(browser, client_id, deal_id="")["access_token"])["deal_id"] == DEAL
    assert browser.open(client_id=client_id, deal_id="7").answer["error"] == "invalid_request"
    for unknown in ("pipeline-deal-7", "nobody-host-deal-7", "pipeline-host-deal-0", "pipeline-host-deal-" + "9" * 19):
        assert browser.open(client_id=unknown).page.status_code == 400


@pytest.mark.parametrize("uri", [CURSOR, "vscode://example.extension/done", "com.example.app:/callback"])
def test_an_applications_own_scheme_works_and_the_consent_page_shows_it(issuer, browser, uri):
    client_id = "summary-host" if uri == CURSOR else register(issuer, redirect_uris=[uri]).json()["client_id"]
    assert uri in browser.open(client_id=client_id, redirect_uri=uri).sign_in().page.text
    assert as_host(browser, client_id, uri)["access_token"]
    assert browser.page.headers["location"].startswith(f"{uri}?")
    assert browser.open(client_id=client_id, redirect_uri=uri, deal_id="x").page.status_code == 400


@pytest.mark.parametrize(
    "uri",
    [
        *("javascript://x/%0aalert", "JavaScript://x/y", "data://text/html", "file://host/share"),
        *("HTTPS://example.com/", "googlechromes://example.com/", "app://x/#y", "app://x y"),
    ],
)
def test_a_scheme_that_a_browser_would_follow_itself_cannot_be_registered(issuer, uri):
    assert register(issuer, redirect_uris=[uri]).status_code == 400


def test_the_page_for_a_bad_redirect_names_it_as_text(browser):
    page = browser.open(redirect_uri="http://127.0.0.1:1/<b>x\u202e").page
    assert (page.status_code, "http://127.0.0.1:1/&lt;b&gt;x\\u202e" in page.text) == (400, True)


@pytest.mark.parametrize("client_id", ["summary-host", "summary-stdio"])
def test_a_public_clients_id_never_skips_the_consent_page(issuer, browser, client_id):
    as_host(browser, client_id, scope="crm.deals.read")
    issuer.sql("REPLACE INTO consents VALUES ('rep', ?, '', 'crm.deals.read')", client_id)  # as in an earlier home
    for uri in ("http://localhost:5000/oauth/callback", REDIRECT):
        page = browser.open(client_id=client_id, redirect_uri=uri, scope="crm.deals.read").sign_in().page
        assert 'name="decision"' in page.text


def test_consent_to_the_desk_is_remembered_for_its_own_address_only(issuer, browser):
    def signed_in(uri):
        return browser.open(client_id="desk", resource=issuer.urls["desk"], redirect_uri=uri).sign_in()

    callback = f"{issuer.urls['desk']}/callback"
    signed_in(callback).submit(decision="allow")
    assert [signed_in(uri).page.is_redirect for uri in (callback, REDIRECT)] == [True, False]


def test_after_a_revocation_consent_is_asked_for_again(issuer, browser):
    tokens = redeem(issuer, browser.code()).json()
    assert browser.open().sign_in().page.is_redirect
    revoke(issuer, tokens)
    assert 'name="decision"' in browser.open().sign_in().page.text


@pytest.mark.parametrize(
    ("asked", "said", "unsaid"),
    [
        ({}, ["Read deals", "List your colleagues", "idle for 8 hours", "will not be asked again"], []),
        ({"deal_id": DEAL, "scope": "crm.deals.read"}, ["Read deal 4821 and its notes"], ["contacts", "colleagues"]),
        ({"deal_id": DEAL}, ["the contacts at the account of deal 4821"], ["colleagues", "accounts"]),
        ({"client_id": "summary-stdio"}, ["30 days", "the next one will ask again"], ["not be asked again"]),
    ],
)
def test_the_consent_page_says_what_is_granted_and_for_how_long(browser, asked, said, unsaid):
    text = browser.open(**asked).sign_in().page.text
    assert [words for words in (*said, *unsaid) if words in text] == said


def test_a_double_click_on_allow_gives_one_grant(issuer, browser):
    consent = browser.open().sign_in().page

    def click(decision="allow"):
        browser.page = consent
        return browser.submit(decision=decision)

    [code] = {click(decision).answer["code"] for decision in ("allow", "allow", "deny")}
    assert issuer.value("SELECT count(*) FROM tickets") == 1
    assert redeem(issuer, code).is_success
    assert "already answered" in click().page.text


def test_a_form_that_was_left_offers_a_link_to_start_again(browser, monkeypatch):
    address = browser.open().sign_in().page.url
    monkeypatch.setattr(forms, "FORM_SECONDS", -1)
    page = browser.submit(decision="allow").page
    link = re.search(r'href="(.+?)">Start again', page.text)[1].replace("&amp;", "&")
    assert (page.status_code, address.join(link)) == (403, address)


def test_a_form_fits_one_request_one_browser_and_no_other_site(issuer, browser):
    page = browser.open(scope="crm.deals.read").sign_in().page
    form = {"csrf": re.search(r'name="csrf" value="(.+?)"', page.text)[1], "decision": "allow"}
    with httpx2.Client(trust_env=False) as other:
        refused = [
            other.post(page.url, data=form),
            browser.client.post(browser.open().page.url, data=form),
            browser.client.post(f"{issuer.urls['issuer']}/", data=form),
            browser.client.post(page.url, data=form, headers={"Origin": "http://127.0.0.1:1"}),
        ]
    assert [each.status_code for each in refused] == [403] * 4
    assert browser.client.post(page.url, data=form).is_redirect


def test_a_person_sees_and_withdraws_only_their_own_grants(issuer, browser):
    def front_page():
        browser.page = browser.client.get(issuer.urls["issuer"])
        return browser

    tokens = redeem(issuer, browser.code()).json()
    as_host(browser, f"pipeline-host-deal-{DEAL}")
    assert front_page().submit(username="rep", password="wrong", withdraw="summary/").page.status_code == 401
    as_manager = {"username": "manager", "password": issuer.stack.company.password("manager")}
    assert "No program has access" in front_page().submit(withdraw="summary/", **as_manager).page.text
    tokens = refresh(issuer, tokens).raise_for_status().json()

    left = front_page().sign_in().submit(withdraw="summary/").page.text
    assert re.findall(r'name="withdraw" value="(.+?)"', left) == [f"pipeline-host-deal-{DEAL}/{DEAL}"]
    assert refresh(issuer, tokens).json()["error"] == "invalid_grant"
    assert 'name="decision"' in browser.open().sign_in().page.text


@pytest.mark.parametrize(
    ("service", "path", "shared"),
    [
        ("issuer", "/.well-known/oauth-authorization-server", True),
        ("issuer", "/token", True),
        ("issuer", "/register", True),
        ("read", "/.well-known/oauth-protected-resource/mcp", True),
        ("issuer", "/authorize", False),
        ("issuer", "/", False),
    ],
)
def test_a_preflight_is_answered_for_endpoints_and_not_for_pages(company, service, path, shared):
    def is_shared_with(origin):
        method = "GET" if "well-known" in path else "POST"
        asked = {"Access-Control-Request-Method": method, "Access-Control-Request-Headers": "mcp-protocol-version"}
        answer = http.options(company.urls[service].removesuffix("/mcp") + path, headers=asked | {"Origin": origin})
        return answer.is_success and "access-control-allow-origin" in answer.headers

    assert is_shared_with("http://localhost:6274") == shared
    assert is_shared_with("http://localhost.example.com") == (service == "read"), "that metadata is public"
