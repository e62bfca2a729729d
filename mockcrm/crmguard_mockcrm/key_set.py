"""The issuer's public keys that count at this moment, which it publishes and the CRM trusts."""

import hashlib
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec
from jwt.algorithms import ECAlgorithm

Keys = dict[str, jwt.PyJWK]
Retirements = dict[str, float | None]
"""Each public key, as PEM, with the time at which it stopped signing, if it has."""


@dataclass(frozen=True)
class KeySet:
    retirements: Callable[[], Retirements]
    token_ttl: int | None
    """Seconds for which a retired key stays, since a token that it signed may live that long. `None` is for ever."""

    def current(self) -> Keys:
        since = time.time() - (self.token_ttl or float("inf"))
        return dict(_load(pem) for pem, retired in self.retirements().items() if retired is None or retired > since)


def verify(token: str, keys: Keys, issuer: str, audiences: list[str]) -> dict[str, Any]:
    key = keys.get(jwt.get_unverified_header(token).get("kid", ""))
    if key is None:
        raise jwt.InvalidSignatureError("Its key is unknown or withdrawn")
    return jwt.decode(token, key, algorithms=["ES256"], options={"require": ["exp"]}, audience=audiences, issuer=issuer)


def key_id(key: ec.EllipticCurvePublicKey) -> str:
    return hashlib.sha256(ECAlgorithm.to_jwk(key, as_dict=True)["x"].encode()).hexdigest()[:16]


def as_jwk(key: ec.EllipticCurvePublicKey | ec.EllipticCurvePrivateKey) -> jwt.PyJWK:
    """PyJWT wants each key bound to its one algorithm."""
    return jwt.PyJWK(ECAlgorithm.to_jwk(key, as_dict=True), "ES256")


@lru_cache
def _load(pem: str) -> tuple[str, jwt.PyJWK]:
    key = serialization.load_pem_public_key(pem.encode())
    assert isinstance(key, ec.EllipticCurvePublicKey)
    return key_id(key), as_jwk(key)
