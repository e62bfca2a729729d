"""The issuer's public keys, followed as it rotates and withdraws them."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable
from typing import Any

from crmguard_server.auth.key_set import SigningKey, usable_keys
from crmguard_server.auth.notices import tell_operator
from crmguard_server.issuer import IssuerUnavailable
from crmguard_server.refusal import Refusal

KEY_SECONDS = 10
"""The longest that a withdrawn key is trusted, and so a token that it signed, as long as the issuer answers."""
REFETCH_SECONDS = 0.1
"""Tokens with made-up key ids must not become a flood of requests to the issuer."""
PATIENCE_SECONDS = 1
"""An issuer that takes longer is away, and the keys that it last published stay in use."""


class SigningKeys:
    """One fetch runs at a time, in a task of its own, and all who need it share it."""

    def __init__(self, fetch: Callable[[], Awaitable[list[Any]]]) -> None:
        self.withdrawals = 0
        """Rises when a key goes. What was verified or issued at a lower count can no longer be relied on."""
        self.checked_at = self.due = -math.inf
        """Between these `keep_fresh` has no work. They are by the wall clock: the monotonic one stops in sleep."""
        self._fetch = fetch
        self._keys: dict[str | None, SigningKey] = {}
        self._started = self._checked = -math.inf
        self._fetching: asyncio.Task[bool] | None = None

    async def keep_fresh(self) -> None:
        """A busy server fetches ahead, in the background. Only after a quiet spell does a caller wait."""
        now = time.time()
        if self.checked_at <= now < self.due:
            return
        fetching = self._shared_fetch()
        patience = self._started + PATIENCE_SECONDS - time.monotonic()
        if patience > 0 and not self.checked_at <= now < self.checked_at + KEY_SECONDS:
            await asyncio.wait([fetching], timeout=patience)

    async def find(self, key_id: str | None, *, afresh: bool = False) -> SigningKey | None:
        """A key may be newer than any fetch so far, so only one that began after this call can say that it is not."""
        asked = time.monotonic()
        while (afresh or key_id not in self._keys) and self._checked <= asked:
            if not await asyncio.shield(self._shared_fetch()):
                raise IssuerUnavailable
        return self._keys.get(key_id)

    def _shared_fetch(self) -> asyncio.Task[bool]:
        if self._fetching is None or self._fetching.done():
            self._started = max(time.monotonic(), self._started + REFETCH_SECONDS)
            self._fetching = asyncio.create_task(self._refresh())
        return self._fetching

    async def _refresh(self) -> bool:
        await asyncio.sleep(self._started - time.monotonic())
        asked = time.monotonic(), time.time()
        try:
            published = await self._fetch()
        except Refusal:
            self._note_check(time.monotonic(), time.time())
            return False
        keys = usable_keys(published)
        if published and not keys:
            tell_operator("None of the issuer's keys is an RSA, EC or EdDSA key for signing. Every token is refused.")
        if any(keys.get(name) != known for name, known in self._keys.items()):
            self.withdrawals += 1
        self._keys = keys
        self._note_check(*asked)
        return True

    def _note_check(self, monotonic: float, wall: float) -> None:
        self._checked, self.checked_at, self.due = monotonic, wall, wall + KEY_SECONDS / 2
