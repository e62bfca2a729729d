"""Turns a bearer token into a caller, if the issuer signed it."""

import time

import jwt
from cachetools import LRUCache

from crmguard_server.auth.signing_keys import SigningKeys
from crmguard_server.config.settings import Settings
from crmguard_server.refusal import Refusal
from crmguard_server.tokens import Caller

# Asymmetric only: with a shared-secret algorithm, the public key would be enough to forge a token.
ALGORITHMS = ["ES256", "ES384", "RS256", "PS256", "EdDSA"]
MAX_TOKEN_LENGTH = 8192


class Verifier:
    """Expiry and audience are left to `guards/token.py`, so that the log can say whose token was refused."""

    def __init__(self, keys: SigningKeys, settings: Settings) -> None:
        self.keys = keys
        self._settings = settings
        self._verified: LRUCache[str, tuple[Caller, int]] = LRUCache(10_000)

    async def verify(self, token: str) -> Caller:
        keys = self.keys
        if keys.due <= time.monotonic():
            await keys.keep_fresh()
        try:
            caller, withdrawals = self._verified[token]
        except KeyError:
            return await self._verify_and_keep(token)
        return caller if withdrawals == keys.withdrawals else await self._verify_and_keep(token)

    async def _verify_and_keep(self, token: str) -> Caller:
        try:
            caller = await self._decode(token)
        except (jwt.PyJWTError, TypeError, ValueError):
            raise Refusal("invalid_token", "The token is not one that the issuer signed. Sign in again.") from None
        self._verified[token] = caller, self.keys.withdrawals
        return caller

    async def _decode(self, token: str) -> Caller:
        if len(token) > MAX_TOKEN_LENGTH:
            raise jwt.DecodeError
        key_id = jwt.get_unverified_header(token).get("kid")
        key = await self.keys.find(key_id)
        if key is None:
            raise jwt.InvalidSignatureError
        claims = jwt.decode(
            token,
            key,
            ALGORITHMS,
            {"require": ["exp", "aud"], "verify_exp": False, "verify_aud": False, "verify_iat": False},
            issuer=self._settings.issuer_url,
        )
        return Caller(
            account=str(claims.get(self._settings.account_claim) or ""),
            person=str(claims.get(self._settings.person_claim) or ""),
            scopes=frozenset(str(claims.get("scope", "")).split()),
            audiences=frozenset([claims["aud"]] if isinstance(claims["aud"], str) else claims["aud"]),
            expires_at=float(claims["exp"]),
            token=token,
            key_id=key_id,
        )
