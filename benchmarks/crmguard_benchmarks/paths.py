"""What one user waits for: a read in each era and over stdio, a write, a gated write, and a stdio server's start."""

import asyncio
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from statistics import median

import httpx2

from crmguard_benchmarks.bench.rivals import PEERS
from crmguard_benchmarks.load.profiles import LIFTED
from crmguard_benchmarks.speed import RAISED, Caller, medians
from crmguard_benchmarks.timing import Figure, report
from crmguard_benchmarks.wire import INITIALIZE, INITIALIZED, message, older_tool_call
from crmguard_mockcrm.database import connect
from crmguard_server.config.home import Home
from crmguard_simulator.commands.connect import STDIO_COMMAND
from crmguard_simulator.logins import stdio_credential
from crmguard_simulator.people import Person
from crmguard_simulator.stack import Stack

CALLS, GATED_WRITES, STARTS = 300, 30, 9
BARE = "a bare SDK server"


class Host:
    """A client of the older era, at the pipes of a server that it has started."""

    def __init__(self, server: subprocess.Popen[bytes]) -> None:
        assert server.stdin
        assert server.stdout
        self._to_server, self._from_server = server.stdin, server.stdout
        self._ask(INITIALIZE)
        self._to_server.write(INITIALIZED + b"\n")

    def tools(self) -> list[str]:
        return [tool["name"] for tool in json.loads(self._ask(message("tools/list")))["result"]["tools"]]

    def call(self, tool: str, **arguments: object) -> bytes:
        return self._ask(message("tools/call", name=tool, arguments=arguments))

    def _ask(self, line: bytes) -> bytes:
        self._to_server.write(line + b"\n")
        self._to_server.flush()
        return self._from_server.readline()


@contextmanager
def hosting(command: list[str], variables: dict[str, str]) -> Iterator[Host]:
    with subprocess.Popen(command, env=os.environ | variables, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        yield Host(server)


def stdio_variables(stack: Stack, server: str) -> dict[str, str]:
    credential = asyncio.run(stdio_credential(stack.home, stack.urls, "pipeline", "rep", server))
    limits = {f"CRMGUARD_{name.upper()}": str(value) for name, value in LIFTED.items()}
    return limits | {"CRMGUARD_HOME": str(stack.home.path), "CRMGUARD_CREDENTIAL": credential}


def figures(folder: Path) -> Iterator[Figure]:
    with Stack(Home(folder), RAISED) as stack:
        yield from lone_calls(stack.ready())
        yield from gated_write(stack)
        yield from stdio_starts(stack)


def lone_calls(stack: Stack, rounds: int = CALLS) -> Iterator[Figure]:
    serial = iter(range(rounds))
    with (
        closing(Caller(stack, "read")) as newer,
        closing(Caller(stack, "read", era=older_tool_call)) as older,
        closing(Caller(stack, "write")) as writer,
        hosting([*STDIO_COMMAND, "read"], stdio_variables(stack, "read")) as host,
    ):
        calls = {
            "newer": lambda: newer.call("deal_get", deal_id=4821),
            "older": lambda: older.call("deal_get", deal_id=4821),
            "stdio": lambda: host.call("deal_get", deal_id=4821),
            "write": lambda: writer.call("deal_set_next_step", deal_id=4821, next_step=f"Step {next(serial)}"),
        }
        took = medians(calls, rounds)
    yield Figure("a lone deal_get over HTTP", took["newer"], None, "ms")
    yield Figure("  in the older era, against that", took["older"] / took["newer"], 1.1, "×")
    yield Figure("  over stdio, against that", took["stdio"] / took["newer"], 1.5, "×")
    yield Figure("  an ungated write, against that", took["write"] / took["newer"], 4, "×")


def gated_write(stack: Stack, rounds: int = GATED_WRITES) -> Iterator[Figure]:
    """Five requests: the agent proposes, the approver looks and approves, the agent asks and executes."""
    with closing(connect(stack.company.crm_database)) as db:
        still_open = "SELECT id FROM deals WHERE owner_id = 'rep' AND id != 4821 AND stage NOT IN ('won', 'lost')"
        deals = iter([deal for (deal,) in db.execute(still_open)])
    approver = asyncio.run(Person.sign_in(stack.home, stack.urls, "desk", "duty"))
    headers = {"Authorization": f"Bearer {approver.token}"}
    with (
        closing(Caller(stack, "write")) as agent,
        closing(Caller(stack, "read")) as reader,
        httpx2.Client(base_url=f"{approver.url}/api/proposals", headers=headers, trust_env=False) as desk,
    ):

        def close_a_deal() -> bytes:
            proposed = agent.data("deal_close", deal_id=next(deals), outcome="won", reason="They have signed.")
            proposal_id = proposed["proposal_id"]
            digest = desk.get(proposal_id).raise_for_status().json()["digest"]
            desk.post(f"{proposal_id}/decision", json={"decision": "approve", "digest": digest}).raise_for_status()
            approved = agent.data("proposal_get", proposal_id=proposal_id)
            ticket = {name: approved[name] for name in ("proposal_id", "approval_token", "idempotency_key")}
            return agent.call("proposal_execute", **ticket)

        took = medians({"gated": close_a_deal, "read": lambda: reader.call("deal_get", deal_id=4821)}, rounds)
    yield Figure("a gated write, from proposal to execution", took["gated"], None, "ms")
    yield Figure("  against deal_get", took["gated"] / took["read"], None, "×")


def stdio_starts(stack: Stack, rounds: int = STARTS) -> Iterator[Figure]:
    """From starting the process until it has listed its tools. The servers take turns."""
    read, write = stdio_variables(stack, "read"), stdio_variables(stack, "write")
    servers = {
        BARE: ([sys.executable, str(PEERS / "bare_stdio.py")], {}),
        "the read server of `connect`": ([*STDIO_COMMAND, "read"], read),
        "the write server of `connect`": ([*STDIO_COMMAND, "write"], write),
        "`serve read --stdio`": ([sys.executable, "-m", "crmguard_server.commands", "serve", "read", "--stdio"], read),
    }
    seconds: dict[str, list[float]] = {name: [] for name in servers}
    for _ in range(rounds):
        for name, (command, variables) in servers.items():
            started = time.perf_counter()
            with hosting(command, variables) as host:
                if not host.tools():
                    raise SystemExit(f"{name} listed no tool")
                seconds[name].append(time.perf_counter() - started)
    bare = seconds.pop(BARE)
    yield Figure(f"{BARE} lists its tools over stdio", median(bare), None, "s")
    for name, each in seconds.items():
        ratios = [ours / theirs for ours, theirs in zip(each, bare, strict=True)]
        yield Figure(f"  {name}, against that", median(ratios), 1.25, "×")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        report(figures(Path(scratch)))
