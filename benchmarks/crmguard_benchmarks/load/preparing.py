"""The people in a load: the sellers whom the agents act for, and the person on duty at the desk."""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, suppress

import httpx2

from crmguard_agent.errors import AgentError
from crmguard_agent.sign_in import Login
from crmguard_benchmarks.load.roster import Member
from crmguard_mockcrm.database import connect
from crmguard_mockcrm.issuer.passwords import new_password
from crmguard_mockcrm.issuer.store import Store
from crmguard_mockcrm.seeding.recipe import CAST
from crmguard_server.config.home import Home, SetupError
from crmguard_simulator.company import Company
from crmguard_simulator.logins import credential_for, running_urls
from crmguard_simulator.people import Person

MOST_IDENTITIES = 100
APPROVER = "duty"
Round = Callable[[Person, Callable[[], bool]], Awaitable[None]]
"""One look at the desk's queue. Its second argument says whether the load has ended."""


def sellers(home: Home, most: int) -> list[str]:
    """Staff outside the cast, so that the cast's passwords and budgets are left alone."""
    with closing(connect(Company(home).crm_database)) as db:
        owns_a_deal = "EXISTS (SELECT 1 FROM deals WHERE owner_id = users.id AND NOT deleted)"
        sql = f"SELECT id FROM users WHERE enabled AND {owns_a_deal}"
        return [login for (login,) in db.execute(sql) if login not in CAST][: min(most, MOST_IDENTITIES)]


async def enrol(
    home: Home, urls: dict[str, str], flow: str, people: Sequence[str], servers: Sequence[str]
) -> list[Member]:
    company, store, few_at_once = Company(home), Store(Company(home).issuer_database), asyncio.Semaphore(4)

    async def member(person: str) -> Member:
        login = Login(urls["issuer"], flow, None, person, new_password(store, person))
        async with few_at_once:
            credentials = {server: await credential_for(login, urls[server]) for server in servers}
        deals = crm.execute("SELECT id FROM deals WHERE owner_id = ? AND NOT deleted LIMIT 200", (person,))
        return Member(flow=flow, person=person, credentials=credentials, deals=[row[0] for row in deals])

    with closing(store.db), closing(connect(company.crm_database)) as crm:
        return list(await asyncio.gather(*map(member, people)))


def approving(home: Home) -> AbstractContextManager[None]:
    """Plays a person on duty who approves the load's own proposals, and nothing else that waits."""
    ours = set(sellers(home, 10**6))

    async def approve_ours(desk: Person, ended: Callable[[], bool]) -> None:
        for proposal in (await desk.ask("GET", "/api/proposals"))["items"]:
            if proposal["requested_by"] in ours and not ended():
                await desk.decide(proposal, "approve")

    return on_duty(home, approve_ours, pause=1)


@contextmanager
def on_duty(home: Home, one_round: Round, pause: float) -> Iterator[None]:
    """Keeps the person on duty signed in and making rounds, in a thread of their own."""
    done, urls = threading.Event(), running_urls(home)

    async def sit_at_the_desk() -> None:
        desk = await Person.sign_in(home, urls, "desk", APPROVER)
        while not done.is_set():
            await one_round(desk, done.is_set)
            await asyncio.sleep(pause)

    def keep_coming_back() -> None:
        while not done.wait(pause):
            # Such as a token that has run out, or an issuer that talks nonsense. The next round signs in again.
            with suppress(SetupError, AgentError, httpx2.HTTPError, ValueError, KeyError, TypeError):
                asyncio.run(sit_at_the_desk())

    (thread := threading.Thread(target=keep_coming_back)).start()
    try:
        yield
    finally:
        done.set()
        thread.join()
