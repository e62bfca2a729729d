"""Signed statements of the chain's head, kept outside the database. Whoever rewrites the chain cannot remake them."""

import base64
import json
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from crmguard_server.audit.entry import timestamp
from crmguard_server.config.home import FORMAT, PUBLIC_KEY


class Checkpoint(NamedTuple):
    seq: int
    hash: str
    at: str
    signature: str = ""

    @property
    def signed_bytes(self) -> bytes:
        return f"crmguard checkpoint\n{self.seq}\n{self.hash}\n{self.at}".encode(errors="replace")

    def is_signed_by(self, public_key: str) -> bool:
        try:
            key = Ed25519PublicKey.from_public_bytes(bytes.fromhex(public_key))
            key.verify(base64.b64decode(self.signature), self.signed_bytes)
        except (InvalidSignature, ValueError):
            return False
        return True


def new_private_key() -> str:
    return Ed25519PrivateKey.generate().private_bytes_raw().hex()


def public_key_of(private_key: str) -> str:
    return Ed25519PrivateKey.from_private_bytes(bytes.fromhex(private_key)).public_key().public_bytes_raw().hex()


def write(path: Path, private_key: str, seq: int, head: str) -> None:
    """The caller holds the log's file lock, since every server appends to the one file."""
    if not path.with_name(PUBLIC_KEY).exists():
        path.with_name(PUBLIC_KEY).write_text(public_key_of(private_key) + "\n")
    checkpoint = Checkpoint(seq, head, timestamp(time.time()))
    signature = Ed25519PrivateKey.from_private_bytes(bytes.fromhex(private_key)).sign(checkpoint.signed_bytes)
    signed = checkpoint._replace(signature=base64.b64encode(signature).decode())
    with path.open("a+b") as file:
        file.seek(max(file.tell() - 1, 0))
        after_a_torn_line = file.read(1) not in (b"", b"\n")
        file.write(b"\n" * after_a_torn_line + json.dumps({"format": FORMAT} | signed._asdict()).encode() + b"\n")
        file.flush()
        os.fsync(file.fileno())


def read(path: Path) -> Iterator[Checkpoint]:
    """A line that a crash tore is passed over: it proves nothing, just as if it had never been written."""
    if path.exists():
        with path.open("rb") as file:
            for line in file:
                try:
                    found = json.loads(line)
                    yield Checkpoint(int(found["seq"]), str(found["hash"]), str(found["at"]), str(found["signature"]))
                except (ValueError, KeyError, TypeError, OverflowError):
                    continue
