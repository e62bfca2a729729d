"""Signs in the people whom the load acts for."""

import asyncio
from collections.abc import Sequence
from contextlib import closing

from crmguard_agent.sign_in import Login
from crmguard_benchmarks.load.roster import Member
from crmguard_mockcrm.database import connect
from crmguard_mockcrm.issuer.passwords import new_password
from crmguard_mockcrm.issuer.store import Store
from crmguard_mockcrm.seeding.recipe import CAST
from crmguard_server.home import Home
from crmguard_simulator.company import Company
from crmguard_simulator.logins import credential_for

MOST_IDENTITIES = 100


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
