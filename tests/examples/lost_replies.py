"""Tryton's three writes, each made through a line to Tryton that fails at a chosen request."""

import secrets
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field

from examples.tryton.stack import ANN
from tests.examples.tryton_site import ticket_for
from tests.mcp_client import Mcp

THE_WRITE, BEFORE_THE_WRITE = "the reply to the write", "the write itself"


@dataclass
class Line:
    """From the request `fails_at` on, Tryton acts and its replies are lost. BEFORE_THE_WRITE loses the request."""

    service_key: str
    fails_at: int | str | None = None
    requests: int = 0
    failed: bool = False
    delivered_writes: int = 0

    def __call__(self, request, forward):
        if self.service_key in request.headers["Authorization"] and request.url.path.endswith("ir.note"):
            return forward()  # `find_out`, which the server asks in the background about earlier writes
        is_write = request.method != "GET"
        self.requests += 1
        if is_write and self.fails_at == BEFORE_THE_WRITE:
            self.failed = True
            return None
        response = forward()
        self.delivered_writes += is_write
        if self.fails_at == self.requests or (is_write and self.fails_at == THE_WRITE):
            self.failed = True
        return None if self.failed else response

    def set(self, fails_at):
        self.fails_at, self.requests, self.failed, self.delivered_writes = fails_at, 0, False, 0


@dataclass
class Write:
    agent: Mcp
    tool: str
    arguments: dict
    is_made: Callable[[], bool]
    """Asks Tryton's database."""
    deliveries: int = 0
    checked: set = field(default_factory=set)

    def attempt(self, site, line, fails_at=None):
        """Makes the call, holds its answer and its log entries against Tryton, and returns the answer."""
        line.set(fails_at)
        answer = self.agent.call(self.tool, **self.arguments)
        self.deliveries += line.delivered_writes
        made = self.is_made()
        assert self.deliveries == made, f"Tryton got {self.deliveries} writes, with a fault at {fails_at}"
        assert answer.code in ((None, "outcome_unknown") if made else ("crm_unavailable", "outcome_unknown"))
        self.check_log(site)
        return answer

    def check_log(self, site):
        made = self.is_made()
        for entry in site.entries(run_id=self.agent.run_id):
            if entry["seq"] not in self.checked:
                state = entry["change"] and entry["change"]["state"]
                says_made = state == "applied" or (entry["outcome"] == "ok" and entry["kind"] != "intent")
                says_not_made = state == "abandoned" or entry["code"] == "not_applied"
                assert not (says_not_made if made else says_made), entry
                self.checked.add(entry["seq"])


def adding_a_note(site, url):
    text = f"Call {secrets.token_hex(4)}"
    arguments = {"opportunity_id": 3, "message": text}
    return Write(_agent(site, url), "opportunity_add_note", arguments, lambda: site.notes_with(text))


def undoing_a_note(site, url):
    text = f"Mistake {secrets.token_hex(4)}"
    added = site.agent(ANN, "write", url).call("opportunity_add_note", opportunity_id=3, message=text).data
    return Write(_agent(site, url), "change_undo", {"change_id": added["change_id"]}, lambda: not site.notes_with(text))


def closing(site, url):
    agent, opportunity = site.agent(ANN, "write", url), site.unused_opportunity()
    proposal = agent.call("opportunity_close", opportunity_id=opportunity, outcome="lost", reason="Gone quiet.").data
    site.approve(proposal)
    ticket = ticket_for(agent, proposal)
    return Write(_agent(site, url), "proposal_execute", ticket, lambda: site.state_of(opportunity) == "lost")


def _agent(site, url):
    return site.agent(ANN, "write", url, run_id=str(uuid.uuid4()))
