"""Prevents a host from being taken for a thief when its parallel calls each refresh with the same token."""

import time

from cachetools import TTLCache

from crmguard_mockcrm.issuer.clients import fingerprint

GRACE_SECONDS = 10
SETTLING_SECONDS = 2
"""A host's new refresh token is not replaced for this long. If one call of a batch had already replaced it, a slower
call would arrive with a token that is two steps old."""
PAUSE_SECONDS = 0.25
"""A host's refresh is answered this late, so that the 401s of its parallel calls arrive first. The TypeScript SDK 1.x
fails a call whose 401 arrives just after another call's refresh."""
MAX_REMEMBERED = 10_000


class Grace:
    """For a few seconds, a spent refresh token stands for the one that replaced it.

    Every repeat gets that same successor, so a sign-in never has two live refresh tokens. The successors are kept in
    memory only, because the database holds nothing but hashes.
    """

    def __init__(self) -> None:
        self._successors: TTLCache[str, tuple[str, float]] = TTLCache(MAX_REMEMBERED, GRACE_SECONDS)
        self._settled_at: TTLCache[str, float] = TTLCache(MAX_REMEMBERED, GRACE_SECONDS)

    def begin(self, spent: str, successor: str) -> None:
        # The cache's own clock stops while a laptop sleeps, so the end is also noted by the time of day.
        self._successors[fingerprint(spent)] = (successor, time.time() + GRACE_SECONDS)
        self._settled_at[fingerprint(successor)] = time.time() + SETTLING_SECONDS

    def is_settling(self, token: str) -> bool:
        return time.time() < self._settled_at.get(fingerprint(token), 0.0)

    def successor_of(self, token: str) -> str | None:
        successor, ends = self._successors.get(fingerprint(token), (None, 0.0))
        return successor if time.time() < ends else None
