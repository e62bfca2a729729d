"""A repeated call never overwrites what a person has done since."""

import time

import pytest

from crmguard_server.guards import repeats
from tests.support import DEAL

pytestmark = pytest.mark.both_stores


def test_a_repeated_undo_leaves_a_persons_edit(company, site):
    agent = site.write()
    change_id = agent.call("deal_set_stage", deal_id=DEAL, stage="lead").data["change_id"]
    agent.call("change_undo", change_id=change_id)
    company.edit("PATCH", f"/deals/{DEAL}", "manager", stage="lead")
    assert agent.call("change_undo", change_id=change_id).data["replayed"]
    assert company.deal()["stage"] == "lead"


def test_an_undo_leaves_a_value_that_a_person_has_chosen_again(company, site):
    change_id = site.write().call("deal_set_stage", deal_id=DEAL, stage="lead").data["change_id"]
    for stage in ("proposal", "lead"):
        company.edit("PATCH", f"/deals/{DEAL}", "manager", stage=stage)
    assert site.write().call("change_undo", change_id=change_id).code == "record_changed"


@pytest.mark.parametrize("meanwhile", ["nothing", "ten minutes", "an undo", "another edit by the agent"])
def test_a_late_retry_is_refused_until_the_agent_has_read_the_record_again(company, site, monkeypatch, meanwhile):
    agent = site.write()

    def retry():
        return agent.call("deal_set_next_step", deal_id=DEAL, next_step="Send the offer")

    site.read("pipeline").call("deal_get", deal_id=DEAL)
    change_id = retry().data["change_id"]
    if meanwhile == "ten minutes":
        monkeypatch.setattr(repeats, "REPEAT_SECONDS", 0)
    if meanwhile == "an undo":
        agent.call("change_undo", change_id=change_id)
    company.edit("PATCH", f"/deals/{DEAL}", "manager", next_step="legal hold")
    if meanwhile == "another edit by the agent":
        agent.call("deal_set_stage", deal_id=DEAL, stage="lead")
    site.read("pipeline", "manager").call("deal_get", deal_id=DEAL)

    assert [retry().code, retry().code] == ["record_changed"] * 2
    assert company.deal()["next_step"] == "legal hold"
    site.read("pipeline").call("deal_get", deal_id=DEAL)
    assert retry().data["diff"][0]["before"] == "legal hold"


@pytest.mark.parametrize("fate", ["crm_unavailable", "record_changed"])
def test_a_retry_of_a_write_that_never_landed_leaves_a_persons_edit(company, new_site, fate):
    first = [True]

    def edit_first(request, forward):
        if request.method == "PATCH" and first and first.pop():
            company.edit("PATCH", f"/deals/{DEAL}", "manager", next_step="legal hold")
            return None if fate == "crm_unavailable" else forward()
        return forward()

    agent = new_site(meddle=edit_first).write()
    codes = [agent.call("deal_set_next_step", deal_id=DEAL, next_step="Send").code for _ in range(2)]
    assert (codes, company.deal()["next_step"]) == ([fate, "record_changed"], "legal hold")


def test_a_retry_does_not_bring_back_a_note_that_a_person_has_deleted(company, site):
    site.write().call("deal_add_note", deal_id=DEAL, body="Rude")
    company.edit("DELETE", f"/notes/{company.value('SELECT max(id) FROM notes')}", "manager")
    assert site.write().call("deal_add_note", deal_id=DEAL, body="Rude").data["replayed"]
    assert company.value("SELECT count(*) FROM notes WHERE body = 'Rude' AND NOT deleted") == 0


def test_a_spent_row_budget_blocks_neither_an_undo_nor_an_approved_execution(company, new_site):
    site = new_site(row_budget=2)
    agent = site.write(person="manager")
    change_id = agent.call("deal_add_note", deal_id=DEAL, body="Oops").data["change_id"]
    proposal = agent.call("deal_close", deal_id=DEAL, outcome="won", reason="Signed.").data
    assert agent.call("deal_add_note", deal_id=DEAL, body="More").code == "row_budget_exceeded"
    assert agent.call("change_undo", change_id=change_id).code is None
    assert agent.call("proposal_execute", **site.approved(agent, proposal)).code is None
    assert company.deal()["stage"] == "won"


@pytest.mark.parametrize("calls_ahead", [1, 3])
def test_calls_with_the_clock_a_day_ahead_count_for_one_window(new_site, calls_ahead):
    site = new_site(row_budget=3, budget_window=2)
    agent = site.read()
    for _ in range(calls_ahead):
        agent.call("deal_get", deal_id=DEAL)
    with site.database() as db:
        db.execute("UPDATE spending SET second = second + 86400")
    answers = [agent.call("deal_get", deal_id=DEAL) for _ in range(4 - calls_ahead)]
    assert [each.code for each in answers] == [None] * (3 - calls_ahead) + ["row_budget_exceeded"]
    assert answers[-1].error["retry_after"] <= 3
    time.sleep(answers[-1].error["retry_after"])
    assert agent.call("deal_get", deal_id=DEAL).code is None
