"""Measures every server in shuffled rounds, so that the machine's noise falls on all alike."""

import json
import os
import platform
import random
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from statistics import median
from typing import Any, NamedTuple

from rich.console import Group, RenderableType
from rich.table import Table

from crmguard_agent.sign_in import fetch_tokens
from crmguard_benchmarks.bench.rivals import RIVALS, Missing, node_version, started
from crmguard_benchmarks.load.profiles import LIFTED
from crmguard_benchmarks.load.running import locust
from crmguard_server.commands.terminal import err, progress
from crmguard_server.config.home import Home, SetupError
from crmguard_simulator.commands.options import finish
from crmguard_simulator.controls import HARDENED, NAIVE
from crmguard_simulator.logins import flow_login
from crmguard_simulator.people import Person
from crmguard_simulator.scratch import scratch_stack
from crmguard_simulator.stack import Stack

CONNECTIONS = 32
WARM_SECONDS = 2
GET, NOTES = ("deal_get", {"deal_id": 4821}), ("deal_notes_list", {"deal_id": 4821})
SEARCH = ("crm_search", {"query": "opportunity 4821"})
WORKLOADS = {"read": "One record read", "summary": "The summary flow"}
NOTE = "crmguard has every control on and syncs its audit log. Its limits are raised, but still charged."


class Entrant(NamedTuple):
    name: str
    workload: str
    job: dict[str, Any]


def race(home: Home, peers: Sequence[str], rounds: int, seconds: float) -> dict[str, Any]:
    with ExitStack() as running:
        entrants, missing = _line_up(home, peers, running)
        results: dict[tuple[str, str], list[dict[str, float]]] = {(each.name, each.workload): [] for each in entrants}
        with progress("Measuring", rounds * len(entrants)) as advance:
            for _ in range(rounds):
                for name, workload, job in random.sample(entrants, len(entrants)):
                    asked = json.dumps(job | {"warm": WARM_SECONDS, "seconds": seconds})
                    [measured] = locust("bench.py", "--headless", "-u", str(CONNECTIONS), "-r", "1000", "--job", asked)
                    if errors := measured.pop("errors"):
                        raise SetupError(f"{name} failed in the {workload} workload: {errors[0]}")
                    results[name, workload].append(measured)
                    advance(1)
    rows = [
        {"server": name, "workload": workload} | _summed_up(each, results["crmguard", workload])
        for (name, workload), each in results.items()
    ]
    machine = f"{os.cpu_count()} cores, {platform.system()} {platform.machine()}, Python {platform.python_version()}"
    if ("typescript-sdk", "read") in results:
        machine += f", Node {node_version()}"
    return {
        "machine": machine,
        "rounds": rounds,
        "connections": CONNECTIONS,
        "note": NOTE,
        "missing": missing,
        "results": rows,
    }


def _line_up(home: Home, peers: Sequence[str], running: ExitStack) -> tuple[list[Entrant], dict[str, str]]:
    def start(without: frozenset[str]) -> tuple[Stack, dict[str, Any]]:
        stack = scratch_stack(home, without, writes=False)
        stack.settings = stack.settings.model_copy(update=LIFTED | {"token_ttl": 86400})
        stack.start_method = "spawn"  # as it is deployed, and so that its memory is its own
        running.enter_context(stack).ready()
        tokens = finish(
            fetch_tokens(flow_login(stack.home, stack.urls["issuer"], "summary", "rep"), stack.urls["read"])
        )
        return stack, {
            "url": stack.urls["read"],
            "pid": stack.children["read"].process.pid,
            "token": tokens["access_token"],
        }

    (stack, hardened), (_, naive) = start(HARDENED), start(NAIVE)
    servers, missing = {"crmguard": hardened}, {}
    crm_token = finish(Person.sign_in(stack.home, stack.urls, "crm", "admin")).token
    for name in peers:
        try:
            with err.status(f"Installing and starting {name}"):
                url, pid = running.enter_context(
                    started(RIVALS[name](home.path / "peers" / name), stack.urls["crm"], crm_token)
                )
            servers[name] = {"url": url, "pid": pid, "token": "none"}
        except Missing as why:
            missing[name] = str(why)
    calls = {"read": [GET], "summary": [GET, NOTES]}
    entrants = [
        Entrant(name, workload, job | {"calls": calls[workload]})
        for workload in WORKLOADS
        for name, job in servers.items()
    ]
    return [*entrants, Entrant("naive stack", "summary", naive | {"calls": [SEARCH, NOTES]})], missing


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
        f"Medians (and ranges) of {report['rounds']} shuffled rounds, {CONNECTIONS} connections; p50 and p99 in ms."
    )
    busy = any(row["generator_load"]["median"] > 0.9 for row in report["results"])
    warning = ["Locust used a whole core, so it may have held the fastest server back."] * busy
    return Group(
        *parts,
        method,
        report["machine"] + ".",
        NOTE,
        *warning,
        *(f"Missing: {name}: {why}" for name, why in report["missing"].items()),
    )
