"""Ed25519, with keys in hex and signatures in base64."""

import base64

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey


def new_private_key() -> str:
    return Ed25519PrivateKey.generate().private_bytes_raw().hex()


def public_key_of(private_key: str) -> str:
    return Ed25519PrivateKey.from_private_bytes(bytes.fromhex(private_key)).public_key().public_bytes_raw().hex()


def sign(private_key: str, statement: bytes) -> str:
    return base64.b64encode(Ed25519PrivateKey.from_private_bytes(bytes.fromhex(private_key)).sign(statement)).decode()


def is_valid(public_key: str, statement: bytes, signature: str) -> bool:
    try:
        Ed25519PublicKey.from_public_bytes(bytes.fromhex(public_key)).verify(base64.b64decode(signature), statement)
    except (InvalidSignature, ValueError):
        return False
    return True
