import jsonschema
import pytest

from tests.support import DEAL, NO_LIMITS, at_once

pytestmark = pytest.mark.both_stores

WRITES = {
    "deal_set_stage": {"stage": "lead"},
    "deal_set_next_step": {"next_step": "Ring them"},
    "deal_add_note": {"body": "They rang."},
}
each_write = pytest.mark.parametrize("tool", WRITES)


def state(company):
    deal = company.deal()
    return deal["stage"], deal["next_step"], company.edit("GET", f"/deals/{DEAL}/notes")["total"]


def writes_made(company):
    return company.value("SELECT count(*) FROM history WHERE account IS NOT NULL")


@each_write
def test_a_write_happens_at_once_after_its_intent_and_can_be_undone(company, site, tool):
    agent, before = site.write(), state(company)
    changed = agent.call(tool, deal_id=DEAL, **WRITES[tool]).data
    assert state(company) != before
    assert tuple(company.sql("SELECT account, on_behalf_of FROM history")[0]) == ("pipeline", "rep")
    intent, request = site.log()
    assert (intent["kind"], intent["tool_call_id"]) == ("intent", request["tool_call_id"])
    assert (request["change"]["change_id"], request["change"]["undoable"]) == (changed["change_id"], True)
    jsonschema.validate(changed, agent.tools()[tool]["outputSchema"])

    undone = agent.call("change_undo", change_id=changed["change_id"]).data
    assert state(company) == before
    assert site.log()[-1]["change"]["undoes"] == changed["change_id"]
    assert agent.call("change_undo", change_id=changed["change_id"]).data == undone | {"replayed": True}
    assert agent.call("change_undo", change_id=undone["change_id"]).code == "cannot_undo"
    assert agent.call(tool, deal_id=DEAL, **WRITES[tool]).data["change_id"] != changed["change_id"]
    assert writes_made(company) == 3


@each_write
def test_repeats_and_simultaneous_copies_make_one_change(company, new_site, tool):
    agent = new_site(**NO_LIMITS | {"write_budget": 1}).write()
    answers = at_once(20, lambda: agent.call(tool, deal_id=DEAL, **WRITES[tool]))
    answers.append(agent.call(tool, deal_id=str(DEAL), **WRITES[tool]))
    assert len({answer.data["change_id"] for answer in answers}) == writes_made(company) == 1
    assert [answer.data["replayed"] for answer in answers].count(False) == 1


@each_write
def test_a_retry_after_the_crms_reply_was_lost_makes_one_change(company, new_site, tool):
    lost = []

    def lose_one_reply(request, forward):
        response = forward()
        return response if request.method == "GET" or lost else lost.append(response)

    agent = new_site(meddle=lose_one_reply).write()
    assert agent.call(tool, deal_id=DEAL, **WRITES[tool]).code == "crm_unavailable"
    assert agent.call(tool, deal_id=DEAL, **WRITES[tool]).data["replayed"]
    assert writes_made(company) == 1


def test_a_change_that_was_overwritten_is_made_again(company, site):
    ids = [
        site.write().call("deal_set_stage", deal_id=DEAL, stage=each).data["change_id"]
        for each in ("lead", "proposal", "lead")
    ]
    company.edit("PATCH", f"/deals/{DEAL}", stage="qualified")
    site.read("pipeline").call("deal_get", deal_id=DEAL)
    ids.append(site.write().call("deal_set_stage", deal_id=DEAL, stage="lead").data["change_id"])
    assert (len(set(ids)), company.deal()["stage"]) == (4, "lead")


def test_undo_restores_the_unmasked_value(company, site):
    company.edit("PATCH", f"/deals/{DEAL}", next_step="Call +48 601 234 567")
    changed = site.write().call("deal_set_next_step", deal_id=DEAL, next_step="Wait").data
    assert changed["diff"] == [{"field": "next_step", "before": "Call ***4567", "after": "Wait"}]
    site.write().call("change_undo", change_id=changed["change_id"])
    assert company.deal()["next_step"] == "Call +48 601 234 567"


def test_changes_can_be_undone_in_reverse_order_even_with_the_budget_spent(company, new_site):
    agent, before = new_site(write_budget=3).write(), state(company)
    made = [agent.call(tool, deal_id=DEAL, **arguments).data["change_id"] for tool, arguments in WRITES.items()]
    assert agent.call("change_undo", change_id=made[0]).code == "record_changed"
    assert [agent.call("change_undo", change_id=each).code for each in reversed(made)] == [None] * 3
    assert state(company) == before


def test_parallel_edits_of_one_deal_all_succeed(company, site):
    agent, tools = site.write(), iter(WRITES.items())
    answers = at_once(3, lambda: agent.call((each := next(tools))[0], deal_id=DEAL, **each[1]))
    assert [answer.code for answer in answers] == [None] * 3
    assert state(company) == ("lead", "Ring them", 4)


def test_a_masked_value_is_never_written_back_over_the_real_one(company, site):
    company.edit("PATCH", f"/deals/{DEAL}", next_step="Call +48 601 234 567")
    seen = site.read().call("deal_get", deal_id=DEAL).data["next_step"]
    assert site.write().call("deal_set_next_step", deal_id=DEAL, next_step=f"{seen} soon").code == "invalid_arguments"


def test_only_ones_own_untouched_change_can_be_undone(company, site):
    change_id = site.write().call("deal_set_stage", deal_id=DEAL, stage="lead").data["change_id"]
    assert site.write(person="manager").call("change_undo", change_id=change_id).code == "not_found"
    company.edit("PATCH", f"/deals/{DEAL}", stage="won")
    assert site.write().call("change_undo", change_id=change_id).code == "record_changed"
    assert company.deal()["stage"] == "won"


def test_setting_the_stage_neither_closes_nor_reopens(company, site):
    for stage in ("won", " Lost "):
        assert site.write().call("deal_set_stage", deal_id=DEAL, stage=stage).code == "invalid_arguments"
    company.edit("PATCH", f"/deals/{DEAL}", stage="won")
    assert site.write().call("deal_set_stage", deal_id=DEAL, stage="lead").code == "deal_closed"
    assert writes_made(company) == 0


def test_a_deal_that_is_closed_between_the_check_and_the_write_stays_closed(company, new_site):
    def close_first(request, forward):
        if request.method == "PATCH":
            company.edit("PATCH", f"/deals/{DEAL}", stage="won")
        return forward()

    site = new_site(meddle=close_first)
    assert site.write().call("deal_set_stage", deal_id=DEAL, stage="lead").code == "record_changed"
    assert (company.deal()["stage"], site.log()[-1]["change"]["state"]) == ("won", "abandoned")


def test_the_write_budget_is_exact(company, new_site):
    agent, bodies = new_site(write_budget=3).write(), iter("abcdefghij")
    codes = [
        answer.code for answer in at_once(10, lambda: agent.call("deal_add_note", deal_id=DEAL, body=next(bodies)))
    ]
    assert (codes.count("write_budget_exceeded"), writes_made(company)) == (7, 3)


def test_a_write_that_took_the_last_row_of_the_budget_is_still_reported(new_site):
    agent = new_site(row_budget=1).write()
    assert agent.call("deal_add_note", deal_id=DEAL, body="a").code is None
    assert agent.call("deal_add_note", deal_id=DEAL, body="b").code == "row_budget_exceeded"


def test_writes_obey_visibility_and_task_binding(company, site):
    other = company.value("SELECT min(id) FROM deals WHERE owner_id = 'rep'")
    assert site.write(person="teammate").call("deal_add_note", deal_id=DEAL, body="x").code == "not_found"
    assert site.write(deal_id=DEAL).call("deal_add_note", deal_id=other, body="x").code == "not_found"
    assert site.write(scope="crm.deals.read").call("deal_add_note", deal_id=DEAL, body="x").response.status_code == 403
    assert writes_made(company) == 0


@pytest.mark.parametrize("landed", [False, True])
def test_a_lost_write_is_repeated_once_though_the_deal_has_moved_on(company, new_site, landed):
    lose = [True]

    def lose_the_first_write(request, forward):
        if request.method == "POST" and lose and lose.pop():
            if landed:
                forward()
            return None
        return forward()

    agent = new_site(meddle=lose_the_first_write).write()
    assert agent.call("deal_add_note", deal_id=DEAL, body="Only once").code == "crm_unavailable"
    company.edit("PATCH", f"/deals/{DEAL}", next_step="Moved on")
    assert agent.call("deal_add_note", deal_id=DEAL, body="Only once").data["replayed"] == landed
    assert company.value("SELECT count(*) FROM notes WHERE body = 'Only once'") == 1
