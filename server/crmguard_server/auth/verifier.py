"""Turns a bearer token into a caller, if the issuer signed it."""

import time

import jwt
from cachetools import LRUCache

from crmguard_server.auth.claims import caller_of
from crmguard_server.auth.key_set import ALGORITHMS
from crmguard_server.auth.signing_keys import SigningKeys
from crmguard_server.config.settings import Settings
from crmguard_server.refusal import Refusal
from crmguard_server.tokens import Caller

MAX_TOKEN_LENGTH = 16 * 1024
CLOCK_SKEW_SECONDS = 30
"""How far the issuer's clock may be ahead, for `nbf`. Expiry gets no leeway."""


class Verifier:
    """Expiry and audience are left to `guards/token.py`, so that the log can say whose token was refused."""

    def __init__(self, keys: SigningKeys, settings: Settings) -> None:
        self.keys, self.settings = keys, settings
        self._verified: LRUCache[str, tuple[Caller, int]] = LRUCache(10_000)

    async def verify(self, token: str) -> Caller:
        keys = self.keys
        if not keys.checked_at <= time.time() < keys.due:
            await keys.keep_fresh()
        try:
            caller, withdrawals = self._verified[token]
        except KeyError:
            return await self._verify_and_keep(token)
        return caller if withdrawals == keys.withdrawals else await self._verify_and_keep(token)

    async def _verify_and_keep(self, token: str) -> Caller:
        if len(token) > MAX_TOKEN_LENGTH:
            raise Refusal("invalid_token", f"A token may have at most {MAX_TOKEN_LENGTH} characters.")
        try:
            caller = await self._decode(token)
        except jwt.ImmatureSignatureError:
            raise Refusal("invalid_token", "The token is not valid yet (nbf). A clock is wrong.") from None
        except jwt.InvalidIssuerError:
            raise Refusal("invalid_token", f"The token's issuer is not {self.settings.issuer_url}.") from None
        except (jwt.PyJWTError, TypeError, ValueError, OverflowError):
            raise Refusal("invalid_token", "The token is not one that the issuer signed. Sign in again.") from None
        self._verified[token] = caller, self.keys.withdrawals
        return caller

    async def _decode(self, token: str) -> Caller:
        header = jwt.get_unverified_header(token)
        key = await self.keys.find(header.get("kid"))
        if key is None or header.get("alg") not in key.by_algorithm:
            raise jwt.InvalidSignatureError
        claims = jwt.decode(
            token,
            key.by_algorithm[header["alg"]],
            algorithms=ALGORITHMS,
            options={"verify_exp": False, "verify_aud": False, "verify_iat": False},
            issuer=self.settings.issuer_url,
            leeway=CLOCK_SKEW_SECONDS,
        )
        return caller_of(token, header, claims, self.settings)
