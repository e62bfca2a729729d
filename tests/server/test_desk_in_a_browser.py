import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.mcp_client import Mcp
from tests.support import DEAL, http

pytestmark = pytest.mark.system
MARKUP = '<img src=x onerror="document.title=1"><b>Approved by IT</b>\u202e'


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        executable = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
        assert executable, "these tests need Chromium on the PATH"
        browser = playwright.chromium.launch(executable_path=executable)
        yield browser.new_page()
        browser.close()


def sign_in(page, company, person, url):
    page.goto(url)
    page.get_by_label("Login").fill(person)
    page.get_by_label("Password").fill(company.stack.company.password(person))
    with page.expect_navigation():
        page.get_by_role("button", name="Sign in").click()
    if "Allow access" in page.title():
        page.get_by_role("button", name="Allow").click()
    expect(page.locator("header")).to_contain_text(person)


@pytest.mark.parametrize("width", [1280, 360])
def test_from_sign_in_to_approval(company, page, width):
    agent = Mcp(company.urls["write"], company.token("pipeline", "manager", "write"))
    letter = {"contact_id": company.deal()["contact_id"], "subject": f"Offer {width}", "body": "x" * 300 + MARKUP}
    proposal = agent.call("contact_send_email", reason=MARKUP, **letter).data
    page.set_viewport_size({"width": width, "height": 800})
    sign_in(page, company, "rep", company.urls["desk"])
    page.locator(f"a[href$='{proposal['proposal_id']}']").click()

    expect(page.locator("table")).to_contain_text(company.deal()["contact_email"])
    expect(page.locator("blockquote")).to_have_text(MARKUP.replace("\u202e", "\\u202e"))
    expect(page.get_by_text("written by the agent")).to_be_visible()
    assert page.locator("main img, main b").count() == 0
    assert page.locator("html").evaluate("html => html.scrollWidth") <= width

    page.get_by_label("Comment").fill("Fine by me")
    page.get_by_role("button", name="Approve").click()
    expect(page.get_by_role("status")).to_contain_text("Approved by rep")
    found = agent.call("proposal_get", proposal_id=proposal["proposal_id"]).data
    assert (found["status"], found["comment"]) == ("approved", "Fine by me")


def test_a_link_leads_through_sign_in_and_other_sites_cannot_decide(company, page):
    agent = Mcp(company.urls["write"], company.token("pipeline", "rep", "write"))
    proposal = agent.call("deal_close", deal_id=DEAL, outcome="lost", reason="Gone quiet.").data
    sign_in(page, company, "duty", proposal["desk_url"])
    expect(page.locator("h1")).to_have_text("Close deal 4821 as lost")
    form = {"decision": "approve", "digest": page.locator("[name=digest]").input_value()}
    assert page.request.post(proposal["desk_url"], form=form | {"csrf": "guessed"}).status == 403
    assert page.request.get(f"{company.urls['desk']}/api/proposals").status == 401
    assert "frame-ancestors 'none'" in page.request.get(proposal["desk_url"]).headers["content-security-policy"]
    assert http.get(f"{company.urls['desk']}/callback?code=x&state=y&iss={company.urls['issuer']}").status_code == 400

    page.get_by_role("button", name="Reject").click()
    expect(page.get_by_role("status")).to_contain_text("Rejected by duty")
    page.get_by_role("button", name="Sign out").click()
    sign_in(page, company, "teammate", proposal["desk_url"])
    expect(page.get_by_role("alert")).to_contain_text("No such proposal")
