"""A token bucket for each caller."""

import time
from collections.abc import Hashable

from cachetools import LRUCache


class Throttle:
    def __init__(self, per_second: float, burst: float) -> None:
        self._rate, self._burst = per_second, burst
        self._buckets: LRUCache[Hashable, list[float]] = LRUCache(100_000)

    def wait(self, caller: Hashable) -> float:
        """Take one turn and return 0, or return the seconds until there is one."""
        now = time.monotonic()
        bucket = self._buckets.get(caller) or self._buckets.setdefault(caller, [self._burst, now])
        turns = min(self._burst, bucket[0] + (now - bucket[1]) * self._rate)
        bucket[:] = (turns - 1 if turns >= 1 else turns), now
        return max(0, (1 - turns) / self._rate)
