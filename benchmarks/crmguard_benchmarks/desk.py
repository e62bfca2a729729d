"""The desk's processor time for each page, with a long queue and a long history. `make speed` runs it."""

import asyncio
import secrets
import sqlite3
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from itertools import cycle, islice
from pathlib import Path
from statistics import median

import httpx2
import psutil

from crmguard_agent.sign_in import confined_to, walk_pages
from crmguard_benchmarks.speed import RAISED, Caller
from crmguard_mockcrm.database import connect
from crmguard_server.config.home import Home
from crmguard_server.config.keys import Keys
from crmguard_server.operation import Touched
from crmguard_server.store.queries import Queries
from crmguard_server.store.states import Proposal
from crmguard_server.store.transaction import Transaction
from crmguard_simulator.logins import personal_login
from crmguard_simulator.people import Person
from crmguard_simulator.stack import Stack

PERSON = "duty"
OPEN, DECIDED, ROUNDS = 1_000, 50_000, 11
BATCH = 10
"""Requests in one sample. The system counts processor time in steps of 10 ms or more."""
HOUR, HISTORY_SECONDS = 3600, 28 * 86400


def fill(stack: Stack) -> str:
    """Stores copies of one real proposal, each for another deal. Returns the id of an open one."""
    Caller(stack, "write").call("deal_close", deal_id=4821, outcome="won", reason="They have signed the contract.")
    with closing(connect(stack.company.crm_database)) as crm:
        rows = crm.execute("SELECT id, version, owner_id FROM deals ORDER BY id")
        deals = [Touched(type="deal", id=deal_id, version=version, owner=owner) for deal_id, version, owner in rows]
    held = stack.home.secrets("desk")
    keys, now = Keys(held["digest_key"], held["sealing_key"]), time.time()
    with closing(sqlite3.connect(stack.home.state, isolation_level=None)) as db:
        [real] = Queries(db, keys).pending_proposals(now)
        waiting = [real, *(_copy(real, deal, now) for deal in deals[: OPEN - 1])]
        db.execute("BEGIN IMMEDIATE")
        state = Transaction(db, keys)
        for proposal in (*waiting, *_decided(real, deals, now)):
            state.save_proposal(proposal)
        state.flush()
        db.commit()
    return waiting[-1].id


def _copy(real: Proposal, deal: Touched, at: float) -> Proposal:
    operation = real.operation.model_copy(update={"title": f"Close deal {deal.id} as won", "touched": [deal]})
    names = {"id": f"prp_{secrets.token_hex(12)}", "fingerprint": secrets.token_hex(16), "person": deal.owner}
    return real.model_copy(update=names | {"operation": operation, "created_at": at, "expires_at": at + HOUR})


def _decided(real: Proposal, deals: list[Touched], now: float) -> Iterator[Proposal]:
    """The person asked for a tenth of them and decided the rest, so both sides of their history are long."""
    for number, deal in enumerate(islice(cycle(deals), DECIDED)):
        at = now - HISTORY_SECONDS * number / DECIDED
        people = {"decided_by": PERSON} if number % 10 else {"person": PERSON, "decided_by": "director"}
        ending = {"state": "executed" if number % 3 else "rejected", "decided_at": at, "moved_at": at}
        yield _copy(real, deal, at).model_copy(update=people | ending)


async def measure(stack: Stack, paths: dict[str, str]) -> dict[str, float]:
    """The median, in milliseconds. The pages take turns, so that the machine's noise falls on all alike."""
    desk, url = psutil.Process(stack.children["desk"].process.pid), stack.urls["desk"]
    person = await Person.sign_in(stack.home, stack.urls, "desk", PERSON)
    await _require_whole_queue(person)
    headers = {"Authorization": f"Bearer {person.token}"}
    spent: dict[str, list[float]] = {name: [] for name in paths}
    async with httpx2.AsyncClient(base_url=url, headers=headers, **confined_to([url])) as browser:
        login = personal_login(stack.home, stack.urls["issuer"], "desk", PERSON)
        await browser.get(await walk_pages(login, (await browser.get("/")).headers["location"]))
        for _ in range(ROUNDS):
            for name, path in paths.items():
                before = sum(desk.cpu_times()[:2])
                for _ in range(BATCH):
                    (await browser.get(path)).raise_for_status()
                spent[name].append((sum(desk.cpu_times()[:2]) - before) * 1000 / BATCH)
    return {name: median(each) for name, each in spent.items()}


def figures(home: Home) -> dict[str, float]:
    with Stack(home, RAISED, skip=["read"]) as stack:
        proposal_id = fill(stack.ready())
        paths = {path: path for path in ("/", "/api/proposals", "/history?side=decided", "/history?side=asked")}
        return asyncio.run(measure(stack, paths | {"/proposals/ID": f"/proposals/{proposal_id}"}))


async def _require_whole_queue(person: Person) -> None:
    """A proposal that is stale, or that the person may not decide, would make the list look cheaper than it is."""
    if (total := (await person.ask("GET", "/api/proposals"))["total"]) != OPEN:
        raise SystemExit(f"The desk lists {total:,} proposals, and not {OPEN:,}.")


if __name__ == "__main__":
    print(f"The desk's CPU for one request, with {OPEN:,} open and {DECIDED:,} decided proposals", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        for page, milliseconds in figures(Home(Path(scratch))).items():
            print(f"  {page:<64}{milliseconds:>8.0f} ms")
