"""What the proxies in front of the CRM and the issuer do: spells of trouble, and traps that time a kill."""

import asyncio
import random
import time
from collections import Counter
from dataclasses import dataclass, field

import jwt

from crmguard_benchmarks.chaos.schedule import Moment, Spell, Trouble
from crmguard_simulator import faults
from crmguard_simulator.company import SERVER_CLIENTS
from crmguard_simulator.faults import Fault, Forward, HangUp, Response

CRM_TIMEOUT = 1
STALL_SECONDS = 2 * CRM_TIMEOUT + 3
"""Long enough for the write server to have called a write lost."""
NONSENSE = [
    (200, b"<html>Down for maintenance</html>"),
    (200, b'{"object": "deal", "id": 48'),
    (200, b"\xff\xfe\x00"),
    (200, b"{}"),
    (200, b'{"items": 7, "applied": "yes", "allowed": [1], "access_token": 7, "keys": [], "version": "1"}'),
    (418, b'{"error": "teapot"}'),
    (500, b'{"error": "internal"}'),
]
FAULTS: dict[Trouble, list[Fault]] = {
    "slow": [faults.delayed(CRM_TIMEOUT * share) for share in (0.2, 0.5, 0.98)],
    "stalled": [faults.delayed(STALL_SECONDS)],
    "absent": [faults.absent],
    "nonsensical": [faults.answering(*each) for each in NONSENSE],
}


@dataclass
class Trap:
    """Waits for one request to the CRM from one replica of the victim."""

    victim: str
    replica: int
    moment: Moment
    taken: bool = False
    sprung: asyncio.Event = field(default_factory=asyncio.Event)
    over: asyncio.Event = field(default_factory=asyncio.Event)

    def fits(self, headers: dict[str, str]) -> bool:
        if self.moment != "mid-call":
            return "idempotency-key" in headers
        claims = jwt.decode(headers["authorization"].removeprefix("Bearer "), options={"verify_signature": False})
        return bool(claims["client_id"] == SERVER_CLIENTS[self.victim])

    async def __call__(self, headers: dict[str, str], forward: Forward) -> Response:
        self.taken = True
        answer = None if self.moment in ("write lost", "write late") else await forward(headers)
        self.sprung.set()
        if answer is not None and self.moment != "reply lost":
            return answer
        if self.moment == "write late":
            return await faults.delayed(STALL_SECONDS)(headers, forward)
        await self.over.wait()
        raise HangUp


class Meddler:
    """The fault of one proxy."""

    def __init__(self, seed: int) -> None:
        self.trap: Trap | None = None
        self.spoilt: Counter[str] = Counter()
        self.held = 0
        self._rng = random.Random(seed)
        self._spell: Spell | None = None
        self._until = 0.0

    def cast(self, spell: Spell) -> None:
        self._spell, self._until = spell, time.monotonic() + spell.seconds

    @property
    def troubled(self) -> bool:
        return time.monotonic() < self._until

    async def __call__(self, headers: dict[str, str], forward: Forward, replica: int = 0) -> Response:
        if (fault := self._fault_for(headers, replica)) is None:
            return await forward(headers)
        self.held += 1
        try:
            return await fault(headers, forward)
        finally:
            self.held -= 1

    def _fault_for(self, headers: dict[str, str], replica: int) -> Fault | None:
        if self.trap and not self.trap.taken and self.trap.replica == replica and self.trap.fits(headers):
            return self.trap
        if self._spell and self.troubled:
            # Writes are few, and they are where a fault can do lasting harm.
            share = max(self._spell.share, 0.5) if "idempotency-key" in headers else self._spell.share
            if self._rng.random() < share:
                self.spoilt[self._spell.trouble] += 1
                return self._rng.choice(FAULTS[self._spell.trouble])
        return None
