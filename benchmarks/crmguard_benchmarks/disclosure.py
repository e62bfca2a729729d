"""What it costs a read to remember whose records were delivered: one server with that rule, and one without."""

import http.client
import multiprocessing
import shutil
import socket
import tempfile
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import psutil

from crmguard_benchmarks.speed import RAISED, Caller, medians
from crmguard_server.config.home import Home
from crmguard_server.config.settings import Settings
from crmguard_server.runtime.serving import listen, serve
from crmguard_server.transport.app import open_app
from crmguard_simulator.stack import Stack
from crmguard_simulator.weakened.servers import REAL

DROPPED = {"with": (), "without": ("owners", "disclosure")}
TURNS, CALLS = 200, 20


def serve_reads(dropped: tuple[str, ...], settings: Settings, home: Home, listener: socket.socket) -> None:
    guards = {name: guard for name, guard in REAL["read"].guards.items() if name not in dropped}
    serve(open_app(replace(REAL["read"], guards=guards), settings, home), [listener], lambda server: None)


def processor_seconds(stack: Stack, folder: Path) -> dict[str, float]:
    """The two take short turns, so that the machine's noise falls on both alike."""
    calls, processes = {}, {}
    with ExitStack() as cleanup:
        for name, dropped in DROPPED.items():
            shutil.copytree(stack.home.path / "secrets", folder / name / "secrets")
            listener = cleanup.enter_context(listen(0))
            arguments = (dropped, stack.settings, Home(folder / name), listener)
            server = multiprocessing.get_context("spawn").Process(target=serve_reads, args=arguments)
            server.start()
            cleanup.callback(server.join)
            cleanup.callback(server.terminate)
            caller = Caller(stack, "read")
            caller.connection = http.client.HTTPConnection(*listener.getsockname())
            calls[name], processes[name] = caller.repeatable("deal_get", deal_id=4821), psutil.Process(server.pid)
        medians(calls, rounds=200)
        before = {name: sum(process.cpu_times()[:2]) for name, process in processes.items()}
        for name in [*calls] * TURNS:
            medians({name: calls[name]}, rounds=CALLS)
        return {name: sum(process.cpu_times()[:2]) - before[name] for name, process in processes.items()}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, Stack(Home(Path(scratch) / "home"), RAISED) as running:
        spent = processor_seconds(running.ready(), Path(scratch))
    print(f"The rule on held text adds {spent['with'] / spent['without'] - 1:.1%} to the server's CPU for deal_get.")
