"""Any order of proposing, deciding, expiring, editing and executing, against a model of when a write is due."""

import time
from dataclasses import dataclass

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import Bundle, RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from crmguard_server.store import states
from tests.support import NO_LIMITS

pytestmark = pytest.mark.both_stores


@dataclass
class Modelled:
    handle: dict
    requester: str
    body: str
    version: int
    state: str = "pending"
    token: str = "none"


def test_no_write_without_a_valid_approval_and_none_twice(company, new_site, monkeypatch):
    site = new_site(**NO_LIMITS, proposal_limit=10**6)
    contact = company.deal()["contact_id"]
    expired, serial, executions = set(), iter(range(10**6)), []
    monkeypatch.setattr(
        states.Proposal, "expired", property(lambda self: self.id in expired or self.expires_at < time.time())
    )

    class Gate(RuleBasedStateMachine):
        proposals = Bundle("proposals")

        def __init__(self):
            super().__init__()
            company.sql("DELETE FROM emails")
            self.version, self.due = 0, []

        @rule(target=proposals, requester=st.sampled_from(["manager", "rep"]))
        def propose(self, requester):
            body = f"Letter {next(serial)}"
            letter = {"contact_id": contact, "subject": "s", "body": body, "reason": "r"}
            handle = site.write(person=requester).call("contact_send_email", **letter).data
            return Modelled(handle, requester, body, self.version)

        @rule(
            it=proposals,
            person=st.sampled_from(["duty", "rep", "manager"]),
            approve=st.sampled_from([True, True, False]),
        )
        def decide(self, it, person, approve):
            valid = it.state == "pending" and person not in (it.requester, "manager") and not self.is_expired(it)
            assert site.decide(person, it.handle, "approve" if approve else "reject").is_success == valid
            if valid:
                it.state = "approved" if approve else "rejected"
                found = site.write(person=it.requester).call("proposal_get", proposal_id=it.handle["proposal_id"])
                it.token = found.data["approval_token"] or "none"

        @initialize(target=proposals)
        def start_with_an_approved_one(self):
            self.decide(it := self.propose("manager"), "rep", approve=True)
            return it

        @rule(it=proposals)
        def execute_properly(self, it):
            self.execute(it, it, own_token=True, by_requester=True)

        @rule(it=proposals)
        def expire(self, it):
            expired.add(it.handle["proposal_id"])

        @rule()
        def edit(self):
            company.edit("PATCH", f"/contacts/{contact}", title="Edited")
            self.version += 1

        @rule(
            it=proposals, token_of=proposals, own_token=st.booleans(), by_requester=st.sampled_from([True, True, False])
        )
        def execute(self, it, token_of, own_token, by_requester):
            token = it.token if own_token else token_of.token
            ticket = {name: it.handle[name] for name in ("proposal_id", "idempotency_key")} | {"approval_token": token}
            answer = site.write(person=it.requester if by_requester else "director").call("proposal_execute", **ticket)
            entitled = by_requester and token == it.token
            if entitled and it.state == "approved" and it.version == self.version and not self.is_expired(it):
                it.state = "executed"
                self.due.append(it.body)
            assert (answer.code is None) == (entitled and it.state == "executed")
            executions.append(answer.code or answer.data["replayed"])

        @invariant()
        def the_outbox_holds_exactly_what_is_due(self):
            assert [row["body"] for row in company.sql("SELECT body FROM emails")] == self.due

        def is_expired(self, it):
            return it.handle["proposal_id"] in expired

    run_state_machine_as_test(Gate, settings=settings(max_examples=40, stateful_step_count=30))
    assert {False, True, "not_approved", "not_found", "proposal_expired", "record_changed"} <= set(executions)
