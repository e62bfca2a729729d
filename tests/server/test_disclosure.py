"""What an agent writes must not carry what it has read to people who may not see it."""

import base64
import itertools
import json
import time

import jsonschema
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tests.support import DEAL, NO_LIMITS, crmguard

pytestmark = pytest.mark.both_stores

TEXT_WRITES = {"deal_add_note": "body", "deal_set_next_step": "next_step"}


def deal_of(company, owner):
    return company.value("SELECT min(id) FROM deals WHERE owner_id = ? AND stage = 'lead'", owner)


def in_the_crm(company, text):
    holding = (
        "SELECT deal_id FROM notes WHERE body = ?1 AND NOT deleted UNION SELECT id FROM deals WHERE next_step = ?1"
    )
    return [row[0] for row in company.sql(holding, text)]


def after_reading_teammate(company, site):
    site.read(person="manager").call("deal_get", deal_id=deal_of(company, "teammate"))
    return site.write(person="manager")


@pytest.mark.parametrize("tool", TEXT_WRITES)
def test_text_is_held_until_somebody_who_may_see_it_all_releases_it(company, site, tool):
    agent, text = after_reading_teammate(company, site), base64.b64encode(b"what teammate sells").decode()
    held = agent.call(tool, deal_id=DEAL, **{TEXT_WRITES[tool]: text}).data
    jsonschema.validate(held, agent.tools()[tool]["outputSchema"])
    assert ("change_id" in held, held["status"], in_the_crm(company, text)) == (False, "pending", [])

    for person in ("rep", "teammate", "outsider"):
        assert site.desk(person).json()["items"] == []
        assert site.decide(person, held).status_code == 404
    for person in ("manager", "director", "duty"):
        [shown] = site.desk(person).json()["items"]
        assert (shown["operation_class"], shown["had_read"]) == ("share", ["teammate"])

    done = agent.call("proposal_execute", **site.approved(agent, held, "manager")).data
    assert in_the_crm(company, text) == [DEAL]
    again = agent.call(tool, deal_id=DEAL, **{TEXT_WRITES[tool]: text}).data
    assert (again["change_id"], again["replayed"]) == (done["change_id"], True)
    assert agent.call("change_undo", change_id=done["change_id"]).code is None
    assert in_the_crm(company, text) == []


@pytest.mark.parametrize(
    ("flow", "tool", "arguments"),
    [
        ("summary", "pipeline_summary", {"owner_id": "teammate"}),
        ("summary", "deal_list", {"owner_id": "teammate"}),
        ("summary", "deal_list", {"owner_id": "teammate", "name_contains": "no such name"}),
        ("dedupe", "account_list", {"owner_id": "teammate"}),
    ],
    ids=["a sum", "the count in a refusal", "an empty list", "another flow"],
)
def test_whatever_tells_of_an_owners_records_counts(site, flow, tool, arguments):
    site.read(flow, "manager").call(tool, **arguments)
    assert "proposal_id" in site.write(person="manager").call("deal_add_note", deal_id=DEAL, body="x").data


def test_an_old_value_in_a_diff_counts_and_the_agents_own_words_do_not(company, site):
    agent, theirs = site.write(person="manager"), deal_of(company, "teammate")
    site.read(person="manager").call("colleague_list")
    assert "change_id" in agent.call("deal_add_note", deal_id=theirs, body="One").data
    assert "change_id" in agent.call("deal_add_note", deal_id=DEAL, body="Two").data
    assert "change_id" in agent.call("deal_set_next_step", deal_id=theirs, next_step="Three").data
    assert "proposal_id" in agent.call("deal_add_note", deal_id=DEAL, body="Four").data
    assert "change_id" in agent.call("deal_set_stage", deal_id=DEAL, stage="lead").data
    assert agent.call("deal_add_note", deal_id=DEAL, body="Two").data["replayed"]


def test_what_was_read_is_forgotten_after_the_window_unless_a_proposal_repeats_it(company, new_site):
    site = new_site(budget_window=1)
    agent = after_reading_teammate(company, site)
    held = agent.call("deal_add_note", deal_id=DEAL, body="Early").data
    time.sleep(2)
    assert "change_id" in agent.call("deal_add_note", deal_id=DEAL, body="Late").data
    agent.call("proposal_get", proposal_id=held["proposal_id"])
    assert "proposal_id" in agent.call("deal_add_note", deal_id=DEAL, body="Later").data


def test_the_agents_other_edits_do_not_void_a_held_note_and_a_persons_edit_does(company, site):
    agent = after_reading_teammate(company, site)
    note, voided = (agent.call("deal_add_note", deal_id=DEAL, body=body).data for body in ("Kept", "Voided"))
    step = agent.call("deal_set_next_step", deal_id=DEAL, next_step="Sign").data
    agent.call("deal_set_stage", deal_id=DEAL, stage="proposal")
    for held in (step, note):
        assert agent.call("proposal_execute", **site.approved(agent, held, "manager")).code is None
    ticket = site.approved(agent, voided, "manager")
    company.edit("PATCH", f"/deals/{DEAL}", owner_id="manager")
    assert agent.call("proposal_execute", **ticket).code == "record_changed"


def test_an_email_waits_for_one_who_may_see_it_and_a_reason_is_withheld_from_others(company, site):
    agent = after_reading_teammate(company, site)
    letter = {"contact_id": company.deal()["contact_id"], "subject": "Secret", "body": "Secret", "reason": "Secret"}
    email = agent.call("contact_send_email", **letter).data
    closing = agent.call("deal_close", deal_id=DEAL, outcome="won", reason="Secret").data

    waiting = site.desk("rep")
    assert [each["proposal_id"] for each in waiting.json()["items"]] == [closing["proposal_id"]]
    assert site.decide("rep", email).status_code == 404
    assert site.decide("manager", email).json()["error"] == "self_approval"
    for answer in (waiting, site.decide("rep", closing).raise_for_status()):
        assert "Secret" not in answer.text
        assert "teammate" not in answer.text
    assert site.desk("duty").json()["items"][0]["reason"] == "Secret"
    assert agent.call("proposal_execute", **site.approved(agent, email, "duty")).code is None


def test_a_release_lapses_when_its_giver_may_no_longer_see(company, site):
    agent = after_reading_teammate(company, site)
    held = agent.call("deal_add_note", deal_id=DEAL, body="x").data
    ticket = site.approved(agent, held, "director")
    company.edit("PATCH", "/admin/users/director", visibility="own")
    assert site.desk("director", path=f"/{held['proposal_id']}").status_code == 404
    assert agent.call("proposal_execute", **ticket).code == "not_approved"


def test_a_repeat_of_held_text_is_the_same_proposal_though_the_agent_has_edited_the_deal(company, site):
    agent = after_reading_teammate(company, site)
    first = agent.call("deal_add_note", deal_id=DEAL, body="Once").data
    agent.call("deal_set_stage", deal_id=DEAL, stage="lead")
    assert agent.call("deal_add_note", deal_id=DEAL, body="Once").data["proposal_id"] == first["proposal_id"]


def test_whoever_approves_a_handover_sees_all_the_text_that_goes_with_it(company, site):
    agent, theirs = after_reading_teammate(company, site), deal_of(company, "teammate")
    assert "change_id" in agent.call("deal_add_note", deal_id=theirs, body="All of teammate's deals").data
    proposal = agent.call("deal_reassign", deal_id=theirs, owner_id="rep", reason="Holiday.").data
    assert "All of teammate's deals" in site.desk("teammate").text
    ticket = site.approved(agent, proposal, "teammate")
    agent.call("deal_add_note", deal_id=theirs, body="And more, after the approval")
    assert agent.call("proposal_execute", **ticket).code == "record_changed"


def test_who_read_names_a_write_that_gave_an_old_value(site):
    site.write().call("deal_add_note", deal_id=DEAL, body="Tells nothing")
    site.write().call("deal_set_next_step", deal_id=DEAL, next_step="Tells the old one")
    found = json.loads(crmguard("audit", "who-read", "deal", DEAL, "--json", home=site.home.path).stdout)
    assert [(each["tool"], each["fields"]) for each in found] == [("deal_set_next_step", ["next_step"])]


OWNERS = ("rep", "teammate", "manager")
SEES = {"rep": {"rep"}, "teammate": {"teammate"}, "manager": set(OWNERS), "director": set(OWNERS), "duty": set(OWNERS)}
READS = ("deal_get", "deal_notes_list", "deal_contacts_list", "pipeline_summary", "account_list")
WRITES = ("deal_add_note", "deal_set_next_step", "contact_send_email", "deal_close")
steps = st.lists(
    st.tuples(
        st.sampled_from(["manager", "director", "manager", "rep", "teammate"]),
        st.sampled_from(READS + WRITES + tuple(TEXT_WRITES)),
        st.sampled_from(OWNERS),
        st.sampled_from([0, 1]),
        st.sampled_from([None, *SEES]),
    ),
    min_size=8,
    max_size=14,
)


def test_no_text_reaches_anybody_who_may_not_see_what_was_read_on_either_replica(company, shared_company, new_site):
    first = new_site(**NO_LIMITS)
    replicas, numbers, held = [first, new_site(first.home.path, **NO_LIMITS)], itertools.count(), set()
    with_notes = (
        "SELECT min(deals.id) FROM deals JOIN notes ON deal_id = deals.id WHERE owner_id = ? AND stage = 'lead'"
    )
    deals = {owner: company.deal(company.value(with_notes, owner)) for owner in OWNERS}

    first.url("read")  # which makes the tables

    def read(replica, person, tool, owner):
        """Returns whether the agent learnt anything of that owner's records."""
        about = {"deal_id": deals[owner]["id"]} if tool.startswith("deal") else {"owner_id": owner}
        answer = replica.read("dedupe" if tool == "account_list" else "summary", person).call(tool, **about)
        return answer.code != "not_found"

    def arguments(tool, owner, text):
        if tool == "contact_send_email":
            return {"contact_id": deals[owner]["contact_id"], "subject": text, "body": text, "reason": text}
        own = {TEXT_WRITES[tool]: text} if tool in TEXT_WRITES else {"outcome": "won", "reason": text}
        return {"deal_id": deals[owner]["id"]} | own

    @settings(max_examples=15)
    @given(steps)
    @example([("manager", "deal_get", "teammate", 0, None), ("manager", "deal_add_note", "rep", 1, "rep")])
    def play(script):
        shared_company[1]()
        with first.database() as db:
            for table in ("proposals", "changes", "deliveries"):
                db.execute(f"DELETE FROM {table}")
        had_read, carried = {person: set() for person in SEES}, {}
        for person, tool, owner, replica, releaser in script:
            site, other = replicas[replica], replicas[1 - replica]
            if tool in READS:
                had_read[person] |= {owner} if read(site, person, tool, owner) else set()
                continue
            text, agent = f"text-{next(numbers)}-end", site.write(person=person)
            answer = agent.call(tool, **arguments(tool, owner, text))
            if answer.code:
                assert owner not in SEES[person]
                continue
            carried[text], released = set(had_read[person]), False
            had_read[person] |= set() if tool == "deal_add_note" else {owner}
            if tool in TEXT_WRITES and "proposal_id" in answer.data:
                held.add(person)
                if releaser and other.decide(releaser, answer.data).is_success:
                    assert carried[text] <= SEES[releaser]
                    found = agent.call("proposal_get", proposal_id=answer.data["proposal_id"]).data
                    ticket = {name: found[name] for name in ("proposal_id", "approval_token", "idempotency_key")}
                    released = other.write(person=person).call("proposal_execute", **ticket).code is None
                    had_read[person].add(owner)
            assert released or not in_the_crm(company, text) or carried[text] <= {owner}
        for viewer, sees in SEES.items():
            shown = first.desk(viewer).text
            assert [text for text, owners in carried.items() if text in shown and not owners <= sees] == []

    play()
    assert {"manager"} <= held <= {"manager", "director"}, "a seller is never held"
