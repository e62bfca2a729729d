"""Measures every server in shuffled rounds, so that the machine's noise falls on all alike."""

import os
import platform
import random
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from statistics import median
from typing import Any, NamedTuple

import httpx2
import psutil
from rich.console import Group, RenderableType
from rich.table import Table

from crmguard_agent.sign_in import fetch_tokens
from crmguard_benchmarks.bench.generators import Generator, best_generator
from crmguard_benchmarks.bench.rivals import RIVALS, Missing, node_version, started
from crmguard_benchmarks.load.profiles import LIFTED
from crmguard_benchmarks.wire import (
    INITIALIZE,
    INITIALIZED,
    OLDER_VERSION,
    Request,
    headers_for,
    older_tool_call,
    tool_call,
)
from crmguard_benchmarks.wrk import SERIAL, cpu_seconds
from crmguard_server.commands.terminal import err, progress
from crmguard_server.config.home import Home, SetupError
from crmguard_simulator.commands.options import finish
from crmguard_simulator.controls import HARDENED, NAIVE
from crmguard_simulator.logins import flow_login
from crmguard_simulator.people import Person
from crmguard_simulator.scratch import scratch_stack
from crmguard_simulator.stack import Stack

CONNECTIONS = 32
CURRENT_NODE = 24
WARM_SECONDS = 1
COMPILING_SECONDS = 8
"""Node compiles as it runs, so it is given this long before the first round, in each era."""
DEAL: dict[str, object] = {"deal_id": 4821}
GET, NOTES = ("deal_get", DEAL), ("deal_notes_list", DEAL)
SEARCH: tuple[str, dict[str, object]] = ("crm_search", {"query": "opportunity 4821"})
RECORDS = ("Fleet tracking", "Site visit")
"""Every reply must hold one of these: the deal's name, or a note's text."""
WORKLOADS = {"read": "One record read", "older": "The same, older era", "summary": "The summary flow"}
NOTE = "crmguard has every control on and syncs its audit log. Its limits are raised, but still charged."
FLATTENED = "Locust competes with the servers for the processor, which flattens the ratios. Install wrk for true ones."


class Server(NamedTuple):
    url: str
    pid: int | None
    token: str


class Entrant(NamedTuple):
    name: str
    workload: str
    server: Server
    calls: Sequence[tuple[str, dict[str, object]]]
    """Together they are one read, or one flow."""


def race(home: Home, peers: Sequence[str], rounds: int, seconds: int) -> dict[str, Any]:
    generator, generate = best_generator()
    with ExitStack() as running:
        entrants, missing = _line_up(home, peers, running)
        results: dict[tuple[str, str], list[dict[str, float]]] = {(each.name, each.workload): [] for each in entrants}
        with err.status("Warming up"):
            for entrant in entrants:
                if entrant.name == "typescript-sdk" and entrant.workload != "summary":
                    _measure(generate, entrant, COMPILING_SECONDS)
        with progress("Measuring", rounds * len(entrants)) as advance:
            for _ in range(rounds):
                for entrant in random.sample(entrants, len(entrants)):
                    warming = _measure(generate, entrant, WARM_SECONDS)
                    time.sleep(warming["p50_ms"] / 1000)  # for the calls that were still in flight
                    results[entrant.name, entrant.workload].append(_measure(generate, entrant, seconds))
                    advance(1)
    rows = [
        {"server": name, "workload": workload} | _summed_up(each, results["crmguard", workload])
        for (name, workload), each in results.items()
    ]
    machine = f"{os.cpu_count()} cores, {platform.system()} {platform.machine()}, Python {platform.python_version()}"
    if ("typescript-sdk", "read") in results:
        machine += f", Node {(node := node_version())}"
        if int(node.partition(".")[0]) < CURRENT_NODE:
            machine += f" (the TypeScript SDK is faster on Node {CURRENT_NODE})"
    return {
        "machine": machine,
        "rounds": rounds,
        "connections": CONNECTIONS,
        "generator": generator,
        "note": NOTE,
        "missing": missing,
        "results": rows,
    }


def _measure(generate: Generator, entrant: Entrant, seconds: int) -> dict[str, float]:
    server, requests = entrant.server, _requests(entrant)
    cpu_before = cpu_seconds([server.pid])
    try:
        measured = generate(server.url, requests, CONNECTIONS, seconds, RECORDS)
    except SetupError as failure:
        raise SetupError(f"{entrant.name} failed in the {entrant.workload} workload: {failure}") from None
    done = measured.calls / len(requests)
    return {
        "per_second": done / measured.seconds,
        "cpu_us": (cpu_seconds([server.pid]) - cpu_before) / done * 1e6,
        "p50_ms": measured.p50_ms,
        "p99_ms": measured.p99_ms,
        "memory_mb": psutil.Process(server.pid).memory_info().rss / 1e6,
        "bytes": measured.bytes / done,
        "generator_load": measured.generator_seconds / measured.seconds,
    }


def _line_up(home: Home, peers: Sequence[str], running: ExitStack) -> tuple[list[Entrant], dict[str, str]]:
    def start(without: frozenset[str]) -> tuple[Stack, Server]:
        stack = scratch_stack(home, without, writes=False)
        stack.settings = stack.settings.model_copy(update=LIFTED | {"token_ttl": 86400})
        stack.start_method = "spawn"  # as it is deployed, and so that its memory is its own
        running.enter_context(stack).ready()
        tokens = finish(
            fetch_tokens(flow_login(stack.home, stack.urls["issuer"], "summary", "rep"), stack.urls["read"])
        )
        return stack, Server(stack.urls["read"], stack.children["read"].process.pid, tokens["access_token"])

    (stack, hardened), (_, naive) = start(HARDENED), start(NAIVE)
    servers, missing = {"crmguard": hardened}, {}
    crm_token = finish(Person.sign_in(stack.home, stack.urls, "crm", "admin")).token
    for name in peers:
        try:
            with err.status(f"Installing and starting {name}"):
                url, pid = running.enter_context(
                    started(RIVALS[name](home.path / "peers" / name), stack.urls["crm"], crm_token)
                )
            servers[name] = Server(url, pid, "none")
        except Missing as why:
            missing[name] = str(why)
    calls = {"read": [GET], "older": [GET], "summary": [GET, NOTES]}
    entrants = [
        Entrant(name, workload, server, calls[workload]) for workload in WORKLOADS for name, server in servers.items()
    ]
    return [*entrants, Entrant("naive stack", "summary", naive, [SEARCH, NOTES])], missing


def _requests(entrant: Entrant) -> list[Request]:
    url, _, token = entrant.server
    if entrant.workload != "older":
        return [tool_call(token, *call) for call in entrant.calls]
    session = _shake_hands(url, token)
    older = [older_tool_call(token, *call, request_id=SERIAL) for call in entrant.calls]  # a session's ids must differ
    return [(headers | session, body) for headers, body in older]


def _shake_hands(url: str, token: str) -> dict[str, str]:
    """The older era's handshake. Returns the header that names the session, if the server has opened one."""
    headers = headers_for(token, OLDER_VERSION)
    with httpx2.Client(headers=headers, trust_env=False, timeout=30) as http:
        opened = http.post(url, content=INITIALIZE).raise_for_status()
        session = {name: value for name, value in opened.headers.items() if name == "mcp-session-id"}
        http.post(url, content=INITIALIZED, headers=session).raise_for_status()
    return session


def _summed_up(rounds: list[dict[str, float]], ours: list[dict[str, float]]) -> dict[str, Any]:
    def spread(values: list[float]) -> dict[str, float]:
        return {"median": round(median(values), 2), "low": round(min(values), 2), "high": round(max(values), 2)}

    ratios = [mine["per_second"] / max(theirs["per_second"], 0.01) for mine, theirs in zip(ours, rounds, strict=True)]
    return {name: spread([each[name] for each in rounds]) for name in rounds[0]} | {
        "crmguard_is_faster_by": spread(ratios)
    }


def for_a_terminal(report: dict[str, Any]) -> RenderableType:
    def ranged(style: str) -> Callable[[dict[str, float]], str]:
        return lambda value: f"{value['median']:{style}} ({value['low']:{style}}–{value['high']:{style}})"

    def middle(value: dict[str, float]) -> str:
        return f"{value['median']:.0f}"

    columns = {
        "per_second": ("A second", ranged(".0f")),
        "crmguard_is_faster_by": ("crmguard ×", ranged(".1f")),
        "cpu_us": ("CPU µs", middle),
        "p50_ms": ("p50", middle),
        "p99_ms": ("p99", middle),
        "memory_mb": ("MB", middle),
        "bytes": ("Bytes", middle),
    }
    parts: list[RenderableType] = []
    for workload, title in WORKLOADS.items():
        table = Table(title, box=None, padding=(0, 1, 0, 0))
        for heading, _ in columns.values():
            table.add_column(heading, justify="right", no_wrap=True)
        for row in report["results"]:
            if row["workload"] == workload:
                table.add_row(row["server"], *(shown(row[name]) for name, (_, shown) in columns.items()))
        parts += [table, ""]
    method = (
        f"Medians (and ranges) of the shuffled rounds ({report['rounds']}) by {report['generator']}, "
        f"{CONNECTIONS} connections; p50 and p99 are of one call, in ms."
    )
    warning = [FLATTENED] if report["generator"] == "Locust" else []
    return Group(
        *parts,
        method,
        report["machine"] + ".",
        NOTE,
        *warning,
        *(f"Missing: {name}: {why}" for name, why in report["missing"].items()),
    )
