"""Signed statements of the chain's head, kept outside the database. Whoever rewrites the chain cannot remake them."""

import json
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from crmguard_server.audit import signatures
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
        return signatures.is_valid(public_key, self.signed_bytes, self.signature)

    @property
    def line(self) -> bytes:
        return json.dumps({"format": FORMAT} | self._asdict()).encode() + b"\n"


def write(path: Path, private_key: str, seq: int, head: str) -> None:
    """The caller holds the log's file lock, since every server appends to the one file."""
    if not path.with_name(PUBLIC_KEY).exists():
        path.with_name(PUBLIC_KEY).write_text(signatures.public_key_of(private_key) + "\n")
    checkpoint = Checkpoint(seq, head, timestamp(time.time()))
    signed = checkpoint._replace(signature=signatures.sign(private_key, checkpoint.signed_bytes))
    with path.open("a+b") as file:
        file.seek(max(file.tell() - 1, 0))
        after_a_torn_line = file.read(1) not in (b"", b"\n")
        file.write(b"\n" * after_a_torn_line + signed.line)
        file.flush()
        os.fsync(file.fileno())


def drop_through(path: Path, seq: int) -> None:
    """For those that have gone into an archive. The caller holds the log's file lock."""
    later = [checkpoint.line for checkpoint in read(path) if checkpoint.seq > seq]
    if not later:
        return  # a log without any checkpoint would be suspect
    draft = path.with_suffix(".draft")
    with draft.open("wb") as file:
        file.writelines(later)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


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
