"""Time that a test moves, where it would otherwise race it or wait for it."""

import asyncio
import time
from types import SimpleNamespace

import uvicorn.server


class Clock:
    """The wall clock of the tests' own process, and so of every `Site`. The CRM and the issuer keep the true time."""

    def __init__(self, monkeypatch):
        self._ahead, true_time = 0, time.time
        monkeypatch.setattr(time, "time", lambda: true_time() + self._ahead)

    def advance(self, seconds):
        self._ahead += seconds

    def advance_to(self, moment):
        self.advance(moment - time.time())


def hurry_uvicorn(monkeypatch):
    """Uvicorn sleeps twice for a tenth of a second on its way to a stop, which is longer than most tests take."""

    async def sleep(seconds):
        await asyncio.sleep(seconds / 10)

    monkeypatch.setattr(uvicorn.server, "asyncio", SimpleNamespace(**vars(asyncio) | {"sleep": sleep}))
