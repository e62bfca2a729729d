"""Measures what the guards add to a read from Tryton: `python -m examples.tryton.benchmark`."""

import asyncio
import json
import os
import random
import statistics
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable
from contextlib import closing
from pathlib import Path

import aiohttp
import click

from examples.tryton.client import access_token
from examples.tryton.connector import OPPORTUNITY, STAFF_SECONDS, asked_of, path_of
from examples.tryton.install import HERE, install
from examples.tryton.programs import Programs, free_addresses
from examples.tryton.stack import ANN, CRMGUARD, SUMMARY_CLIENT, Stack, started

Read = Callable[[], Awaitable[None]]
VERSION = "2026-07-28"
WARM_UP = 30


@click.command()
@click.option("--rounds", default=1000, show_default=True, type=click.IntRange(1, 10_000), help="Reads in a row.")
@click.option("--lone", default=10, show_default=True, type=click.IntRange(1, 100), help="Reads after a pause.")
def main(rounds: int, lone: int) -> None:
    """Read one opportunity, directly, through a bare relay and through crmguard, on a stack of its own."""
    install()
    with (
        tempfile.TemporaryDirectory() as scratch,
        started(Path(scratch) / "run") as (stack, _),
        closing(Programs(stack.folder)) as programs,
    ):
        # Every guard runs in this read server. Only its two allowances are raised, so that it refuses no call.
        address, relay = free_addresses(2)
        raised = {"CRMGUARD_RATE_LIMIT": "100000", "CRMGUARD_ROW_BUDGET": "100000"}
        command = [str(CRMGUARD), "serve", "read", "--port", address.rpartition(":")[2]]
        programs.start("measured", command, stack.variables | raised)
        programs.start(
            "relay", [sys.executable, "-I", HERE / "relay.py", stack.urls["tryton"], relay.rpartition(":")[2]], {}
        )
        programs.wait_for(address)
        programs.wait_for(relay)
        asyncio.run(measure(stack, f"{address}/mcp", relay, rounds, lone))


async def measure(stack: Stack, url: str, relay: str, rounds: int, lone: int) -> None:
    token = await access_token(stack, "read", SUMMARY_CLIENT, ANN)
    async with aiohttp.ClientSession() as http:
        reads = {
            "direct": direct_read(http, stack, stack.urls["tryton"]),
            "relayed": direct_read(http, stack, relay),
            "guarded": guarded_read(http, url, token),
        }
        await timed(reads, WARM_UP, pause=0)
        report("In a row", await timed(reads, rounds, pause=0))
        report("After a pause", await timed(reads, lone, pause=STAFF_SECONDS + 0.1))
    click.echo(f"The load average was {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores.")


def direct_read(http: aiohttp.ClientSession, stack: Stack, tryton: str) -> Read:
    """The request that the connector itself sends."""
    key = json.loads((stack.folder / "keys.json").read_bytes())[ANN]
    url = f"{tryton}/rest/model/{path_of(OPPORTUNITY, 1)}"
    fields = [("f", field) for field in asked_of(OPPORTUNITY)]

    async def read() -> None:
        async with http.get(url, params=fields, headers={"Authorization": f"Bearer {key}"}) as response:
            assert (await response.json())["id"] == 1

    return read


def guarded_read(http: aiohttp.ClientSession, url: str, token: str) -> Read:
    headers = {
        "Authorization": f"Bearer {token}",
        "Accept": "application/json, text/event-stream",
        "MCP-Protocol-Version": VERSION,
        "Mcp-Method": "tools/call",
        "Mcp-Name": "opportunity_get",
    }
    meta = {"io.modelcontextprotocol/protocolVersion": VERSION, "io.modelcontextprotocol/clientCapabilities": {}}
    call = {"name": "opportunity_get", "arguments": {"opportunity_id": 1}, "_meta": meta}
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}

    async def read() -> None:
        async with http.post(url, json=message, headers=headers) as response:
            assert (await response.json())["result"]["structuredContent"]["opportunity_id"] == 1

    return read


async def timed(reads: dict[str, Read], count: int, pause: float) -> dict[str, list[float]]:
    """They take turns, so that whatever else the machine does slows them alike."""
    milliseconds: dict[str, list[float]] = {name: [] for name in reads}
    for _ in range(count):
        for name in random.sample(list(reads), len(reads)):
            await asyncio.sleep(pause)
            began = time.perf_counter()
            await reads[name]()
            milliseconds[name].append(1000 * (time.perf_counter() - began))
    return milliseconds


def report(title: str, milliseconds: dict[str, list[float]]) -> None:
    medians = {name: statistics.median(times) for name, times in milliseconds.items()}
    click.echo(title)
    for name, median in medians.items():
        click.echo(f"  {name:<8}{median:6.1f} ms  {median / medians['direct'] - 1:+5.0%}")


if __name__ == "__main__":
    main()
