"""People who have been disabled or have signed out, and proposals that can no longer be carried out."""

import re

import httpx2
import pytest

from crmguard_server.audit.reseeding import record_replacement
from tests.mcp_client import Mcp
from tests.support import DEAL

pytestmark = pytest.mark.both_stores


def approved(site, tool="deal_close", **arguments):
    agent = site.write(person="manager")
    proposal = agent.call(tool, deal_id=DEAL, reason="Agreed.", **arguments or {"outcome": "won"}).data
    return agent, proposal, site.approved(agent, proposal)


def test_a_disabled_person_reads_nothing_at_the_desk_not_even_their_own_decisions(company, site):
    _, proposal, _ = approved(site)
    company.edit("PATCH", "/admin/users/rep", enabled=False)
    for answer in (site.desk("rep"), site.desk("rep", path=f"/{proposal['proposal_id']}")):
        assert (answer.status_code, answer.json()["error"]) == (403, "access_revoked")


@pytest.mark.parametrize("path", ["/admin/users/manager", "/admin/flows/pipeline"])
def test_no_follow_up_tool_answers_a_disabled_person_or_flow(company, site, path):
    agent = site.write(person="manager")
    change_id = agent.call("deal_set_stage", deal_id=DEAL, stage="lead").data["change_id"]
    agent.call("change_undo", change_id=change_id)
    _, proposal, ticket = approved(site)
    agent.call("proposal_execute", **ticket)
    company.edit("PATCH", path, enabled=False)
    assert agent.call("proposal_get", proposal_id=proposal["proposal_id"]).code == "access_revoked"
    assert agent.call("proposal_execute", **ticket).code == "access_revoked"
    assert agent.call("change_undo", change_id=change_id).code == "access_revoked"


@pytest.mark.parametrize("first", ["proposal_get", "proposal_execute"])
@pytest.mark.parametrize(
    ("method", "path", "body"),
    [("DELETE", f"/deals/{DEAL}", {}), ("PATCH", "/admin/users/teammate", {"enabled": False})],
)
def test_a_proposal_whose_record_or_new_owner_is_gone_is_stale(company, site, first, method, path, body):
    agent, proposal, ticket = approved(site, "deal_reassign", owner_id="teammate")
    company.edit(method, path, **body)
    if first == "proposal_execute":
        assert agent.call("proposal_execute", **ticket).code == "record_changed"
    else:
        found = agent.call("proposal_get", proposal_id=proposal["proposal_id"]).data
        assert (found["status"], found["approval_token"]) == ("stale", None)
    assert site.desk("rep", path=f"/{proposal['proposal_id']}").json()["status"] == "stale"


def test_a_record_that_goes_between_the_check_and_the_write_makes_the_proposal_stale(company, new_site):
    def delete_first(request, forward):
        if request.method == "PATCH":
            company.edit("DELETE", f"/deals/{DEAL}")
        return forward()

    site = new_site(meddle=delete_first)
    agent, proposal, ticket = approved(site)
    assert agent.call("proposal_execute", **ticket).code == "record_changed"
    assert site.desk("rep", path=f"/{proposal['proposal_id']}").json()["status"] == "stale"


def field(page, name):
    return re.search(rf'name="{name}" value="([^"]+)"', page.text)[1]


@pytest.mark.parametrize("ending", ["sign-out", "new data"])
def test_a_copy_of_the_desks_cookie_is_dead_afterwards(company, ending):
    agent, desk = Mcp(company.urls["write"], company.token("pipeline", "manager", "write")), company.urls["desk"]
    url = agent.call("deal_close", deal_id=DEAL, outcome="won", reason="Agreed.").data["desk_url"]
    with httpx2.Client(trust_env=False, follow_redirects=True) as browser:
        page = browser.get(url)
        login = {"username": "rep", "password": company.stack.company.password("rep")}
        page = browser.post(page.url, data=login | {"csrf": field(page, "csrf")})
        if "Allow access" in page.text:
            page = browser.post(page.url, data={"decision": "allow", "csrf": field(page, "csrf")})
        form = {"decision": "approve", "csrf": field(page, "csrf"), "digest": field(page, "digest")}
        with httpx2.Client(trust_env=False, cookies=dict(browser.cookies)) as copy:
            assert copy.get(url).status_code == 200
            if ending == "sign-out":
                browser.post(f"{desk}/sign-out", data={"csrf": form["csrf"]}).raise_for_status()
            else:
                record_replacement(company.home, "", "0123456789abcdef")
            assert copy.post(url, data=form).status_code == 403
            assert copy.get(url).is_redirect
