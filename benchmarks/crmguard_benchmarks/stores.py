"""Record reads on PostgreSQL, near and 2 ms away, against SQLite, with one replica and with two."""

import asyncio
import random
import tempfile
import time
import uuid
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median
from typing import NamedTuple

import httpx2

from crmguard_benchmarks.load.preparing import enrol, sellers
from crmguard_benchmarks.load.profiles import LIFTED
from crmguard_benchmarks.replica import Replica
from crmguard_benchmarks.timing import Figure, report
from crmguard_benchmarks.wire import Request, tool_call
from crmguard_benchmarks.wrk import NEW_RUN, cpu_seconds, wrk
from crmguard_server.audit.entry import Entry
from crmguard_server.audit.log import append
from crmguard_server.audit.run_ids import RUN_ID_KEY
from crmguard_server.config.home import Home
from crmguard_server.config.keys import Keys
from crmguard_server.config.settings import Settings
from crmguard_server.evidence.reader import Log
from crmguard_server.store.budget import Budget
from crmguard_server.store.queries import Identity
from crmguard_server.store.store import MAX_BATCH, open_store
from crmguard_server.store.transaction import Transaction
from crmguard_simulator.postgres import scratch_cluster
from crmguard_simulator.relay import relay
from crmguard_simulator.stack import Stack

CONNECTIONS, IDENTITIES = 64, 8
ROUNDS, SECONDS = 5, 3
FLOODING = 4
DISTANCE = 0.002
"""Seconds that are added to each round trip."""
SQLITE, NEAR, FAR = "SQLite", "PostgreSQL near", "PostgreSQL 2 ms away"


class Round(NamedTuple):
    per_second: float
    server_cpu: float
    """Microseconds for each call, like the next."""
    database_cpu: float


def figures(folder: Path) -> Iterator[Figure]:
    settings = Settings(token_ttl=3600).model_copy(update=LIFTED)
    with ExitStack() as running:
        cluster = running.enter_context(scratch_cluster())
        far_port = running.enter_context(relay(cluster.port, lambda client, message: time.sleep(DISTANCE)))
        near = cluster.new_database()
        stack = running.enter_context(Stack(Home(folder / "stores"), settings, skip=("write", "desk"))).ready()

        def replica(database_url: str) -> Stack:
            return running.enter_context(Replica(stack, ["read"], database_url=database_url))

        far = cluster.through(far_port, near)
        pairs = {SQLITE: [stack, replica("")], NEAR: [replica(near), replica(near)], FAR: [replica(far), replica(far)]}
        setups = {(store, count): pair[:count] for store, pair in pairs.items() for count in (1, 2)}
        calls = _calls(stack)
        for pair in pairs.values():
            _round([each.ready() for each in pair], calls, database=[], seconds=1)  # to warm up
        rounds: dict[tuple[str, int], list[Round]] = {name: [] for name in setups}
        for _ in range(ROUNDS):
            for name in random.sample(list(setups), len(setups)):
                rounds[name].append(_round(setups[name], calls, cluster.pids(), SECONDS))
        yield from _compared({name: Round(*map(median, zip(*each, strict=True))) for name, each in rounds.items()})
        with closing(Log(stack.home.state, near)) as log:
            entry = replace(next(log.entries()), seq=0, hash="", run_id="")
        for store, url in {NEAR: near, FAR: far}.items():
            most = asyncio.run(_flood_the_chain(stack.home, url, entry))
            yield Figure(f"the most that one chain takes on {store}", most, None, "/s")


def _calls(stack: Stack) -> list[Request]:
    """Each seller reads one deal twice in a run, and then begins another run."""
    members = asyncio.run(enrol(stack.home, stack.urls, "summary", sellers(stack.home, IDENTITIES), ["read"]))
    calls = []
    for number, member in enumerate(members):
        client_id, _, refresh_token = member.credentials["read"].partition(":")
        form = {"grant_type": "refresh_token", "client_id": client_id, "refresh_token": refresh_token}
        token = httpx2.post(f"{stack.urls['issuer']}/token", data=form, trust_env=False).json()["access_token"]
        run = {RUN_ID_KEY: NEW_RUN.format(number)}
        calls.append(tool_call(token, "deal_get", {"deal_id": member.deals[0]}, **run))
    return calls * 2


def _round(replicas: Sequence[Stack], calls: Sequence[Request], database: Sequence[int], seconds: int) -> Round:
    servers = [each.children["read"].process.pid or 0 for each in replicas]
    connections = CONNECTIONS // len(replicas)
    server_before, database_before = cpu_seconds(servers), cpu_seconds(database)
    with ThreadPoolExecutor() as threads:
        loads = list(threads.map(lambda each: wrk(each.urls["read"], calls, connections, seconds), replicas))
    for_each_call = 1e6 / sum(load.calls for load in loads)
    return Round(
        sum(load.per_second for load in loads),
        (cpu_seconds(servers) - server_before) * for_each_call,
        (cpu_seconds(database) - database_before) * for_each_call,
    )


async def _flood_the_chain(home: Home, database_url: str, entry: Entry) -> float:
    """Entries a second, from replicas that do nothing but commit, and always have a full batch waiting."""

    def one_call(identity: Identity, run_id: str, state: Transaction) -> None:
        Budget("row", identity, LIFTED["row_budget"], window=3600).spend(state, 1)
        state.deliver(identity[1], {identity[1]})
        append(state, entry, run_id)

    async def replica() -> int:
        callers = [("flood", f"seller {number % IDENTITIES}") for number in range(MAX_BATCH)]
        async with open_store(home.state, database_url, Keys(""), {}) as store:
            while time.monotonic() < started + SECONDS:
                await asyncio.gather(*(store.write(partial(one_call, each, str(uuid.uuid4()))) for each in callers))
            return store.commits * MAX_BATCH

    started = time.monotonic()
    return sum(await asyncio.gather(*(replica() for _ in range(FLOODING)))) / (time.monotonic() - started)


def _compared(medians: dict[tuple[str, int], Round]) -> Iterator[Figure]:
    for store in (SQLITE, NEAR, FAR):
        one, two = medians[store, 1], medians[store, 2]
        yield Figure(f"record reads on {store}", one.per_second, None, "/s")
        yield Figure("  the server's CPU for each", one.server_cpu, None, "µs")
        if store != SQLITE:
            yield Figure("  PostgreSQL's CPU for each", one.database_cpu, None, "µs")
            ratio = one.per_second / medians[SQLITE, 1].per_second
            yield Figure("  against SQLite", ratio, 0.6 if store == FAR else None, "×", at_least=True)
        ratio = two.per_second / one.per_second
        yield Figure("  two replicas against one", ratio, 0.9 if store == FAR else None, "×", at_least=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        report(figures(Path(scratch)))
