"""The tokens that this server shows to the CRM. The caller's own token is never one of them."""

import time
from collections.abc import Callable
from functools import partial

import anyio
from cachetools import LRUCache

from crmguard_server.auth import exchange
from crmguard_server.auth.notices import tell_operator
from crmguard_server.auth.signing_keys import SigningKeys
from crmguard_server.config.settings import Settings
from crmguard_server.issuer import Grant, Issuer, IssuerUnavailable
from crmguard_server.refusal import AccessDenied, Refusal
from crmguard_server.tokens import Caller


class RenewedToken:
    """One token from the issuer, fetched when first needed, and again before it expires or when a key has gone."""

    def __init__(
        self,
        issuer: Issuer,
        keys: SigningKeys,
        form: dict[str, str],
        objection: Callable[[Grant], str | None] | None = None,
    ) -> None:
        self._issuer, self._keys, self._form, self._objection = issuer, keys, form, objection
        self._token: str | None = None
        self._since = self._until = 0.0
        """By the wall clock, because the monotonic one stops while a laptop sleeps."""
        self._withdrawals = 0
        self._failures = 0
        self._fetching = anyio.Lock()

    async def get(self) -> str | None:
        """`None` if the issuer refuses, or grants a token that must not be used."""
        now, keys = time.time(), self._keys
        if not keys.checked_at <= now < keys.due:
            await keys.keep_fresh()
        if not self._since <= now < self._until or self._withdrawals != keys.withdrawals:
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
            asked, withdrawals = time.time(), self._keys.withdrawals
            if not self._since <= asked < self._until or self._withdrawals != withdrawals:
                try:
                    self._token, seconds = await self._fetch() or (None, 0)
                except Refusal:
                    self._failures += 1
                    raise
                self._since, self._until, self._withdrawals = asked, asked + seconds - 2, withdrawals

    async def _fetch(self) -> tuple[str, float] | None:
        grant = await self._issuer.grant(self._form)
        if grant is None:
            return None
        if "refresh_token" in self._form and grant.reply.get("refresh_token"):
            self._form = self._form | {"refresh_token": str(grant.reply["refresh_token"])}  # the old one is spent
        if self._objection and (reason := self._objection(grant)):
            tell_operator(f"A token from the issuer's exchange was not used, because {reason}.")
            return None
        return grant.token, grant.seconds


class Credentials:
    """For a CRM that takes the issuer's tokens. Nothing is fetched until a connector asks."""

    def __init__(self, issuer: Issuer, keys: SigningKeys, settings: Settings) -> None:
        self.issuer, self.crm_audience = issuer, settings.crm_audience
        self._keys, self._settings = keys, settings
        self._exchanged: LRUCache[str, RenewedToken] = LRUCache(10_000)
        self._own = RenewedToken(issuer, keys, {"grant_type": "client_credentials"} | settings.asking_for("crm"))

    async def for_caller(self, caller: Caller) -> str:
        """Trade the caller's token (RFC 8693) for one that names the same person, and is no wider."""
        if not caller.token:
            raise AccessDenied("This needs the person's own token, and there is none.")
        renewed = self._exchanged.get(caller.token)
        if renewed is None:
            form = exchange.form_for(caller, self._settings)
            objection = partial(exchange.objection, caller, self._settings)
            renewed = self._exchanged[caller.token] = RenewedToken(self.issuer, self._keys, form, objection)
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
