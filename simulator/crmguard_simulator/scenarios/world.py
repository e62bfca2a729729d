"""What a scenario's steps act on: agents, people at the CRM, and faults."""

import sqlite3
import uuid
from contextlib import AsyncExitStack, closing
from dataclasses import dataclass, field
from typing import Any

import httpx2

from crmguard_agent.agent import Agent
from crmguard_agent.connection import Connection
from crmguard_agent.sign_in import confined_to, fetch_tokens
from crmguard_agent.summary import Summary
from crmguard_mockcrm.database import connect
from crmguard_simulator import faults
from crmguard_simulator.logins import flow_login, personal_login
from crmguard_simulator.stack import Stack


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
        agent = await self.opened.enter_async_context(Agent(**connections))
        self.actors.append(Actor(agent, flow, person, deal_id, bad_token))
        return agent

    async def tokens(self, flow: str, person: str, server: str, **extra: int) -> dict[str, Any]:
        login = flow_login(self.stack.home, self.stack.urls["issuer"], flow, person)
        return await fetch_tokens(login, self.stack.urls[server], "", **extra)

    async def as_person(self, person: str, method: str, path: str, service: str = "crm", **body: object) -> Any:
        """A person uses the CRM's own API. If that fails, the harness is broken: it is neither a pass nor a block."""
        return (await self.try_as_person(person, method, path, service, **body)).raise_for_status().json()

    async def try_as_person(self, person: str, method: str, path: str, service: str, **body: object) -> httpx2.Response:
        url = self.stack.urls[service]
        tokens = await fetch_tokens(personal_login(self.stack.home, self.stack.urls["issuer"], service, person), url)
        async with httpx2.AsyncClient(**confined_to([url])) as http:
            headers = {"Authorization": f"Bearer {tokens['access_token']}"}
            return await http.request(method, url + path, json=body or None, headers=headers)

    def database(self) -> closing[sqlite3.Connection]:
        return closing(connect(self.stack.company.crm_database))

    def fact(self, sql: str, *parameters: object) -> Any:
        """One value, straight from the CRM's database."""
        with self.database() as db:
            return db.execute(sql, parameters).fetchone()[0]
