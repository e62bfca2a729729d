"""Prevents a host from being taken for a thief when its parallel calls each refresh with the same token."""

import time

from cachetools import TTLCache

from crmguard_mockcrm.issuer.clients import fingerprint

GRACE_SECONDS = 10
MAX_REMEMBERED = 10_000


class Grace:
    """For a few seconds, a spent refresh token stands for the one that replaced it.

    Every repeat gets that same successor, so a sign-in never has two live refresh tokens. The successors are kept in
    memory only, because the database holds nothing but hashes.
    """

    def __init__(self) -> None:
        self._successors: TTLCache[str, tuple[str, float]] = TTLCache(MAX_REMEMBERED, GRACE_SECONDS)

    def begin(self, spent: str, successor: str) -> None:
        # The cache's own clock stops while a laptop sleeps, so the end is also noted by the time of day.
        self._successors[fingerprint(spent)] = (successor, time.time() + GRACE_SECONDS)

    def successor_of(self, token: str) -> str | None:
        successor, ends = self._successors.get(fingerprint(token), (None, 0.0))
        return successor if time.time() < ends else None
