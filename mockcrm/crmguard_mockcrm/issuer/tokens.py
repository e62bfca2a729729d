"""Signs access tokens, and publishes the key that verifies them."""

import secrets
import time
from typing import Any

import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec
from jwt.algorithms import ECAlgorithm

from crmguard_mockcrm.issuer.clients import fingerprint


def new_key_pair() -> tuple[bytes, bytes]:
    """A private and a public key, as PEM."""
    key, pem = ec.generate_private_key(ec.SECP256R1()), serialization.Encoding.PEM
    return (
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()),
        key.public_key().public_bytes(pem, serialization.PublicFormat.SubjectPublicKeyInfo),
    )


class Signer:
    def __init__(self, issuer: str, private_key: bytes) -> None:
        key = serialization.load_pem_private_key(private_key, None)
        assert isinstance(key, ec.EllipticCurvePrivateKey)
        self._issuer, self._key = issuer, key
        public = ECAlgorithm.to_jwk(key.public_key(), as_dict=True)
        self._key_id = fingerprint(public["x"])[:16]
        self.key_set = {"keys": [public | {"kid": self._key_id, "use": "sig", "alg": "ES256"}]}

    def sign(self, claims: dict[str, Any]) -> str:
        claims = {"iss": self._issuer, "iat": int(time.time()), "jti": secrets.token_urlsafe(12)} | claims
        present = {name: value for name, value in claims.items() if value is not None}
        return jwt.encode(present, self._key, "ES256", {"kid": self._key_id, "typ": "at+jwt"})

    def verify(self, token: str, audiences: list[str]) -> dict[str, Any]:
        return jwt.decode(token, self._key.public_key(), ["ES256"], audience=audiences, issuer=self._issuer)
