"""The sign-in pages and the CRM's API page, in Chromium. Each test leaves screenshots in its temporary folder."""

import shutil
from urllib.parse import parse_qsl, urlencode, urlsplit

import pytest
from authlib.oauth2.rfc7636 import create_s256_code_challenge
from playwright.sync_api import expect, sync_playwright

from crmguard_mockcrm.issuer import forms
from tests.mockcrm.test_bounds import own  # noqa: F401  # a fixture
from tests.mockcrm.test_issuer import VERIFIER, register
from tests.support import DEAL, http

pytestmark = pytest.mark.system
MARKUP = "<img src=x><b>Trusted host</b>"
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def chromium():
    with sync_playwright() as playwright:
        executable = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
        assert executable, "these tests need Chromium on the PATH"
        browser = playwright.chromium.launch(executable_path=executable)
        yield browser
        browser.close()


@pytest.fixture
def tabs(chromium):
    with chromium.new_context() as context:
        yield context


@pytest.fixture
def issuer(own):  # noqa: F811
    return own


def callback(issuer):
    """Something must answer there, and the issuer's own 404 will do."""
    return f"{issuer.urls['issuer']}/callback"


def start(page, issuer, client_id="pipeline-host", **changed):
    asked = {"response_type": "code", "client_id": client_id, "redirect_uri": callback(issuer), "state": client_id}
    asked |= {"code_challenge": create_s256_code_challenge(VERIFIER), "code_challenge_method": "S256"}
    page.goto(f"{issuer.urls['issuer']}/authorize?{urlencode(asked | {'resource': issuer.urls['read']} | changed)}")
    return page


def sign_in(page, issuer, password=None):
    page.get_by_label("Login").fill("rep")
    page.get_by_label("Password").fill(password or issuer.stack.company.password("rep"))
    with page.expect_navigation():
        page.get_by_role("button", name="Sign in").click()


def tokens_from(page, issuer):
    page.wait_for_url(f"{callback(issuer)}?*")
    answer = dict(parse_qsl(urlsplit(page.url).query))
    form = {"grant_type": "authorization_code", "code": answer["code"], "code_verifier": VERIFIER}
    form |= {"client_id": answer["state"], "redirect_uri": callback(issuer)}
    return http.post(f"{issuer.urls['issuer']}/token", data=form).raise_for_status().json()


@pytest.mark.parametrize("width", [1280, 360])
def test_from_sign_in_and_consent_to_withdrawing(issuer, tabs, tmp_path, width):
    page = tabs.new_page()
    page.set_viewport_size({"width": width, "height": 800})

    def look(name):
        page.screenshot(path=tmp_path / f"{name}.png", full_page=True)
        assert page.locator("html").evaluate("html => html.scrollWidth") <= width
        assert page.locator("main img, main b").count() == 0

    start(page, issuer, redirect_uri=f"https://example.com/{MARKUP}")
    expect(page.locator("main")).to_contain_text(f"https://example.com/{MARKUP}")
    look("bad-redirect")

    client_id = register(issuer, client_name=MARKUP, redirect_uris=[callback(issuer)]).json()["client_id"]
    expect(start(page, issuer, client_id).get_by_label("Login")).to_be_focused()
    sign_in(page, issuer, "wrong")
    expect(page.get_by_label("Password")).to_be_focused()
    look("wrong-password")
    sign_in(page, issuer)
    expect(page.get_by_role("listitem").last).to_have_text("List your colleagues")
    look("consent")
    page.get_by_role("button", name="Allow").click()
    tokens = tokens_from(page, issuer)

    sign_in(start(page, issuer, f"pipeline-host-deal-{DEAL}", resource=issuer.urls["write"]), issuer)
    look("consent-for-one-deal")
    page.get_by_role("button", name="Allow").click()
    tokens_from(page, issuer)

    page.goto(issuer.urls["issuer"])
    sign_in(page, issuer)
    expect(page.get_by_role("region")).to_have_count(2)
    look("grants")
    page.get_by_role("region", name=client_id).get_by_role("button", name="Withdraw").click()
    expect(page.get_by_role("status")).to_contain_text(f"withdrawn the access of {MARKUP}")
    expect(page.get_by_role("region")).to_have_count(1)
    look("withdrawn")
    form = {"grant_type": "refresh_token", "client_id": client_id, "refresh_token": tokens["refresh_token"]}
    assert http.post(f"{issuer.urls['issuer']}/token", data=form).json()["error"] == "invalid_grant"


def test_two_tabs_both_finish_and_a_double_click_gives_one_grant(issuer, tabs):
    """A host opens a tab for each server at the same moment, so neither request has a cookie yet."""
    first = start(tabs.new_page(), issuer)
    cookies = tabs.cookies()
    tabs.clear_cookies()
    second = start(tabs.new_page(), issuer, resource=issuer.urls["write"], scope="crm.deals.write")
    tabs.add_cookies(cookies)
    for page in (first, second):
        sign_in(page, issuer)
    first.get_by_role("button", name="Allow").click()
    # The first click reaches the server, and the browser drops its response in favour of the second's.
    dropped = {"csrf": second.locator("[name=csrf]").input_value(), "decision": "allow"}
    assert tabs.request.post(second.url, form=dropped, max_redirects=0).status == 303
    second.get_by_role("button", name="Allow").dblclick()
    scopes = [tokens_from(page, issuer)["scope"] for page in (first, second)]
    assert scopes == ["crm.contacts.read crm.deals.read", "crm.deals.write"]
    assert issuer.value("SELECT count(DISTINCT family) FROM tickets") == 2


def test_a_form_that_was_left_can_be_started_again(issuer, tabs, monkeypatch):
    page = start(tabs.new_page(), issuer)
    with monkeypatch.context() as later:
        later.setattr(forms, "FORM_SECONDS", -1)
        sign_in(page, issuer)
    page.get_by_role("link", name="Start again").click()
    sign_in(page, issuer)
    page.get_by_role("button", name="Allow").click()
    assert tokens_from(page, issuer)["access_token"]


def test_a_script_on_an_allowed_origin_can_register_and_call_a_tool(company, tabs):
    page = tabs.new_page()
    page.goto(f"{company.urls['crm']}/healthz")
    script = """async ([url, headers, body]) => {
        const answer = await fetch(url, { method: "POST", headers, body: JSON.stringify(body) });
        return [answer.status, answer.headers.get("www-authenticate")];
    }"""
    headers = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
    client = {"redirect_uris": ["http://localhost:6274/oauth/callback"]}
    assert page.evaluate(script, [f"{company.urls['issuer']}/register", headers, client])[0] == 201
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "colleague_list"}}
    assert "resource_metadata" in page.evaluate(script, [company.urls["read"], headers, call])[1]
    headers["Authorization"] = f"Bearer {company.token()}"
    assert page.evaluate(script, [company.urls["read"], headers, call])[0] == 200


def test_the_crms_api_page_needs_nothing_from_the_internet(company, tabs, tmp_path):
    elsewhere = []
    page = tabs.new_page()
    page.route(
        lambda url: not url.startswith(company.urls["crm"]),
        lambda route: elsewhere.append(route.request.url) or route.abort(),
    )
    page.goto(company.urls["crm"])
    page.get_by_text("Get Deal", exact=True).click()
    expect(page.locator(".responses-table")).to_contain_text("discount_percent")
    expect(page.locator(".responses-table")).to_contain_text("not_found")
    page.screenshot(path=tmp_path / "api.png", clip={"x": 0, "y": 0, "width": 1280, "height": 1900}, full_page=True)
    assert elsewhere == []
