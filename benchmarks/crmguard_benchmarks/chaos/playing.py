"""One run: start a stack, load it, play the schedule, heal it, and take down the three accounts."""

import asyncio
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, AsyncExitStack, ExitStack, closing, nullcontext, suppress
from functools import partial
from typing import TYPE_CHECKING

from crmguard_benchmarks.chaos.accounts import Accounts, Kill, writes_in
from crmguard_benchmarks.chaos.checks import IN_DOUBT, last_word, not_served_since
from crmguard_benchmarks.chaos.clients import Clients
from crmguard_benchmarks.chaos.coverage import missing
from crmguard_benchmarks.chaos.duplicates import plant_duplicates
from crmguard_benchmarks.chaos.meddling import CRM_TIMEOUT, Meddler, Trap
from crmguard_benchmarks.chaos.schedule import DATABASE, Order, Round, draw
from crmguard_benchmarks.load.preparing import APPROVER, enrol, sellers
from crmguard_benchmarks.load.profiles import LIFTED
from crmguard_benchmarks.load.roster import Roster
from crmguard_benchmarks.replica import Replica
from crmguard_server.audit.entry import Entry
from crmguard_server.commands.terminal import err, progress
from crmguard_server.config.home import Home
from crmguard_server.evidence.reader import Log
from crmguard_server.evidence.verify import Verification, verify
from crmguard_server.runtime.serving import listen
from crmguard_simulator import faults
from crmguard_simulator.commands.options import finish
from crmguard_simulator.controls import HARDENED
from crmguard_simulator.people import Person
from crmguard_simulator.scratch import scratch_stack
from crmguard_simulator.stack import Stack

if TYPE_CHECKING:  # it needs the optional driver
    from crmguard_simulator.postgres import Cluster

SETTINGS = LIFTED | {"proposal_limit": 10**6, "proposal_ttl": 10**6, "crm_timeout": CRM_TIMEOUT, "token_ttl": 20}
KEYLESS = "crmguard_simulator.weakened.keyless:KEYLESS"
TASKS_A_SECOND = 4
TRAP_SECONDS = 15
"""If the victim has not come by then, it is killed wherever it is."""
RECOVERY_SECONDS = 45


def play(home: Home, order: Order) -> tuple[Home, Accounts]:
    stack = scratch_stack(home, HARDENED, proxied=("crm", "issuer"))
    with _cluster(order.store) as cluster:
        database_url = cluster.new_database() if cluster else ""
        chosen = {"database_url": database_url, "integration": KEYLESS if order.no_keys else "sales"}
        stack.settings = stack.settings.model_copy(update=SETTINGS | chosen)
        with stack, ExitStack() as replicas:
            run = Run(stack.ready(), cluster, order.seed)
            for _ in range(order.replicas - 1):
                run.add_replica(replicas)
            finish(run.play(draw(order), order.users))
        entries, chain = _read_log(stack)  # once the servers have signed their last checkpoint
    spoilt = {name: dict(meddler.spoilt) for name, meddler in run.meddlers.items()}
    writes = writes_in(stack.company.crm_database)
    return stack.home, Accounts(run.clients.attempts, writes, entries, chain, run.kills, spoilt, run.healed_at)


def _cluster(store: str) -> AbstractContextManager["Cluster | None"]:
    if store == "sqlite":
        return nullcontext()
    from crmguard_simulator.postgres import scratch_cluster

    return scratch_cluster()


class Run:
    clients: Clients
    healed_at: float

    def __init__(self, stack: Stack, cluster: "Cluster | None", seed: int) -> None:
        self.stack, self.cluster = stack, cluster
        self.replicas, self.crm_fronts = [stack], [stack.fronts["crm"]]
        self.meddlers = {name: Meddler(seed) for name in stack.proxied}
        self.kills: list[Kill] = []

    def add_replica(self, cleanup: ExitStack) -> None:
        """It reaches the CRM through a proxy of its own, so that a trap knows whose request it has."""
        front = cleanup.enter_context(listen(0))
        crm = {"crm_url": f"http://127.0.0.1:{front.getsockname()[1]}", "crm_resource": self.stack.urls["crm"]}
        self.replicas.append(cleanup.enter_context(Replica(self.stack, ["read", "write"], **crm)).ready())
        self.crm_fronts.append(front)

    async def play(self, rounds: Sequence[Round], users: int) -> None:
        stack = self.stack
        async with AsyncExitStack() as proxies:
            issuer = faults.in_front(self.meddlers["issuer"], stack.fronts["issuer"], stack.ports["issuer"])
            await proxies.enter_async_context(issuer)
            for replica, front in enumerate(self.crm_fronts):
                meddler = partial(self.meddlers["crm"], replica=replica)
                await proxies.enter_async_context(faults.in_front(meddler, front, stack.ports["crm"]))
            err.print(f"Signing in {users} sellers")
            self.clients = Clients(stack.home, await self._roster(users))
            async with self.clients.working(len(rounds) * (TRAP_SECONDS + 5) + 3 * RECOVERY_SECONDS):
                with progress("Kills", len(rounds)) as advance:
                    for each in rounds:
                        await self._kill_and_restart(each)
                        advance(1)
                err.print("Healing, and waiting for recovery")
                await self._heal()
            await _until(lambda: not any(meddler.held for meddler in self.meddlers.values()))
            if stack.settings.integration == KEYLESS:
                await self._settle_by_hand()
            await _until(self._settled)

    async def _settle_by_hand(self) -> None:
        """The person on duty looks in the CRM for each write whose outcome is unknown, once no copy is on its way."""
        desk = await Person.sign_in(self.stack.home, self.stack.urls, "desk", APPROVER)
        made = {write.key for write in writes_in(self.stack.company.crm_database)}
        deadline = time.monotonic() + RECOVERY_SECONDS / 3  # within the life of the approver's token
        while time.monotonic() < deadline and not await asyncio.to_thread(self._settled):
            for change in (await desk.ask("GET", "/api/doubts"))["items"]:
                outcome = "applied" if change["change_id"] in made else "not_applied"
                await desk.ask("POST", f"/api/doubts/{change['change_id']}/settlement", {"outcome": outcome})
            await asyncio.sleep(0.3)

    async def _roster(self, users: int) -> Roster:
        stack, people = self.stack, sellers(self.stack.home, users)
        selling = await enrol(stack.home, stack.urls, "pipeline", people, ["read", "write"])
        merging = await enrol(stack.home, stack.urls, "dedupe", people, ["write"])
        for member in merging:
            member.duplicates = plant_duplicates(stack.company.crm_database, member.person)
        others = {
            f"{server} {number}": url
            for number, replica in enumerate(self.replicas[1:], start=2)
            for server, url in replica.urls.items()
        }
        return Roster(
            urls=stack.urls | others,
            members=selling + merging,
            crm_database=stack.company.crm_database,
            row_limit=stack.settings.row_limit,
            tasks_a_second=TASKS_A_SECOND,
        )

    async def _kill_and_restart(self, plan: Round) -> None:
        await asyncio.sleep(plan.pause)
        self.clients.require_load()
        trap = self.meddlers["crm"].trap = Trap(plan.victim, plan.replica, plan.moment)
        with suppress(TimeoutError):
            await asyncio.wait_for(trap.sprung.wait(), TRAP_SECONDS)
        self.meddlers["crm"].trap = None
        await asyncio.sleep(plan.jitter)
        self.kills.append(Kill(plan.victim, plan.moment, time.time()))
        self.meddlers[plan.spell.service].cast(plan.spell)
        if self.cluster and plan.victim == DATABASE:
            await asyncio.to_thread(self.cluster.stop)
            await asyncio.to_thread(self.cluster.start)
        else:
            replica = self.replicas[plan.replica]
            replica.children[plan.victim].process.kill()
            await asyncio.to_thread(replica.restart, plan.victim)
        trap.over.set()

    async def _heal(self) -> None:
        await _until(lambda: not any(meddler.troubled for meddler in self.meddlers.values()))
        self.healed_at = time.time()
        await _until(lambda: not any(not_served_since(self.clients.attempts[:], self.healed_at)))
        await _until(lambda: not missing(writes_in(self.stack.company.crm_database), self.clients.attempts[:]))

    def _settled(self) -> bool:
        last = last_word(_read_log(self.stack)[0])
        concluded = all(change["state"] not in IN_DOUBT for change in last.values())
        landed = (last.get(write.key) for write in writes_in(self.stack.company.crm_database))
        return concluded and all(change and change["result"] for change in landed)


def _read_log(stack: Stack) -> tuple[list[Entry], Verification]:
    with closing(Log(stack.home.state, stack.settings.database_url)) as log:
        return list(log.entries()), verify(log)


async def _until(condition: Callable[[], bool]) -> None:
    """If it never holds, the checks will say what is missing."""
    deadline = time.monotonic() + RECOVERY_SECONDS
    while time.monotonic() < deadline and not await asyncio.to_thread(condition):  # noqa: ASYNC110  # other processes
        await asyncio.sleep(0.3)
