"""Picks from what an issuer publishes the keys that may sign a token, and the algorithms for each."""

from dataclasses import dataclass, field
from typing import Any

import jwt

RSA_ALGORITHMS = ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512"]
# Asymmetric only: with a shared-secret algorithm, the public key would be enough to forge a token.
ALGORITHMS = [*RSA_ALGORITHMS, "ES256", "ES384", "ES512", "EdDSA"]


@dataclass(frozen=True)
class SigningKey:
    public_key: object
    by_algorithm: dict[str, jwt.PyJWK] = field(compare=False)
    """An RSA key that states no `alg` may be used with any of the RSA algorithms."""


def usable_keys(published: list[Any]) -> dict[str | None, SigningKey]:
    """By key id. A key that is for encryption, or that cannot be read, spoils no other."""
    keys = {}
    for stated in published:
        if not isinstance(stated, dict) or stated.get("use", "sig") != "sig":
            continue
        try:
            key = jwt.PyJWK(stated)
            names = RSA_ALGORITHMS if key.key_type == "RSA" and "alg" not in stated else [key.algorithm_name]
            if key.algorithm_name in ALGORITHMS:
                keys[key.key_id] = SigningKey(key.key, {name: jwt.PyJWK(stated, name) for name in names})
        except (jwt.PyJWTError, TypeError, KeyError, NotImplementedError):
            continue
    return keys
