"""Archives a log of a million entries while agents call, and finds the longest that a call was held up.

`make speed` runs it on SQLite. With the argument `postgres` it runs on a throw-away PostgreSQL.
"""

import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from crmguard_benchmarks.big_log import build
from crmguard_benchmarks.speed import RAISED, Caller
from crmguard_benchmarks.timing import Figure, report, timed
from crmguard_server.config.home import Home
from crmguard_simulator.postgres import scratch_cluster
from crmguard_simulator.stack import Stack

AGENTS, PAUSE_SECONDS = 4, 0.01


def longest_call(stack: Stack, done: threading.Event) -> float:
    call, longest = Caller(stack, "read").repeatable("deal_get", deal_id=4821), 0.0
    while not done.wait(PAUSE_SECONDS):
        started = time.perf_counter()
        call()
        longest = max(longest, time.perf_counter() - started)
    return longest


def figures(folder: Path, *, on_postgres: bool) -> Iterator[Figure]:
    home, archive, done = Home(folder / "home"), folder / "archive.zip", threading.Event()
    with ExitStack() as running:
        cluster = running.enter_context(scratch_cluster()) if on_postgres else None
        url = cluster.new_database() if cluster else ""
        build(home.path, url)
        home.settings.write_text(f'database_url = "{url}"')
        stack = running.enter_context(Stack(home, RAISED.model_copy(update={"database_url": url}))).ready()
        with ThreadPoolExecutor(AGENTS) as threads:
            agents = [threads.submit(longest_call, stack, done) for _ in range(AGENTS)]
            try:
                owner = ["--owner-url", cluster.as_owner(url)] if cluster else []
                seconds, memory = timed(home.path, "audit", "archive", str(archive), *owner)
            finally:
                done.set()
        yield Figure("audit archive", seconds, None, "s")
        yield Figure("  memory", memory, 200, "MB")
        yield Figure("  the longest call meanwhile", max(agent.result() for agent in agents), 1, "s")
        yield Figure("  the archive", archive.stat().st_size / 1e6, None, "MB")
        if not on_postgres:
            yield Figure("  the log afterwards", home.state.stat().st_size / 1e6, None, "MB")
        for question in ("runs --limit 1", "person 2125", "verify"):
            yield Figure(f"then audit {question}", timed(home.path, "audit", *question.split())[0], None, "s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        report(figures(Path(scratch), on_postgres=sys.argv[1:] == ["postgres"]))
