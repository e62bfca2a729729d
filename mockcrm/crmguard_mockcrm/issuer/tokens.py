"""Signs access tokens, and publishes the keys that verify them."""

import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec
from jwt.algorithms import ECAlgorithm

from crmguard_mockcrm.key_set import KeySet, as_jwk, key_id, verify


class KeyPair(NamedTuple):
    id: str
    private_pem: str
    public_pem: str


def new_key_pair() -> KeyPair:
    key, pem = ec.generate_private_key(ec.SECP256R1()), serialization.Encoding.PEM
    return KeyPair(
        key_id(key.public_key()),
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()).decode(),
        key.public_key().public_bytes(pem, serialization.PublicFormat.SubjectPublicKeyInfo).decode(),
    )


@dataclass(frozen=True)
class Signer:
    issuer: str
    private_pem: Callable[[], str]
    """Asked for every token, so that a new key takes over at once."""
    key_set: KeySet

    def sign(self, claims: dict[str, Any]) -> str:
        name, key = _load(self.private_pem())
        claims = {"iss": self.issuer, "iat": int(time.time()), "jti": secrets.token_urlsafe(12)} | claims
        present = {claim: value for claim, value in claims.items() if value is not None}
        return jwt.encode(present, key, "ES256", {"kid": name, "typ": "at+jwt"})

    def verify(self, token: str, audiences: list[str]) -> dict[str, Any]:
        return verify(token, self.key_set.current(), self.issuer, audiences)

    def published(self) -> list[dict[str, Any]]:
        return [
            ECAlgorithm.to_jwk(key.key, as_dict=True) | {"kid": name, "use": "sig", "alg": "ES256"}
            for name, key in self.key_set.current().items()
        ]


@lru_cache(1)
def _load(pem: str) -> tuple[str, jwt.PyJWK]:
    key = serialization.load_pem_private_key(pem.encode(), None)
    assert isinstance(key, ec.EllipticCurvePrivateKey)
    return key_id(key.public_key()), as_jwk(key)
