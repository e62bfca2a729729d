"""The hash chain. Each entry's hash covers its place, its text and the hash before it."""

import hashlib

GENESIS = "0" * 64


def link(previous: str, seq: int, body: bytes) -> str:
    return hashlib.sha256(f"{previous}\n{seq}\n".encode() + body).hexdigest()
