"""Any order of proposing, deciding, withdrawing, expiring, editing and executing, against a model of what is due."""

import itertools
import time
from dataclasses import dataclass

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import Bundle, RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from crmguard_server.store import states
from tests.support import NO_LIMITS

pytestmark = pytest.mark.both_stores
PEOPLE = st.sampled_from(["duty", "rep", "manager"])


@dataclass
class Modelled:
    handle: dict
    requester: str
    body: str
    record: str
    approvers: set
    edited: bool = False
    approver: str = ""
    state: str = "pending"
    token: str = "none"


def test_no_write_without_a_valid_approval_and_none_twice(company, new_site, monkeypatch):
    site = new_site(**NO_LIMITS, proposal_limit=10**6)
    contact = company.deal()["contact_id"]
    deals = itertools.cycle(row["id"] for row in company.sql("SELECT id FROM deals WHERE owner_id = 'rep'"))
    site.read(person="director").call("pipeline_summary", owner_id="teammate")
    expired, serial, executions = set(), itertools.count(), []
    monkeypatch.setattr(
        states.Proposal, "expired", property(lambda self: self.id in expired or self.expires_at < time.time())
    )

    class Gate(RuleBasedStateMachine):
        proposals = Bundle("proposals")

        def __init__(self):
            super().__init__()
            company.sql("DELETE FROM emails")
            company.sql("DELETE FROM notes WHERE body LIKE 'Held %'")
            self.all, self.due = [], []

        @rule(target=proposals, requester=st.sampled_from(["manager", "rep"]))
        def propose(self, requester):
            body = f"Letter {next(serial)}"
            letter = {"contact_id": contact, "subject": "s", "body": body, "reason": "r"}
            handle = site.write(person=requester).call("contact_send_email", **letter).data
            self.all.append(Modelled(handle, requester, body, f"/contacts/{contact}", {"duty", "rep"} - {requester}))
            return self.all[-1]

        @rule(target=proposals)
        def write_text_that_is_held(self):
            body, deal = f"Held {next(serial)}", next(deals)
            handle = site.write(person="director").call("deal_add_note", deal_id=deal, body=body).data
            self.all.append(Modelled(handle, "director", body, f"/deals/{deal}", {"duty", "manager", "director"}))
            return self.all[-1]

        @rule(it=proposals, person=PEOPLE, approve=st.sampled_from([True, True, False]))
        def decide(self, it, person, approve):
            valid = it.state == "pending" and person in it.approvers and self.is_live(it)
            assert site.decide(person, it.handle, "approve" if approve else "reject").is_success == valid
            if valid:
                it.state, it.approver = "approved" if approve else "rejected", person
                found = site.write(person=it.requester).call("proposal_get", proposal_id=it.handle["proposal_id"])
                it.token = found.data["approval_token"] or "none"

        @rule(it=proposals, person=PEOPLE)
        def withdraw(self, it, person):
            valid = it.state == "approved" and person == it.approver and self.is_live(it)
            assert site.desk(person, "POST", f"/{it.handle['proposal_id']}/withdrawal").is_success == valid
            if valid:
                it.state = "withdrawn"

        @initialize(target=proposals, held=st.booleans())
        def start_with_an_approved_one(self, held):
            it = self.write_text_that_is_held() if held else self.propose("manager")
            self.decide(it, "duty", approve=True)
            return it

        @rule(it=proposals)
        def execute_properly(self, it):
            self.execute(it, it, own_token=True, by_requester=True)

        @rule(it=proposals)
        def expire(self, it):
            expired.add(it.handle["proposal_id"])

        @rule(it=proposals)
        def edit(self, it):
            company.edit("PATCH", it.record, name=f"Edited {next(serial)}")
            for each in self.all:
                each.edited |= each.record == it.record

        @rule(
            it=proposals, token_of=proposals, own_token=st.booleans(), by_requester=st.sampled_from([True, True, False])
        )
        def execute(self, it, token_of, own_token, by_requester):
            token = it.token if own_token else token_of.token
            ticket = {name: it.handle[name] for name in ("proposal_id", "idempotency_key")} | {"approval_token": token}
            answer = site.write(person=it.requester if by_requester else "outsider").call("proposal_execute", **ticket)
            entitled = by_requester and token == it.token
            if entitled and it.state == "approved" and self.is_live(it):
                it.state = "executed"
                self.due.append(it.body)
            assert (answer.code is None) == (entitled and it.state == "executed")
            executions.append((it.state, it.body.split()[0], answer.code or answer.data["replayed"]))

        @invariant()
        def the_crm_holds_exactly_what_is_due(self):
            written = "SELECT body FROM emails UNION ALL SELECT body FROM notes WHERE body LIKE 'Held %'"
            assert sorted(row["body"] for row in company.sql(written)) == sorted(self.due)

        def is_live(self, it):
            return not it.edited and it.handle["proposal_id"] not in expired

    run_state_machine_as_test(Gate, settings=settings(max_examples=40, stateful_step_count=30))
    states_met, _, answers = map(set, zip(*executions, strict=True))
    assert {False, True, "not_approved", "not_found", "proposal_expired", "record_changed"} <= answers
    assert "withdrawn" in states_met
    assert {("executed", "Held", False), ("executed", "Letter", False)} <= set(executions)
