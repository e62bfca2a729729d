"""The tokens that this server shows to the CRM. The caller's own token is never one of them."""

import time
from collections.abc import Awaitable, Callable

import anyio
from cachetools import LRUCache

from crmguard_server.issuer import Issuer
from crmguard_server.refusal import Refusal
from crmguard_server.signing_keys import unavailable
from crmguard_server.tokens import Caller

Credential = Callable[[Caller], Awaitable[str]]


class RenewedToken:
    """One token from the issuer, fetched when first needed, and again before it expires or when a key has gone."""

    def __init__(self, issuer: Issuer, **form: str) -> None:
        self._issuer, self._form = issuer, form
        self._token: str | None = None
        self._until = 0.0
        self._withdrawals = 0
        self._failures = 0
        self._fetching = anyio.Lock()

    async def get(self) -> str | None:
        keys, now = self._issuer.keys, time.monotonic()
        if keys.due <= now:
            await keys.keep_fresh()
        if self._until <= now or self._withdrawals != keys.withdrawals:
            await self._renew()
        return self._token

    def forget(self) -> None:
        self._until = 0.0

    async def _renew(self) -> None:
        failures = self._failures
        async with self._fetching:
            # Those who queued behind a fetch share its failure, or each would wait out a timeout in turn.
            if self._failures != failures:
                raise unavailable()
            asked, withdrawals = time.monotonic(), self._issuer.keys.withdrawals
            if self._until <= asked or self._withdrawals != withdrawals:
                try:
                    self._token, seconds = await self._issuer.token(**self._form) or (None, 0)
                except Refusal:
                    self._failures += 1
                    raise
                self._until, self._withdrawals = asked + seconds - 2, withdrawals


def exchange(issuer: Issuer, crm_url: str) -> Credential:
    """Trade each caller's token (RFC 8693) for one that names the same account and person, and is no wider."""
    exchanged: LRUCache[str, RenewedToken] = LRUCache(10_000)

    async def token_for(caller: Caller) -> str:
        renewed = exchanged.get(caller.token)
        if renewed is None:
            renewed = exchanged[caller.token] = RenewedToken(
                issuer,
                grant_type="urn:ietf:params:oauth:grant-type:token-exchange",
                subject_token=caller.token,
                subject_token_type="urn:ietf:params:oauth:token-type:access_token",
                resource=crm_url,
            )
        token = await renewed.get()
        if token is None:
            raise await why_refused(caller, "issuer")
        return token

    return token_for


async def why_refused(caller: Caller | None, system: str) -> Refusal:
    """A token that expires or loses its key in mid-call earns the usual challenge, so that the client refreshes."""
    if caller and caller.expired:
        return Refusal("token_expired", "The token has expired. Refresh it and try again.", stopped_at=system)
    if caller and await caller.key_withdrawn():
        return Refusal("invalid_token", "The token's key was withdrawn. Refresh and try again.", stopped_at=system)
    message = f"The {system} does not accept this server's credentials. Tell the person to ask an administrator."
    return Refusal("access_denied", message, stopped_at=system)
