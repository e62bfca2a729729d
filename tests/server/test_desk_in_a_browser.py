import shutil
import time

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.go_between import go_between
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
        yield browser.new_context().new_page()
        browser.close()


def sign_in(page, company, person, url):
    page.goto(url)
    finish_sign_in(page, company, person)


def finish_sign_in(page, company, person):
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


def fits(page, width):
    return page.locator("html").evaluate("html => html.scrollWidth") <= width


def execute(agent, proposal):
    found = agent.call("proposal_get", proposal_id=proposal["proposal_id"]).data
    names = ("proposal_id", "approval_token", "idempotency_key")
    return agent.call("proposal_execute", **{name: found[name] for name in names})


@pytest.fixture
def agent(company):
    return Mcp(company.urls["write"], company.token("pipeline", "manager", "write"))


def closing(agent, outcome="won"):
    return agent.call("deal_close", deal_id=DEAL, outcome=outcome, reason="Signed.").data


@pytest.mark.parametrize("width", [1280, 360])
def test_a_mixed_queue_is_worked_through_and_found_again(company, agent, page, width):
    page.set_viewport_size({"width": width, "height": 800})
    sign_in(page, company, "rep", company.urls["desk"])
    keep, drop = company.edit("GET", f"/accounts/{company.deal()['account_id']}/contacts?duplicates=true")["items"][:2]
    merger = Mcp(company.urls["write"], company.token("dedupe", "manager", "write"))
    merge = merger.call("contact_merge", keep_id=keep["id"], drop_id=drop["id"], reason="Twins.").data
    email = agent.call("contact_send_email", contact_id=keep["id"], subject="New offer", body="Hi", reason="r").data
    close = closing(agent)
    expect(page.locator(f"#{email['proposal_id']}")).to_contain_text("Subject: New offer", timeout=15_000)
    assert fits(page, width)

    def answer(proposal, button, comment=""):
        page.get_by_role("link", name="Approval desk").click()
        page.locator(f"#{proposal['proposal_id']}").click()
        assert fits(page, width)
        page.get_by_label("Comment").fill(comment)
        page.get_by_role("button", name=button).click()

    answer(email, "Reject", "Not yet.\n" * 111)
    expect(page.get_by_role("status")).to_contain_text("Rejected by rep")
    assert page.get_by_role("status").inner_text().count("Not yet.\n") >= 110
    answer(merge, "Approve")
    page.get_by_role("button", name="Withdraw my approval").click()
    expect(page.get_by_role("status")).to_contain_text("who withdrew")
    answer(close, "Approve")
    expect(page.get_by_role("status")).to_contain_text("may now execute")
    assert execute(agent, close).code is None
    expect(page.get_by_role("status")).to_contain_text("and executed at", timeout=15_000)
    expect(page.get_by_role("button", name="Withdraw")).to_have_count(0)

    page.get_by_role("link", name="History", exact=True).click()
    for card, words in enumerate(["and executed at", "who withdrew", "Rejected by rep"]):
        expect(page.locator("article").nth(card)).to_contain_text(words)
    assert fits(page, width)


def test_an_open_page_follows_its_proposal_and_keeps_the_focus(company, agent, page):
    sign_in(page, company, "rep", closing(agent)["desk_url"])
    page.get_by_label("Comment").fill("Half a tho")
    expect(page.locator("#clock")).not_to_have_text(page.locator("#clock").inner_text())
    with page.expect_response(page.url):
        page.route(page.url, lambda route: route.fulfill(status=503), times=1)
    expect(page.locator("#trouble")).to_contain_text("not answering")
    expect(page.locator("#trouble")).to_be_empty(timeout=15_000)
    expect(page.get_by_label("Comment")).to_be_focused()
    expect(page.get_by_label("Comment")).to_have_value("Half a tho")

    company.edit("PATCH", f"/deals/{DEAL}", amount=1)
    expect(page.get_by_role("status")).to_contain_text("The record has changed", timeout=15_000)
    expect(page.get_by_role("button", name="Approve")).to_have_count(0)


def test_a_double_tap_on_a_slow_link_is_a_success(company, agent, page):
    proposal, posts = closing(agent), []

    def answers_late(request, forward):
        response = forward()
        if request.method == "POST":
            posts.append(response.status_code)
            time.sleep(1)
        return response

    sign_in(page, company, "rep", proposal["desk_url"])
    with go_between(company.urls["desk"], answers_late) as slow_desk:
        page.goto(proposal["desk_url"].replace(company.urls["desk"], slow_desk))
        page.get_by_role("button", name="Approve").evaluate("it => { it.click(); setTimeout(() => it.click(), 500) }")
        expect(page.get_by_role("status")).to_contain_text("Approved by rep")
    assert posts == [303, 303]
    expect(page.get_by_role("alert")).to_have_count(0)


def test_two_tabs_each_come_back_to_their_own_proposal(company, agent, page):
    tabs = {"won": page, "lost": page.context.new_page()}
    for outcome, tab in tabs.items():
        tab.goto(closing(agent, outcome)["desk_url"])
    for outcome, tab in tabs.items():
        finish_sign_in(tab, company, "rep")
        expect(tab.locator("h1")).to_have_text(f"Close deal 4821 as {outcome}")
    page.get_by_role("button", name="Reject").click()
    expect(page.get_by_role("status")).to_contain_text("Rejected by rep")


def test_without_scripts_the_loser_of_a_race_learns_how_it_went(company, agent, page):
    proposal = closing(agent)
    plain = page.context.browser.new_context(java_script_enabled=False).new_page()
    for tab, person in [(page, "duty"), (plain, "rep")]:
        sign_in(tab, company, person, proposal["desk_url"])
    page.get_by_role("button", name="Reject").click()
    expect(page.get_by_role("status")).to_contain_text("Rejected by duty")
    plain.get_by_role("button", name="Approve").click()
    expect(plain.get_by_role("alert")).to_contain_text("Rejected by duty")

    plain.goto(f"{company.urls['desk']}/no/such/page")
    expect(plain.locator("h1")).to_have_text("There is no such page")
    plain.goto(closing(agent, "lost")["desk_url"])
    plain.context.clear_cookies()
    plain.get_by_role("button", name="Approve").click()
    expect(plain.locator("h1")).to_have_text("Your sign-in has ended")


def test_a_page_left_open_starts_no_sign_in_and_loses_what_is_no_longer_its_own(company, agent, page):
    sign_in(page, company, "rep", closing(agent)["desk_url"])
    cookies = page.context.cookies()
    page.context.clear_cookies()
    expect(page.locator("#trouble")).to_contain_text("Your sign-in has ended", timeout=15_000)
    assert page.context.cookies() == []

    page.context.add_cookies(cookies)
    company.edit("PATCH", f"/deals/{DEAL}", owner_id="teammate")
    expect(page.locator("h1")).to_have_text("Nothing is here for you", timeout=15_000)
    expect(page.get_by_role("button", name="Approve")).to_have_count(0)
