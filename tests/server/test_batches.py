"""Calls that share a commit must see each other's work, as if each had committed alone."""

import asyncio
import uuid
from collections import Counter
from dataclasses import replace
from functools import partial

import httpx2
import pytest

from crmguard_server.audit.run_ids import run_of_another
from crmguard_server.store.postgres.database import MAX_REHEARSALS
from crmguard_server.store.store import Store
from tests.support import DEAL, NO_LIMITS, at_once

pytestmark = pytest.mark.both_stores


@pytest.fixture
def together(monkeypatch):
    """Makes the calls at once, and lets the first works of all of them into one batch."""
    write = Store.write

    def run(*calls):
        waiting, all_there, left = [], asyncio.Event(), list(calls)

        async def wait_for_the_others(store, work):
            waiting.append(work)
            if len(waiting) == len(calls):
                all_there.set()
            await all_there.wait()
            return await write(store, work)

        with monkeypatch.context() as patch:
            patch.setattr(Store, "write", wait_for_the_others)
            return at_once(len(calls), lambda: left.pop()())

    return run


def close(agent, outcome="won"):
    return lambda: agent.call("deal_close", deal_id=DEAL, outcome=outcome, reason="Signed.")


def test_the_same_proposal_is_made_once(site, together):
    answers = together(*[close(site.write())] * 3)
    assert len({answer.data["proposal_id"] for answer in answers}) == 1


def test_the_limit_on_proposals_holds(new_site, together):
    agent = new_site(proposal_limit=1).write()
    assert {each.code for each in together(close(agent, "won"), close(agent, "lost"))} == {None, "too_many_proposals"}


def test_a_proposal_is_decided_once(site, together):
    proposal = close(site.write(person="manager"))().data
    answers = together(lambda: site.decide("rep", proposal), lambda: site.decide("rep", proposal, "reject"))
    assert sorted(answer.status_code for answer in answers) == [200, 409]


def test_the_budgets_hold(new_site, together):
    site = new_site(row_budget=2, write_budget=1)
    reader, writer = site.read(), site.write()
    answers = together(*[lambda: reader.call("deal_get", deal_id=DEAL)] * 3)
    assert Counter(each.code for each in answers) == {None: 2, "row_budget_exceeded": 1}
    deals = site.company.sql("SELECT id FROM deals WHERE owner_id = 'rep' LIMIT 2")
    answers = together(*(partial(writer.call, "deal_add_note", deal_id=deal["id"], body="Hello") for deal in deals))
    assert {each.code for each in answers} == {None, "write_budget_exceeded"}


def test_an_execution_has_one_intent(site, together):
    agent = site.write(person="manager")
    ticket = site.approved(agent, close(agent)().data)
    answers = together(*[lambda: agent.call("proposal_execute", **ticket)] * 3)
    assert sorted(answer.data["replayed"] for answer in answers) == [False, True, True]
    assert len(site.log(kind="intent")) == 1


def test_the_same_note_is_written_once(new_site, together, monkeypatch):
    site = new_site(crm_timeout=30)
    agent = site.write()
    monkeypatch.setattr("crmguard_server.guards.turns.REVERSIBLE", None)  # as on two replicas, nobody waits a turn
    answers = together(*[lambda: agent.call("deal_add_note", deal_id=DEAL, body="Once")] * 3)
    assert len({answer.data["change_id"] for answer in answers}) == 1
    assert site.company.value("SELECT count(*) FROM notes WHERE body = 'Once'") == 1


def test_a_new_run_goes_to_one_identity(new_site, together):
    site, run_id = new_site(**NO_LIMITS), str(uuid.uuid4())
    together(*(replace(site.read(person=person), run_id=run_id).tools for person in ("rep", "manager")))
    assert sorted(entry["run_id"] == run_id for entry in site.log()) == [False, True]


def test_a_call_is_answered_and_logged_however_many_of_its_run_names_are_taken(site):
    names = [str(uuid.uuid4())]
    site.read().tools()
    [listing] = site.log()
    with site.database() as db:
        for _ in range(MAX_REHEARSALS + 1):
            names.append(run_of_another(names[-1], (listing["account"], listing["on_behalf_of"])))
        db.execute("INSERT INTO runs VALUES " + ", ".join(f"('{name}', 'another', 'rep')" for name in names))
    assert replace(site.read(), run_id=names[0]).call("deal_get", deal_id=DEAL).code is None
    assert [entry["run_id"] for entry in site.log(tool="deal_get")] == [listing["run_id"]]


@pytest.mark.parametrize("crm_is_down", [False, True])
def test_a_budget_that_another_replica_has_spent_reaches_the_crm_once(new_site, crm_is_down):
    first, asked = new_site(row_budget=1), []

    def count(request, forward):
        asked.append(request)
        return httpx2.Response(503) if crm_is_down else forward()

    agent = new_site(first.home.path, row_budget=1, meddle=count).read()
    assert first.read().call("deal_get", deal_id=DEAL).code is None
    codes = [agent.call("deal_get", deal_id=DEAL).code for _ in range(3)]
    assert codes == ["crm_unavailable" if crm_is_down else "row_budget_exceeded", *["row_budget_exceeded"] * 2]
    assert len(asked) == 1


def test_a_budget_that_another_replica_has_spent_leaves_no_draft(new_site):
    first = new_site(row_budget=1, proposal_limit=1)
    assert first.read(flow="pipeline").call("deal_get", deal_id=DEAL).code is None
    assert close(new_site(first.home.path, row_budget=1).write(), "won")().code == "row_budget_exceeded"
    assert close(new_site(first.home.path, proposal_limit=1).write(), "lost")().code is None


def test_spending_that_a_wrong_clock_dated_ahead_counts_from_now(new_site):
    site = new_site(row_budget=2)
    assert site.read().call("deal_get", deal_id=DEAL).code is None
    with site.database() as db:
        db.execute("UPDATE spending SET second = second + 1000000")
    last, refused = (site.read().call("deal_get", deal_id=DEAL) for _ in range(2))
    assert (last.code, refused.code) == (None, "row_budget_exceeded")
    assert refused.error["retry_after"] <= 3601
