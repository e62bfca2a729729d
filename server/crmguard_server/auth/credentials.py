"""The tokens that this server shows to the CRM. The caller's own token is never one of them."""

import time

import anyio
from cachetools import LRUCache

from crmguard_server.auth.signing_keys import SigningKeys
from crmguard_server.issuer import Issuer, IssuerUnavailable
from crmguard_server.refusal import Refusal
from crmguard_server.tokens import Caller


class RenewedToken:
    """One token from the issuer, fetched when first needed, and again before it expires or when a key has gone."""

    def __init__(self, issuer: Issuer, keys: SigningKeys, **form: str) -> None:
        self._issuer, self._keys, self._form = issuer, keys, form
        self._token: str | None = None
        self._until = 0.0
        self._withdrawals = 0
        self._failures = 0
        self._fetching = anyio.Lock()

    async def get(self) -> str | None:
        """`None` if the issuer refuses."""
        now = time.monotonic()
        if self._keys.due <= now:
            await self._keys.keep_fresh()
        if self._until <= now or self._withdrawals != self._keys.withdrawals:
            await self._renew()
        return self._token

    def forget(self) -> None:
        self._until = 0.0

    async def _renew(self) -> None:
        failures = self._failures
        async with self._fetching:
            # Those who queued behind a fetch share its failure, or each would wait out a timeout in turn.
            if self._failures != failures:
                raise IssuerUnavailable
            asked, withdrawals = time.monotonic(), self._keys.withdrawals
            if self._until <= asked or self._withdrawals != withdrawals:
                try:
                    self._token, seconds = await self._issuer.token(**self._form) or (None, 0)
                except Refusal:
                    self._failures += 1
                    raise
                self._until, self._withdrawals = asked + seconds - 2, withdrawals


class Credentials:
    """For a CRM that takes the issuer's tokens. Nothing is fetched until a connector asks."""

    def __init__(self, issuer: Issuer, keys: SigningKeys, crm_audience: str) -> None:
        self.issuer, self.crm_audience, self._keys = issuer, crm_audience, keys
        self._exchanged: LRUCache[str, RenewedToken] = LRUCache(10_000)
        self._own = RenewedToken(issuer, keys, grant_type="client_credentials", resource=crm_audience)

    async def for_caller(self, caller: Caller) -> str:
        """Trade the caller's token (RFC 8693) for one that names the same account and person, and is no wider."""
        renewed = self._exchanged.get(caller.token)
        if renewed is None:
            renewed = self._exchanged[caller.token] = RenewedToken(
                self.issuer,
                self._keys,
                grant_type="urn:ietf:params:oauth:grant-type:token-exchange",
                subject_token=caller.token,
                subject_token_type="urn:ietf:params:oauth:token-type:access_token",
                resource=self.crm_audience,
            )
        token = await renewed.get()
        if token is None:
            raise await self.why_refused(caller, "issuer")
        return token

    async def for_server(self, *, afresh: bool = False) -> str:
        """The service's own token, which names no person."""
        if afresh:
            self._own.forget()
        token = await self._own.get()
        if token is None:
            raise await self.why_refused(None, "issuer")
        return token

    async def why_refused(self, caller: Caller | None, system: str = "crm") -> Refusal:
        """A token that expires or loses its key in mid-call earns the usual challenge, so that the client refreshes."""
        if caller and caller.expired:
            return Refusal("token_expired", "The token has expired. Refresh it and try again.", stopped_at=system)
        if caller and await self._keys.find(caller.key_id, afresh=True) is None:
            return Refusal("invalid_token", "The token's key was withdrawn. Refresh and try again.", stopped_at=system)
        message = f"The {system} does not accept this server's credentials. Tell the person to ask an administrator."
        return Refusal("access_denied", message, stopped_at=system)
