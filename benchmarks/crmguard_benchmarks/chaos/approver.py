"""The person on duty in a chaos run, who approves most proposals, rejects some, and takes some approvals back."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from itertools import cycle
from typing import Any

import httpx2

from crmguard_benchmarks.chaos.attempt import Attempt
from crmguard_benchmarks.load.preparing import APPROVER
from crmguard_server.config.home import SetupError
from crmguard_simulator.people import Person

PAUSE_SECONDS = 0.1
VERDICTS = ("approve", "race", "approve", "reject", "approve", "race", "approve", "withdraw")
"""Given in turn. `withdraw` takes its approval back at once, and `race` when the agent is about to execute."""


class Approver:
    def __init__(self, record: Callable[[Attempt], None]) -> None:
        self._record, self._verdicts = record, cycle(VERDICTS)
        self._to_race: dict[str | None, tuple[Person, dict[str, Any]]] = {}
        self._threads = ThreadPoolExecutor(4)
        self._races: list[Future[None]] = []

    async def decide_what_waits(self, desk: Person, ended: Callable[[], bool]) -> None:
        waiting = await self._recorded("list", None, desk.ask("GET", "/api/proposals"))
        for proposal in waiting["items"]:
            if not ended():
                await self._decide(desk, proposal, next(self._verdicts))

    def overhear(self, call: Attempt) -> None:
        """An agent that has its approval token executes next, so a withdrawal sent now races with that."""
        if call.got_token and call.proposal_id in self._to_race:
            withdrawal = self._withdraw(*self._to_race.pop(call.proposal_id))
            self._races.append(self._threads.submit(asyncio.run, withdrawal))

    def close(self) -> None:
        self._threads.shutdown()
        for race in self._races:
            race.result()

    async def _decide(self, desk: Person, proposal: dict[str, Any], verdict: str) -> None:
        if verdict == "race":
            self._to_race[proposal["proposal_id"]] = desk, proposal
        decision = "reject" if verdict == "reject" else "approve"
        await self._recorded(decision, proposal["proposal_id"], desk.decide(proposal, decision))
        if verdict == "withdraw":
            await self._withdraw(desk, proposal)

    async def _withdraw(self, desk: Person, proposal: dict[str, Any]) -> None:
        with suppress(SetupError):  # it came too late, or met a fault
            await self._recorded("withdraw", proposal["proposal_id"], desk.withdraw(proposal))

    async def _recorded(self, verb: str, proposal_id: str | None, request: Awaitable[Any]) -> Any:
        attempt = Attempt("desk", APPROVER, verb, time.time(), 0, "no_answer", None, proposal_id=proposal_id)
        try:
            answer = await request
            attempt.code = None
            return answer
        except SetupError as error:
            if not isinstance(error.__context__, httpx2.TransportError):
                attempt.code = "turned_away"
            raise
        finally:
            attempt.ended = time.time()
            self._record(attempt)
