"""The desk tells the truth about a proposal, before it is decided and after."""

from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest

from crmguard_server.desk import history
from tests.support import DEAL, NO_LIMITS, bearer, eventually, http

pytestmark = pytest.mark.both_stores

CLOSE = {"deal_id": DEAL, "outcome": "won", "reason": "Signed."}


def past(site, person, side, **query):
    headers = bearer(site.company.token(None, person, "desk"))
    return http.get(f"{site.url('desk')}/api/history/{side}", params=query, headers=headers).json()


def withdraw(site, person, proposal):
    return site.desk(person, "POST", f"/{proposal['proposal_id']}/withdrawal")


def letter(agent, contact_id, body="Hello"):
    return agent.call("contact_send_email", contact_id=contact_id, subject="Offer", body=body, reason="r").data


def twins(company):
    return company.edit("GET", f"/accounts/{company.deal()['account_id']}/contacts?duplicates=true")["items"][:2]


def spoil(how, company, site, agent):
    """Returns a proposal, and what makes it stale."""
    deal = f"/deals/{DEAL}"
    if how == "a merge":
        keep, drop = twins(company)
        merge = f"/contacts/{keep['id']}/merge"
        return letter(agent, drop["id"]), lambda: company.edit("POST", merge, drop_id=drop["id"])

    if how == "a new owner of the account":
        account = f"/accounts/{company.deal()['account_id']}"
        return letter(agent, company.deal()["contact_id"]), lambda: company.edit("PATCH", account, owner_id="teammate")
    if how in ("a new note", "a disabled heir"):
        handing = agent.call("deal_reassign", deal_id=DEAL, owner_id="teammate", reason="Holiday.").data
        if how == "a new note":
            return handing, lambda: company.edit("POST", f"{deal}/notes", body="Unreviewed")
        return handing, lambda: company.edit("PATCH", "/admin/users/teammate", enabled=False)

    def rival():
        lost = agent.call("deal_close", **CLOSE | {"outcome": "lost"}).data
        assert agent.call("proposal_execute", **site.approved(agent, lost)).code is None

    return agent.call("deal_close", **CLOSE).data, {
        "an edit": lambda: company.edit("PATCH", deal, amount=1),
        "a deletion": lambda: company.edit("DELETE", deal),
        "a reassignment": lambda: company.edit("PATCH", deal, owner_id="teammate"),
        "a rival": rival,
    }[how]


CHANGES = [
    "a deletion",
    "a merge",
    "a reassignment",
    "a rival",
    "a new owner of the account",
    "a new note",
    "a disabled heir",
]


@pytest.mark.parametrize(
    ("how", "first"),
    [("an edit", "listed"), ("an edit", "shown"), *((how, "decided") for how in ["an edit", *CHANGES])],
)
def test_a_proposal_whose_record_has_changed_is_stale_wherever_it_is_met_first(company, site, how, first):
    agent = site.write(person="manager")
    proposal, change_the_record = spoil(how, company, site, agent)
    path = f"/{proposal['proposal_id']}"
    digest = site.desk("duty", path=path).json()["digest"]
    change_the_record()
    if first == "listed":
        assert site.desk("duty").json()["items"] == []
    if first == "shown":
        assert site.desk("duty", path=path).json()["status"] == "stale"
    refused = site.desk("duty", "POST", f"{path}/decision", decision="approve", digest=digest)
    assert (refused.status_code, refused.json()["error"]) == (409, "record_changed")
    assert agent.call("proposal_get", proposal_id=proposal["proposal_id"]).data["status"] == "stale"


def test_a_token_bound_to_another_deal_cannot_spoil_an_approval(company, site):
    agent = site.write(person="manager")
    ticket = site.approved(agent, agent.call("deal_close", **CLOSE).data)
    other = company.value("SELECT min(id) FROM deals WHERE owner_id = 'rep' AND id != ?", DEAL)
    bound = site.write(person="manager", deal_id=other)
    assert bound.call("proposal_execute", **ticket).code == "not_found"
    assert agent.call("proposal_execute", **ticket).code is None


def test_history_says_what_came_of_each_and_is_private(company, site, monkeypatch):
    agent, contact = site.write(person="manager"), company.deal()["contact_id"]
    sent, rejected, withdrawn = (letter(agent, contact, body) for body in "abc")
    agent.call("proposal_execute", **site.approved(agent, sent))
    site.decide("rep", rejected, "reject", comment="Too early")
    site.approved(agent, withdrawn)
    withdraw(site, "rep", withdrawn).raise_for_status()
    site.approved(agent, agent.call("deal_close", **CLOSE).data)
    company.edit("PATCH", f"/deals/{DEAL}", amount=1)

    for person, side in [("rep", "decided"), ("manager", "asked")]:
        assert [(each["decision"], each["status"], each["comment"]) for each in past(site, person, side)["items"]] == [
            ("approved", "stale", ""),
            ("withdrawn", "rejected", ""),
            ("rejected", "rejected", "Too early"),
            ("approved", "executed", ""),
        ]
    assert past(site, "duty", "decided")["items"] == past(site, "rep", "asked")["items"] == []

    whole = past(site, "rep", "decided")["items"]
    monkeypatch.setattr(history, "PAGE", 3)
    newer = past(site, "rep", "decided")
    older = past(site, "rep", "decided", before=newer["next"])
    assert (newer["items"] + older["items"], older["next"]) == (whole, None)


def test_only_the_approver_withdraws_and_the_token_then_opens_nothing(company, site):
    agent = site.write(person="manager")
    proposal = agent.call("deal_close", **CLOSE).data
    assert withdraw(site, "rep", proposal).json()["error"] == "cannot_withdraw"
    ticket = site.approved(agent, proposal)
    assert [withdraw(site, person, proposal).status_code for person in ("duty", "teammate", "rep")] == [409, 404, 200]
    assert agent.call("proposal_execute", **ticket).code == "not_approved"
    assert company.deal()["stage"] != "won"
    assert site.log(kind="decision", method="withdraw", outcome="ok")[0]["on_behalf_of"] == "rep"


def test_a_withdrawal_and_an_execution_have_one_winner(company, new_site):
    site = new_site(**NO_LIMITS)
    agent, contact = site.write(person="manager"), company.deal()["contact_id"]
    with ThreadPoolExecutor(2) as threads:
        for number in range(15):
            proposal = letter(agent, contact, f"Letter {number}")
            executing = threads.submit(agent.call, "proposal_execute", **site.approved(agent, proposal))
            withdrawn = threads.submit(withdraw, site, "rep", proposal).result().is_success
            executed = executing.result().code is None
            assert executed != withdrawn
            assert company.value("SELECT count(*) FROM emails WHERE body = ?", f"Letter {number}") == executed


def test_it_is_too_late_to_withdraw_while_the_write_is_on_its_way(company, new_site):
    answers = []

    def withdraw_meanwhile(request, forward):
        if request.method == "PATCH":
            answers.append(withdraw(site, "rep", proposal).json())
        return forward()

    site = new_site(meddle=withdraw_meanwhile)
    agent = site.write(person="manager")
    proposal = agent.call("deal_close", **CLOSE).data
    assert agent.call("proposal_execute", **site.approved(agent, proposal)).code is None
    assert [(answer["error"], "too late" in answer["detail"]) for answer in answers] == [("cannot_withdraw", True)]


def test_a_second_approver_hears_of_a_rejection_and_of_who_won(company, site):
    agent, contact = site.write(person="manager"), company.deal()["contact_id"]
    first = letter(agent, contact)
    site.decide("rep", first, "reject", comment="Wrong price")
    assert "Rejected by rep" in site.decide("duty", first).json()["detail"]
    for body, is_the_same in [("Hello", True), ("Hello again", False)]:
        shown = site.desk("duty", path=f"/{letter(agent, contact, body)['proposal_id']}").json()
        [earlier] = shown["earlier_decisions"]
        assert (earlier["decided_by"], earlier["comment"], earlier["same_change"]) == (
            "rep",
            "Wrong price",
            is_the_same,
        )


def test_a_merge_and_an_email_show_enough_to_decide_on(company, site):
    keep, drop = twins(company)
    company.sql("UPDATE contacts SET title = '' WHERE id = ?", keep["id"])
    company.sql(
        "UPDATE deals SET contact_id = iif(id = ?, ?, ?) WHERE account_id = ?",
        DEAL,
        drop["id"],
        keep["id"],
        keep["account_id"],
    )
    site.write("dedupe", "manager").call("contact_merge", keep_id=keep["id"], drop_id=drop["id"], reason="Twins.")
    letter(site.write(person="manager"), keep["id"])
    merge, email = (each["about"] for each in site.desk("rep").json()["items"])
    assert merge["company"] == email["company"] == company.edit("GET", f"/accounts/{keep['account_id']}")["name"]
    assert "title" in merge["the survivor gains"]
    assert (merge["deals that move to the survivor"], email["sender"]) == (str(DEAL), "manager")


def test_an_approved_email_is_not_sent_once_its_contact_has_changed_hands(company, site):
    agent = site.write(person="manager")
    ticket = site.approved(agent, letter(agent, company.deal()["contact_id"]), "duty")
    company.edit("PATCH", f"/accounts/{company.deal()['account_id']}", owner_id="teammate")
    assert agent.call("proposal_execute", **ticket).code == "record_changed"


def test_an_approval_lapses_with_the_approvers_right(company, site):
    agent = site.write(person="manager")
    proposal = agent.call("deal_close", **CLOSE).data
    site.approved(agent, proposal, "duty")
    company.edit("PATCH", "/admin/users/duty", enabled=False)
    assert site.desk("rep", path=f"/{proposal['proposal_id']}").json()["status"] == "stale"
    assert agent.call("deal_close", **CLOSE).data["status"] == "pending"


def test_a_write_that_may_still_land_is_not_called_stale_or_unexecuted(company, new_site):
    def loses_the_reply(request, forward):
        response = forward()
        if request.url.path.startswith("/checks/idempotency-keys"):
            return httpx2.Response(200, json={"applied": False, "record": None})
        return None if request.method == "PATCH" else response

    site = new_site(meddle=loses_the_reply, crm_timeout=1)
    agent = site.write(person="manager")
    proposal = agent.call("deal_close", **CLOSE).data
    assert agent.call("proposal_execute", **site.approved(agent, proposal)).code == "crm_unavailable"
    eventually(lambda: site.log(kind="settlement"))
    assert agent.call("proposal_get", proposal_id=proposal["proposal_id"]).data["status"] == "approved"
    assert site.desk("rep", path=f"/{proposal['proposal_id']}").json()["status"] == "executing"
    assert past(site, "manager", "asked")["items"][0]["status"] == "executing"
    assert withdraw(site, "rep", proposal).status_code == 409


def test_a_former_owner_learns_nothing_of_later_decisions(site):
    manager = site.write(person="manager")
    handing = manager.call("deal_reassign", deal_id=DEAL, owner_id="teammate", reason="Holiday.").data
    manager.call("proposal_execute", **site.approved(manager, handing))
    closing = site.write(person="teammate").call("deal_close", **CLOSE).data
    site.decide("duty", closing, "reject", comment="Their CFO offered more").raise_for_status()
    assert site.desk("rep", path=f"/{handing['proposal_id']}").json()["earlier_decisions"] == []


def test_a_rejected_email_is_recognised_on_a_duplicate_of_its_contact(company, site):
    agent, (one, other) = site.write(person="manager"), twins(company)
    site.decide("rep", letter(agent, one["id"]), "reject")
    [earlier] = site.desk("duty", path=f"/{letter(agent, other['id'])['proposal_id']}").json()["earlier_decisions"]
    assert (earlier["decision"], earlier["same_change"]) == ("rejected", True)
