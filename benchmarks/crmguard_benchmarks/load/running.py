"""Runs Locust against a stack, and follows its tests."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from functools import partial
from pathlib import Path
from typing import Any

import psutil

from crmguard_benchmarks.load.outcome import Outcome, beyond_the_budget, reconcile
from crmguard_benchmarks.load.roster import Roster
from crmguard_server.commands.terminal import err
from crmguard_server.config.home import Home, SetupError, read_json
from crmguard_server.config.settings import load_settings
from crmguard_server.evidence.reader import Log
from crmguard_server.runtime.stopping import noting_stops
from crmguard_simulator.stack import Stack

LOCUSTFILES = Path(__file__).parent.parent / "locustfiles"


def locust(files: str, *options: str, **how: Any) -> Iterator[dict[str, Any]]:
    """Each line of JSON that the locustfiles print. Commas part their names, and `how` goes to `Popen`."""
    paths = ",".join(str(LOCUSTFILES / name) for name in files.split(","))
    command = [sys.executable, "-m", "locust", "-f", paths, "--loglevel", "ERROR", "--only-summary", *options]
    how.setdefault("stdin", subprocess.DEVNULL)
    with (
        tempfile.TemporaryFile("w+") as complaints,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=complaints, text=True, **how) as process,
    ):
        assert process.stdout is not None
        printed = False
        try:
            while True:
                with suppress(KeyboardInterrupt):  # Locust gets the Ctrl-C too, and ends with its results
                    if not (line := process.stdout.readline()):
                        break
                    if line.startswith("{"):
                        said = json.loads(line)
                        printed = printed or "idle" not in said
                        yield said
        finally:
            process.terminate()
        if not printed:
            complaints.seek(0)
            raise SetupError(
                f"Locust stopped without a result: {(complaints.read().strip().splitlines() or ['?'])[-1]}"
            )


def locust_for(roster: Roster, files: str, *options: str, **how: Any) -> Iterator[dict[str, Any]]:
    with tempfile.TemporaryDirectory() as private:
        (path := Path(private, "roster.json")).write_text(roster.model_dump_json(), encoding="utf-8")
        yield from locust(files, "--roster", str(path), "--stop-timeout", "30", *options, **how)


def run(files: str, target: Stack | Home, roster: Roster, options: Sequence[str], title: str) -> Generator[Outcome]:
    """Each test as soon as it stops. There is one, unless a person starts them in Locust's page.

    The target is a stack of the test's own, or the home in which somebody else's is running.
    """
    if isinstance(target, Stack):
        home, settings, restart = target.home, target.settings, partial(_restart_servers, target)
    else:
        home, settings, restart = target, load_settings(target), None
    samples: list[dict[str, float]] = []
    with closing(Log(home.state, settings.database_url)) as log, noting_stops() as stops, err.status(title) as status:
        first, tests, page = log.last_seq(), 0, None
        for line in _until_stopped(stops, roster, files, "--host", roster.urls["read"], *options):
            if "problem" in line:
                raise SetupError(line["problem"])
            if "page" in line:
                page = line["page"]
                err.print(f"Start a test at {page}", soft_wrap=True)
                err.print("Each test gets its verdict when it stops. Press Ctrl-C here to finish.")
                status.update(f"{title}: no test is running")
            elif "at" in line:
                samples.append(_measured(line, samples, home))
                live = "{users} users, {rate:,.0f} calls/s, p99 {p99:.0f} ms, {errors} failures".format(**samples[-1])
                status.update(f"{title}: {live}")
                if not err.is_terminal and len(samples) % 10 == 0:
                    err.print(f"{title}: {live}")
            elif "totals" in line:
                status.update(f"{title}: reconciling with the audit log")
                outcome = Outcome(**line["totals"], samples=samples)
                outcome.violations = outcome.counted("violation: ")
                if excess := beyond_the_budget(line["ledger"], settings.row_budget, settings.budget_window):
                    outcome.violations["rows beyond the budget"] = excess
                reconcile(outcome, log, first, roster, restart)
                outcome.interrupted = bool(stops)
                first, tests, samples = log.last_seq(), tests + 1, []
                status.stop()
                yield outcome
                if page and not stops:
                    err.print(f"Start another test at {page} or press Ctrl-C here to finish.", soft_wrap=True)
                status.update(f"{title}: no test is running")
                status.start()
    if samples:
        raise SetupError("Locust ended in the middle of a test, so there is no verdict on it. Run it again.")
    if not tests:
        raise SetupError("No user ever ran, so there is no verdict.")


def _until_stopped(stops: list[int], roster: Roster, files: str, *options: str) -> Iterator[dict[str, Any]]:
    """Locust's lines, of which one comes each second. A Ctrl-C would make its workers drop their counts."""
    theirs, ours = os.pipe()
    with ExitStack() as their_end, ExitStack() as our_end:
        their_end.callback(os.close, theirs)
        our_end.callback(os.close, ours)
        for line in locust_for(roster, f"{files},launched.py", *options, stdin=theirs, start_new_session=True):
            if stops:
                our_end.close()
            yield line


def _measured(sample: dict[str, float], earlier: Sequence[dict[str, float]], home: Home) -> dict[str, float]:
    """The rate is taken over a second at least, since a test's first and last samples can be far shorter."""
    calls = max(sample["calls"] - (earlier[-1]["calls"] if earlier else 0), 0)
    rate = earlier[-1]["rate"] if earlier and sample["seconds"] < 0.9 else calls / max(sample["seconds"], 1)
    return sample | {"rate": rate, "memory": _megabytes(home)}


def _restart_servers(stack: Stack) -> None:
    for server in stack.children.keys() & {"read", "write"}:
        stack.restart(server, **stack.children[server].changed_settings)


def _megabytes(home: Home) -> float:
    try:
        return psutil.Process(read_json(home.stack)["pids"]["read"]).memory_info().rss / 1e6
    except (psutil.NoSuchProcess, FileNotFoundError):  # `crmguard serve` has taken its place, or the stack is down
        return 0
