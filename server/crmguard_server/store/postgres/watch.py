"""Notices that the database has lost entries: it was rolled back, restored, replaced, or failed over too early."""

from typing import NamedTuple

from crmguard_server.store.chain import GENESIS
from crmguard_server.store.lost import LogLostError
from crmguard_server.store.postgres.script import Rows


class Place(NamedTuple):
    seq: int
    digest: str

    @property
    def question(self) -> str:
        """It travels with other statements, so that the check costs no round trip."""
        there = f"SELECT hash FROM entries WHERE seq = {self.seq:d}"
        return f"SELECT seq, hash, ({there}), (SELECT min(seq) FROM entries) FROM chain_head"


class Watch:
    """The furthest that one server has seen the chain, on any of its connections."""

    def __init__(self, name: str) -> None:
        self._name = name
        self.furthest = Place(0, GENESIS)

    def check(self, seen: Place, answer: Rows) -> None:
        """`answer` is to the question of `seen`, which was the furthest place when it was asked."""
        head_seq, head_digest, found, oldest = answer[0] if answer else (-1, "", None, None)
        is_archived = oldest is not None and seen.seq < oldest
        if head_seq < seen.seq or not (is_archived or (found or GENESIS) == seen.digest):
            raise LogLostError(f"{self._name} was rolled back or replaced: it no longer has its entry {seen.seq:,}")
        self.reached(Place(head_seq, head_digest))

    def reached(self, head: Place) -> None:
        self.furthest = max(self.furthest, head)
