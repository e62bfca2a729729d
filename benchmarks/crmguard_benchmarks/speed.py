"""Start-up, seeding, memory, and how one call's time grows with the data. `make speed` runs it."""

import asyncio
import http.client
import json
import random
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from itertools import cycle
from pathlib import Path
from statistics import median
from typing import Any
from urllib.parse import urlsplit

import psutil

from crmguard_agent.sign_in import fetch_tokens
from crmguard_benchmarks.notes import read_notes
from crmguard_benchmarks.timing import COMMAND, Figure, report, timed
from crmguard_benchmarks.wire import Request, tool_call
from crmguard_benchmarks.wrk import SUCCESS, cpu_seconds
from crmguard_mockcrm.database import connect
from crmguard_mockcrm.seeding.recipe import CAST
from crmguard_server.config.home import Home
from crmguard_server.config.settings import Settings
from crmguard_simulator.logins import flow_login
from crmguard_simulator.stack import Stack
from crmguard_simulator.weakened.servers import REAL

RAISED = Settings(rate_limit=10**6, row_budget=10**9, write_budget=10**9, token_ttl=3600)
ROUNDS = 500
SEARCH = "a broad search"

Era = Callable[[str, str, dict[str, object]], Request]


class Caller:
    """One call at a time over one connection, so that the time is the call's own."""

    def __init__(
        self, stack: Stack, server: str, flow: str = "pipeline", person: str = "rep", era: Era = tool_call
    ) -> None:
        self._era = era
        login = flow_login(stack.home, stack.urls["issuer"], flow, person)
        self._token = asyncio.run(fetch_tokens(login, stack.urls[server]))["access_token"]
        self.connection = http.client.HTTPConnection(urlsplit(stack.urls[server]).netloc)

    def call(self, tool: str, **arguments: object) -> bytes:
        headers, body = self._era(self._token, tool, arguments)
        self.connection.request("POST", "/mcp", body, headers)
        return self.connection.getresponse().read()

    def close(self) -> None:
        self.connection.close()

    def data(self, tool: str, **arguments: object) -> Any:
        return json.loads(self.call(tool, **arguments))["result"]["structuredContent"]

    def repeatable(self, tool: str, **arguments: object) -> Callable[[], bytes]:
        """A list that is above the row limit is asked for its first page."""
        error = json.loads(self.call(tool, **arguments))["result"].get("_meta", {}).get("dev.crmguard/error", {})
        cursor = {"cursor": error["cursor"]} if "cursor" in error else {}
        return lambda: self.call(tool, **arguments, **cursor)


def medians(calls: dict[str, Callable[[], bytes]], rounds: int = ROUNDS, expected: str = SUCCESS) -> dict[str, float]:
    """Milliseconds. The calls take shuffled turns, so that the machine's noise falls on all alike."""
    times: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(rounds):
        for name, call in random.sample(list(calls.items()), len(calls)):
            started = time.perf_counter()
            answer = call()
            times[name].append((time.perf_counter() - started) * 1000)
            if expected.encode() not in answer:
                raise SystemExit(f"{name} was answered wrongly: {answer!r}")
    return {name: median(each) for name, each in times.items()}


def processor_time(
    calls: dict[str, Callable[[], bytes]], stacks: Sequence[Stack], expected: str = SUCCESS
) -> dict[str, float]:
    """Seconds in the read servers and the CRMs. A lone call's own time is mostly the disk's, which hides the rest."""
    pids = [stack.children[name].process.pid for stack in stacks for name in ("read", "crm")]
    spent = dict.fromkeys(calls, 0.0)
    for name in [*calls] * 8:
        spent[name] -= cpu_seconds(pids)
        medians({name: calls[name]}, rounds=50, expected=expected)
        spent[name] += cpu_seconds(pids)
    return spent


def seconds_until_up(home: Path) -> float:
    started = time.perf_counter()
    with subprocess.Popen([*COMMAND, "up", "--home", str(home), "--port", "0", "--json"], stdout=subprocess.PIPE) as up:
        assert up.stdout is not None
        json.loads(up.stdout.readline())
        seconds = time.perf_counter() - started
        up.terminate()
    return seconds


def figures(folder: Path) -> Iterator[Figure]:
    yield Figure("--help", median(timed(folder, "--help")[0] for _ in range(5)), 0.3, "s")
    yield Figure("up, from an empty home", median(seconds_until_up(folder / f"up{n}") for n in range(3)), 5, "s")
    yield Figure("demo", median(timed(folder / "demo", "demo")[0] for _ in range(3)), 8, "s")
    seconds, memory = timed(folder / "large", "seed", "--deals", "1000000")
    yield Figure("seed a million deals", seconds, 60, "s")
    yield Figure("  memory", memory, 500, "MB")
    yield Figure("  disk", (folder / "large" / "crm" / "crm.db").stat().st_size / 1e6, 500, "MB")
    with Stack(Home(folder / "small"), RAISED) as small, Stack(Home(folder / "large"), RAISED) as large:
        yield from _calls(small.ready(), large.ready())
        yield notes_page(small)
        yield from broad_searches(small)
        for name, child in large.children.items():
            yield Figure(
                f"memory of {name} afterwards", psutil.Process(child.process.pid).memory_info().rss / 1e6, 150, "MB"
            )


def notes_page(stack: Stack) -> Figure:
    """Full pages of notes as people type them. The seeded ones are too few and plain to show what masking costs."""
    texts, size = [note.text for note in read_notes("held_out")], stack.settings.row_limit
    pages = [texts[start : start + size] for start in range(0, len(texts) - size + 1, size)]
    with closing(connect(stack.company.crm_database)) as db:
        bare = "SELECT id FROM deals WHERE owner_id = 'rep' AND id NOT IN (SELECT deal_id FROM notes) LIMIT ?"
        deals = [deal for (deal,) in db.execute(bare, (len(pages),))]
        add = "INSERT INTO notes (deal_id, author_id, body, created_at, updated_at) VALUES (?, 'rep', ?, 0, 0)"
        db.executemany(add, [(deal, text) for deal, page in zip(deals, pages, strict=True) for text in page])
        db.commit()
    caller, in_turn = Caller(stack, "read", "summary"), cycle(deals)
    calls = {
        "deal_get": lambda: caller.call("deal_get", deal_id=4821),
        "notes": lambda: caller.call("deal_notes_list", deal_id=next(in_turn)),
    }
    medians(calls, rounds=50)
    took = processor_time(calls, [stack])
    return Figure(f"CPU of a page of {size} typed notes against deal_get", took["notes"] / took["deal_get"], 3, "×")


def broad_searches(stack: Stack) -> Iterator[Figure]:
    """It renames most of the stack's deals, and gives them to `rep`."""
    with closing(connect(stack.company.crm_database)) as db:
        db.execute("UPDATE deals SET owner_id = 'rep', name = 'Lot: ' || name WHERE id <= 4000")
        db.execute("UPDATE deals SET name = 'Batch ' || name WHERE id <= 1000")
        db.commit()
    caller = Caller(stack, "read")
    page = caller.repeatable("deal_list", owner_id="me", name_contains="batch lot:")
    took = processor_time({"deal_get": lambda: caller.call("deal_get", deal_id=4821), "page": page}, [stack])
    search = {"search": lambda: caller.call("deal_list", owner_id="me", name_contains="lot:")}
    took |= processor_time(search, [stack], expected="too_many_rows")
    yield Figure("CPU of a search with 4,000 hits against deal_get", took["search"] / took["deal_get"], None, "×")
    yield Figure("CPU of a page of a search with 1,000 hits, against it", took["page"] / took["deal_get"], None, "×")


def _calls(small: Stack, large: Stack) -> Iterator[Figure]:
    calls = {}
    for size, stack in {"small": small, "large": large}.items():
        calls[f"deal_get {size}"] = Caller(stack, "read").repeatable("deal_get", deal_id=4821)
        calls[f"deal_list {size}"] = Caller(stack, "read").repeatable("deal_list", owner_id="me")
    took = medians(calls)
    for tool in ("deal_get", "deal_list"):
        name = f"{tool}, a million deals against 5,000 ({took[f'{tool} small']:.1f} ms)"
        yield Figure(name, took[f"{tool} large"] / took[f"{tool} small"], 1.5, "×")
    yield from _every_tool(small, large)


def _every_tool(small: Stack, large: Stack) -> Iterator[Figure]:
    """Each read tool for each member of the cast, on `rep`'s records. The worst case of each ratio is reported."""
    pages: dict[str, float] = {}
    searches: dict[str, float] = {}
    against_small = {}
    for person in CAST:
        calls = {}
        for size, stack in {"small": small, "large": large}.items():
            with closing(connect(stack.company.crm_database)) as db:
                owner = person if person in ("teammate", "outsider") else "rep"
                mine = "SELECT id, account_id FROM deals WHERE owner_id = ? ORDER BY id != 4821 LIMIT 1"
                values = dict(
                    zip(("deal_id", "account_id"), db.execute(mine, (owner,)).fetchone(), strict=True), owner_id=owner
                )
            callers = {flow: Caller(stack, "read", flow, person) for flow in ("summary", "dedupe")}
            for tool in REAL["read"].tools:
                arguments = {name: values[name] for name in tool.input_schema.get("required", ())}
                caller = callers["dedupe" if "dedupe" in tool.flows else "summary"]
                calls[f"{tool.name} {size}"] = caller.repeatable(tool.name, **arguments)
            calls[f"{SEARCH} {size}"] = callers["summary"].repeatable("deal_list", owner_id=owner, name_contains="e")
        took = processor_time(calls, [small, large])
        for name in (SEARCH, *(tool.name for tool in REAL["read"].tools)):
            (searches if name == SEARCH else pages)[f"{name}, {person}"] = max(
                took[f"{name} {size}"] / took[f"deal_get {size}"] for size in ("small", "large")
            )
            against_small[f"{name}, {person}"] = took[f"{name} large"] / took[f"{name} small"]
    for ratios, against, limit in (
        (pages, "deal_get", 3),
        (searches, "deal_get", 3),
        (against_small, "5,000 deals", 2),
    ):
        worst = max(ratios, key=ratios.__getitem__)
        yield Figure(f"worst CPU against {against} ({worst})", ratios[worst], limit, "×")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        report(figures(Path(scratch)))
