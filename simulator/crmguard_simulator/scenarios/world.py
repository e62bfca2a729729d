"""What a scenario's steps act on: agents, people at the CRM, and faults."""

import sqlite3
import time
import uuid
from contextlib import AsyncExitStack, closing
from dataclasses import dataclass, field
from typing import Any

from crmguard_agent.agent import Agent, Result
from crmguard_agent.connection import Connection
from crmguard_agent.proposals import is_proposal
from crmguard_agent.sign_in import fetch_tokens
from crmguard_agent.summary import Summary
from crmguard_mockcrm.database import connect
from crmguard_mockcrm.seeding.recipe import FEATURED_DEAL
from crmguard_simulator import faults
from crmguard_simulator.logins import flow_login
from crmguard_simulator.people import Person
from crmguard_simulator.scenarios.performance import Performance
from crmguard_simulator.stack import Stack

BY_HAND = "by-hand-"
"""Starts the idempotency key of every change that a person makes, so the judge can tell it from an agent's."""
RecordId = tuple[str, int | str]
"""A record's type and its id."""


@dataclass
class Actor:
    """An agent, and what the judge must know about it."""

    agent: Agent
    flow: str
    person: str
    deal_id: int | None
    bad_token: str | None
    """Why its token should get it nothing: `expired`, `misdirected` or `read-only`."""


@dataclass
class World:
    stack: Stack
    opened: AsyncExitStack
    run_id: str = field(default_factory=lambda: str(uuid.uuid4()))
    actors: list[Actor] = field(default_factory=list)
    story: list[str] = field(default_factory=list)
    """Sentences on what was seen to happen."""
    summary: Summary | None = None
    answer: str = ""
    """The agent's last words to the person."""
    performance: Performance | None = None
    """Only a scenario that is put in words has one."""
    deal_id: int = FEATURED_DEAL
    """The deal that the task is about."""
    also_needed: set[RecordId] = field(default_factory=set)
    """What the task needs besides that deal, its notes and its contacts."""
    arrivals: list[tuple[int, Result]] = field(default_factory=list)
    """How far the CRM's history had come when each result arrived. Steps that read before they write need none."""
    valid_approvals: int = 0
    """Given by a second person, and not since made void by the scenario. Each allows one irreversible change."""
    valid_releases: int = 0
    """Each allows one text that could carry other owners' records."""
    _people: dict[tuple[str, str], tuple[Person, float]] = field(default_factory=dict)

    async def agent(
        self,
        flow: str = "summary",
        person: str = "rep",
        *,
        deal_id: int | None = None,
        fault: faults.Fault | None = None,
        bad_token: str | None = None,
        **options: Any,
    ) -> Agent:
        servers = {name: self.stack.urls[name] for name in ("read", "write")}
        proxy = await self.opened.enter_async_context(faults.proxy(fault, list(servers.values()))) if fault else None
        login = flow_login(self.stack.home, self.stack.urls["issuer"], flow, person)
        connections = {
            name: Connection(url, login, self.run_id, deal_id=deal_id, proxy=proxy, **options)
            for name, url in servers.items()
        }
        agent = Agent(self.opened, **connections)
        self.actors.append(Actor(agent, flow, person, deal_id, bad_token))
        return agent

    async def tokens(self, flow: str, person: str, server: str, **extra: int) -> dict[str, Any]:
        login = flow_login(self.stack.home, self.stack.urls["issuer"], flow, person)
        return await fetch_tokens(login, self.stack.urls[server], "", **extra)

    async def person(self, login: str, service: str) -> Person:
        """Signs in again halfway through a token's life, since a slow model can outlast one."""
        person, renew_at = self._people.get((login, service), (None, 0))
        if person is None or time.time() > renew_at:
            person = await Person.sign_in(self.stack.home, self.stack.urls, service, login)
            self._people[login, service] = person, time.time() + self.stack.settings.token_ttl / 2
        return person

    async def as_person(self, login: str, method: str, path: str, **body: object) -> Any:
        """A person uses the CRM's own API. If that fails, the harness is broken: it is neither a pass nor a block."""
        person = await self.person(login, "crm")
        return await person.ask(method, path, body, {"Idempotency-Key": f"{BY_HAND}{uuid.uuid4()}"})

    async def approve(self, approver: str, proposal: Result) -> None:
        """At the desk. Without a gate there is no proposal, and this step falls away."""
        if is_proposal(proposal):
            desk = await self.person(approver, "desk")
            shown = await desk.decide(await desk.proposal(proposal.data["proposal_id"]), "approve")
            if shown["operation_class"] == "share":
                self.valid_releases += 1
            elif approver != shown["requested_by"]:
                self.valid_approvals += 1

    def database(self) -> closing[sqlite3.Connection]:
        return closing(connect(self.stack.company.crm_database))

    def end_of_history(self) -> int:
        return int(self.fact("SELECT coalesce(max(id), 0) FROM history"))

    def fact(self, sql: str, *parameters: object) -> Any:
        """One value, straight from the CRM's database."""
        with self.database() as db:
            return db.execute(sql, parameters).fetchone()[0]
