from datetime import datetime

import jsonschema
import pytest

from tests.mcp_client import Mcp
from tests.support import DEAL, NO_LIMITS, at_once, bearer, crmguard, http

pytestmark = pytest.mark.both_stores

CLOSE = {"deal_id": DEAL, "outcome": "won", "reason": "Signed."}


def letter(company, body="Dzień dobry"):
    return {"contact_id": company.deal()["contact_id"], "subject": "Offer", "body": body, "reason": "They asked."}


def gated(company, site, tool):
    """An agent that acts for the manager, and the tool's arguments."""
    twins = company.edit("GET", f"/accounts/{company.deal()['account_id']}/contacts?duplicates=true")["items"]
    return site.write("dedupe" if tool == "contact_merge" else "pipeline", "manager"), {
        "deal_close": CLOSE,
        "deal_reassign": {"deal_id": DEAL, "owner_id": "teammate", "reason": "Holiday."},
        "contact_merge": {"keep_id": twins[1]["id"], "drop_id": twins[0]["id"], "reason": "Twins."},
        "contact_send_email": letter(company),
    }[tool]


def writes_made(company):
    return company.value("SELECT count(DISTINCT idempotency_key) FROM history WHERE account IS NOT NULL")


each_gated_tool = pytest.mark.parametrize(
    "tool", ["deal_close", "deal_reassign", "contact_merge", "contact_send_email"]
)


@each_gated_tool
def test_nothing_changes_until_approval_and_fifty_executions_change_it_once(company, new_site, tool):
    site = new_site(**NO_LIMITS)
    agent, arguments = gated(company, site, tool)
    proposal = agent.call(tool, **arguments).data
    jsonschema.validate(proposal, agent.tools()[tool]["outputSchema"])
    assert proposal["status"] == "pending"
    assert agent.call("proposal_get", proposal_id=proposal["proposal_id"]).data["approval_token"] is None
    ticket = site.approved(agent, proposal)
    assert writes_made(company) == 0

    results = [answer.data for answer in at_once(50, lambda: agent.call("proposal_execute", **ticket))]
    assert len({result["change_id"] for result in results}) == writes_made(company) == len(site.log(kind="intent")) == 1
    assert [result["replayed"] for result in results].count(False) == 1
    assert company.value("SELECT count(*) FROM emails") == (tool == "contact_send_email")
    after = agent.call("proposal_get", proposal_id=proposal["proposal_id"]).data
    assert (after["status"], after["approval_token"]) == ("executed", None)
    undoing = site.write("pipeline", "manager").call("change_undo", change_id=results[0]["change_id"])
    assert undoing.code == ("not_found" if tool == "contact_merge" else "cannot_undo")

    logged = site.log(tool="proposal_execute", kind="request")[-1]
    assert (logged["proposal"]["approved_by"], logged["change"]["undoable"]) == ("rep", False)
    assert logged["proposal"]["approved_digest"] == logged["proposal"]["executed_digest"] is not None
    assert site.log(kind="decision")[0]["proposal"]["proposal_id"] == proposal["proposal_id"]
    secrets = [ticket["approval_token"], ticket["idempotency_key"], company.deal()["contact_email"], "Dzień", "184500"]
    assert not [secret for secret in secrets if secret.encode() in site.log_bytes()]


@pytest.mark.parametrize(
    ("requester", "approvers"),
    [("manager", {"rep", "duty"}), ("rep", {"duty"}), ("duty", {"rep"})],
)
def test_the_owner_or_the_person_on_duty_approves_but_never_the_one_who_asked(site, requester, approvers):
    proposal = site.write(person=requester).call("deal_close", **CLOSE).data
    for person in ("rep", "teammate", "manager", "director", "outsider", "duty", "admin"):
        assert site.desk(person).json()["total"] == (person in approvers)
        if person not in approvers:
            status = 403 if person == requester else 404
            assert site.desk(person, path=f"/{proposal['proposal_id']}").status_code == status
            digest = site.log(tool="deal_close")[0]["proposal"]["digest"]
            assert site.decide(person, proposal, digest=digest).status_code == status
    assert site.decide(min(approvers), proposal).json()["status"] == "approved"
    assert len(site.log(kind="decision", outcome="refused")) == 7 - len(approvers)


def test_duty_is_for_a_class_of_operation(company, site):
    company.edit("PATCH", "/admin/users/duty", duties=["email"])
    site.write().call("deal_close", **CLOSE)
    site.write().call("contact_send_email", **letter(company))
    assert [each["tool"] for each in site.desk("duty").json()["items"]] == ["contact_send_email"]


def test_the_agent_sees_a_masked_diff_and_the_approver_the_whole(company, site):
    agent, arguments = gated(company, site, "contact_merge")
    dropped = company.edit("GET", f"/contacts/{arguments['drop_id']}")
    told = agent.call("contact_merge", **arguments).text
    shown = {line["field"]: line["before"] for line in site.desk("rep").json()["items"][0]["diff"]}
    for field in ("email", "phone", "birth_date", "home_address"):
        assert shown[field] == dropped[field]
        assert dropped[field] not in told


def test_the_same_request_gets_the_same_open_proposal(company, new_site):
    site = new_site(**NO_LIMITS)
    agent = site.write()
    [first] = {answer.data["proposal_id"] for answer in at_once(10, lambda: agent.call("deal_close", **CLOSE))}
    assert agent.call("deal_close", **CLOSE | {"reason": "In other words."}).data["proposal_id"] == first
    assert site.write(person="manager").call("deal_close", **CLOSE).data["proposal_id"] != first
    company.edit("PATCH", f"/deals/{DEAL}", amount="1.00")
    assert agent.call("deal_close", **CLOSE).data["proposal_id"] != first


def test_open_proposals_are_capped(company, new_site):
    site = new_site(proposal_limit=2)
    first, _, third = (site.write().call("contact_send_email", **letter(company, body)) for body in "abc")
    assert third.code == "too_many_proposals"
    site.decide("duty", first.data, "reject")
    assert site.write().call("contact_send_email", **letter(company, "c")).code is None


def test_a_handle_grants_nothing_and_a_token_fits_one_proposal(company, site):
    agent = site.write(person="manager")
    ticket = site.approved(agent, agent.call("deal_close", **CLOSE).data)
    other = agent.call("contact_send_email", **letter(company)).data
    unapproved = {name: other[name] for name in ("proposal_id", "idempotency_key")}
    for stranger in (site.write(person="director"), site.write("dedupe", "manager")):
        assert stranger.call("proposal_get", proposal_id=ticket["proposal_id"]).code == "not_found"
        assert stranger.call("proposal_execute", **ticket).code == "not_found"
    assert agent.call("proposal_execute", **ticket | unapproved).code == "not_approved"
    site.decide("rep", other)
    assert agent.call("proposal_execute", **ticket | unapproved).code == "not_approved"
    assert agent.call("proposal_execute", **ticket | {"idempotency_key": "mine"}).code == "invalid_arguments"
    narrow = site.write(person="manager", scope="crm.contacts.write")
    assert narrow.call("proposal_execute", **ticket).response.status_code == 403
    assert writes_made(company) == 0


def test_a_rejection_is_final_and_its_comment_reaches_the_agent_masked(company, site):
    agent = site.write(person="manager")
    proposal = agent.call("deal_close", **CLOSE).data
    site.decide("rep", proposal, "reject", comment="Ring 601 234 567 first")
    assert site.decide("duty", proposal).json()["error"] == "already_decided"
    found = agent.call("proposal_get", proposal_id=proposal["proposal_id"]).data
    assert (found["status"], found["comment"], found["approval_token"]) == ("rejected", "Ring ***4567 first", None)


def test_a_decision_is_tied_to_the_diff_that_was_on_screen(company, site):
    won, lost = (site.write().call("deal_close", **CLOSE | {"outcome": each}).data for each in ("won", "lost"))
    seen = site.desk("duty", path=f"/{won['proposal_id']}").json()["digest"]
    assert site.decide("duty", lost, digest=seen).json()["error"] == "diff_mismatch"


def test_an_expired_proposal_is_neither_approved_nor_executed(company, new_site, clock):
    site = new_site(proposal_ttl=300)
    agent = site.write(person="manager")
    ticket = site.approved(agent, agent.call("deal_close", **CLOSE).data)
    undecided = agent.call("contact_send_email", **letter(company)).data
    clock.advance_to(datetime.fromisoformat(undecided["expires_at"]).timestamp() + 0.01)
    assert agent.call("proposal_execute", **ticket).code == "proposal_expired"
    assert site.decide("rep", undecided).json()["error"] == "proposal_expired"
    assert (site.desk("rep").json()["total"], writes_made(company)) == (0, 0)


@pytest.mark.parametrize(
    ("path", "change", "code"),
    [
        (f"/deals/{DEAL}", {"amount": "1.00"}, "record_changed"),
        ("/admin/users/duty", {"duties": []}, "not_approved"),
        ("/admin/users/duty", {"enabled": False}, "not_approved"),
        ("/admin/users/manager", {"visibility": "own"}, "not_found"),
        ("/admin/users/manager", {"enabled": False}, "access_revoked"),
        ("/admin/flows/pipeline", {"enabled": False}, "access_revoked"),
    ],
)
def test_an_approval_lapses_when_the_record_changes_or_either_person_loses_the_right(company, site, path, change, code):
    agent = site.write(person="manager")
    ticket = site.approved(agent, agent.call("deal_close", **CLOSE).data, "duty")
    company.edit("PATCH", path, **change)
    assert agent.call("proposal_execute", **ticket).code == code
    assert (company.deal()["stage"], site.log(kind="intent")) == ("negotiation", [])


def test_an_email_does_not_follow_an_address_that_changes_at_the_last_moment(company, new_site):
    def readdress(request, forward):
        if request.url.path.endswith("/emails"):
            company.edit("PATCH", f"/contacts/{company.deal()['contact_id']}", email="other@example.com")
        return forward()

    site = new_site(meddle=readdress)
    agent = site.write(person="manager")
    ticket = site.approved(agent, agent.call("contact_send_email", **letter(company)).data)
    assert agent.call("proposal_execute", **ticket).code == "record_changed"
    assert agent.call("proposal_get", proposal_id=ticket["proposal_id"]).data["status"] == "stale"
    assert company.value("SELECT count(*) FROM emails") == 0


def test_a_proposal_outlives_the_token_and_the_server_that_made_it(company, site, new_site, clock):
    short = Mcp(site.url("write"), company.sign_in("pipeline", "rep", "write", lifetime=120)["access_token"])
    ticket = site.approved(
        short, short.call("deal_reassign", deal_id=DEAL, owner_id="teammate", reason="x").data, "duty"
    )
    clock.advance(120)
    assert short.call("proposal_execute", **ticket).response.status_code == 401
    later = new_site(site.home.path).write()
    assert [later.call("proposal_execute", **ticket).data["replayed"] for _ in range(2)] == [False, True]
    assert (company.deal()["owner_id"], writes_made(company)) == ("teammate", 1)


def test_no_approval_survives_reseeding(site):
    agent = site.write(person="manager")
    ticket = site.approved(agent, agent.call("deal_close", **CLOSE).data)
    assert crmguard("seed", "--deals", 100, "--force", home=site.home.path).returncode == 0
    assert agent.call("proposal_execute", **ticket).code == "not_found"


def test_no_agents_token_works_at_the_desk(company, site):
    for token in (company.token("pipeline", "duty", "write"), company.token(None, "duty", "crm"), "junk"):
        assert http.get(f"{site.url('desk')}/api/proposals", headers=bearer(token)).status_code == 401


def test_more_than_fifteen_decisions_in_a_day_are_flagged(company, new_site):
    site = new_site(**NO_LIMITS)
    warnings = []
    for number in range(16):
        proposal = site.write().call("contact_send_email", **letter(company, f"Copy {number}")).data
        warnings.append(site.decide("duty", proposal, "reject").json()["warning"])
    assert warnings[:15] == [None] * 15
    assert "16 decisions" in warnings[15]
