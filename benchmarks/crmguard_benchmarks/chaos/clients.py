"""Runs the agents and the approver, and gathers their account while they work."""

import asyncio
import os
from collections.abc import AsyncIterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, asynccontextmanager

from crmguard_benchmarks.chaos.approver import PAUSE_SECONDS, Approver
from crmguard_benchmarks.chaos.attempt import Attempt
from crmguard_benchmarks.load.preparing import on_duty
from crmguard_benchmarks.load.roster import Roster
from crmguard_benchmarks.load.running import locust_for
from crmguard_server.config.home import Home, SetupError


class Clients:
    def __init__(self, home: Home, roster: Roster) -> None:
        self.attempts: list[Attempt] = []
        self._home, self._roster = home, roster
        self._approver = Approver(self.attempts.append)
        self._locust: Future[None] = Future()

    @asynccontextmanager
    async def working(self, at_most_seconds: int) -> AsyncIterator[None]:
        cleanup, (theirs, ours) = ExitStack(), os.pipe()
        try:
            cleanup.callback(os.close, theirs)
            cleanup.callback(self._approver.close)
            thread = cleanup.enter_context(ThreadPoolExecutor(1))
            cleanup.callback(os.close, ours)
            self._locust = thread.submit(self._run_locust, theirs, at_most_seconds)
            cleanup.enter_context(on_duty(self._home, self._approver.decide_what_waits, PAUSE_SECONDS))
            yield
        finally:
            await asyncio.to_thread(cleanup.close)  # their last calls need the proxies, which run on this loop
        self._locust.result()

    def require_load(self) -> None:
        if self._locust.done():
            self._locust.result()
            raise SetupError("Locust ended before the last kill. Run it again on a less busy machine.")

    def _run_locust(self, stdin: int, seconds: int) -> None:
        options = ["--headless", "-u", str(len(self._roster.members)), "-r", "100", "-t", f"{seconds}s"]
        for line in locust_for(self._roster, "chaos.py,launched.py", *options, stdin=stdin, start_new_session=True):
            if "attempt" in line:
                self.attempts.append(attempt := Attempt(**line["attempt"]))
                self._approver.overhear(attempt)
            for crash in line.get("crashes", ()):
                raise SetupError(f"A client crashed, so the clients' account is not whole: {crash}")
