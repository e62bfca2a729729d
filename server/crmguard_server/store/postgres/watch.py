"""Notices that the database has lost entries: it was rolled back, restored, replaced, or failed over too early."""

import threading

from crmguard_server.store.chain import GENESIS
from crmguard_server.store.lost import LogLostError
from crmguard_server.store.postgres.connection import Link


class Watch:
    """The furthest that one server has seen the chain, on any of its connections."""

    def __init__(self, name: str) -> None:
        self._name, self._lock = name, threading.Lock()
        self._furthest = (0, GENESIS)

    def check_after(self, statements: str, db: Link) -> None:
        """Sends the statements and the check together, so that the check costs no round trip."""
        seq, digest = self._furthest
        check = f"SELECT seq, hash, (SELECT hash FROM entries WHERE seq = {seq:d}) FROM chain_head"
        cursor = db.execute(f"{statements} {check}", prepare=False)
        while cursor.nextset():
            pass
        head_seq, head_digest, found = cursor.fetchone() or (-1, "", None)
        if head_seq < seq or (found or GENESIS) != digest:
            raise LogLostError(f"{self._name} was rolled back or replaced: it no longer has its entry {seq:,}")
        self._reached(head_seq, head_digest)

    def commit(self, db: Link) -> None:
        [(seq, digest)] = db.execute("SELECT seq, hash FROM chain_head; COMMIT", prepare=False).fetchall()
        self._reached(seq, digest)

    def _reached(self, seq: int, digest: str) -> None:
        with self._lock:
            self._furthest = max(self._furthest, (seq, digest))
