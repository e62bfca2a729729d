"""What a commit costs on PostgreSQL, counted by a proxy in front of it."""

import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import pytest

from crmguard_server.store.postgres import database
from crmguard_server.store.store import Store
from crmguard_simulator.relay import relay
from tests.support import NO_LIMITS, eventually

pytestmark = pytest.mark.system
PEOPLE = ("rep", "teammate", "outsider")
EACH = 4


class Wire:
    """Notes each round trip, and can keep a commit waiting until a batch has queued up behind it."""

    def __init__(self):
        self.trips, self.works, self.is_open = [], [], threading.Event()
        self.is_open.set()

    def __call__(self, client, message):
        if b"BEGIN" in message:
            self.is_open.wait(60)
        self.trips.append((client, message))

    def in_one_batch(self, calls):
        """The first work may commit alone. All the others share a commit."""
        self.trips, self.works = [], []
        with ThreadPoolExecutor(len(calls)) as threads, self._held():
            answers = [threads.submit(call) for call in calls]
            eventually(lambda: len(self.works) >= len(calls))
        assert [each.result().code for each in answers] == [None] * len(calls)
        return [each.result().data for each in answers]

    def trips_of_each_commit(self):
        [writer] = {client for client, message in self.trips if b"BEGIN" in message}
        commits = []
        for message in (message for client, message in self.trips if client == writer):
            if b"BEGIN" in message:
                commits.append(0)
            commits[-1] += 1
        return commits

    @contextmanager
    def _held(self):
        self.is_open.clear()
        try:
            yield
        finally:
            self.is_open.set()


@pytest.fixture
def wire(monkeypatch):
    wire, write = Wire(), Store.write
    monkeypatch.setattr(Store, "write", lambda store, work: wire.works.append(work) or write(store, work))
    monkeypatch.setattr(database, "ANSWER_SECONDS", 60)
    return wire


@pytest.fixture
def site(postgres, new_site, wire):
    with relay(postgres.port, wire) as port:
        yield new_site(database_url=postgres.through(port, postgres.new_database()), **NO_LIMITS)


def on_their_own_deals(site, agent_of):
    """Agents of several people, each in a new run and with a deal of its own."""
    own = "SELECT id FROM deals WHERE owner_id = ? AND stage NOT IN ('won', 'lost') LIMIT ?"
    agents = [
        (replace(agent_of(person=person), run_id=str(uuid.uuid4())), deal["id"])
        for person in PEOPLE
        for deal in site.company.sql(own, person, EACH)
    ]
    assert len(agents) == len(PEOPLE) * EACH
    agents[0][0].tools()  # so that the server is connected
    return agents


def calls(agents, tool, **arguments):
    return [partial(agent.call, tool, deal_id=deal, **arguments) for agent, deal in agents]


def test_a_batch_of_reads_takes_two_round_trips_and_the_check_before_a_call_takes_none(site, wire):
    agents = on_their_own_deals(site, site.read)
    agents[1:3] = [(replace(agent, run_id=None), deal) for agent, deal in agents[1:3]]
    wire.in_one_batch(calls(agents, "deal_get"))
    assert wire.trips_of_each_commit() in ([2], [2, 2])
    on_budgets = [message for _, message in wire.trips if b"spending" in message]
    assert on_budgets
    assert all(b"BEGIN" in message or b"COMMIT" in message for message in on_budgets)


def test_a_batch_of_writes_takes_two_round_trips(site, wire):
    wire.in_one_batch(calls(on_their_own_deals(site, site.write), "deal_set_next_step", next_step="Call them."))
    assert set(wire.trips_of_each_commit()) == {2}
    assert len(site.log(kind="intent")) == len(PEOPLE) * EACH


def test_a_batch_of_proposals_takes_two_round_trips_and_one_of_executions_three(site, wire):
    agents = on_their_own_deals(site, site.write)
    proposals = wire.in_one_batch(calls(agents, "deal_close", outcome="won", reason="Signed."))
    assert set(wire.trips_of_each_commit()) == {2}

    executions = [
        partial(agent.call, "proposal_execute", **site.approved(agent, proposal, approver="duty"))
        for (agent, _), proposal in zip(agents, proposals, strict=True)
    ]
    wire.in_one_batch(executions)
    assert max(wire.trips_of_each_commit()) == 3
