"""Passwords: generated, stored as scrypt hashes, and closed to guessing."""

import hashlib
import hmac
import secrets

import anyio
import anyio.to_thread
from cachetools import TTLCache

from crmguard_mockcrm.issuer.store import Store

MAX_FAILURES = 5
LOCK_SECONDS = 60
MAX_LOGINS = 100_000
"""More than can be tried in `LOCK_SECONDS`, one at a time, so a flood of other logins cannot push a lock out."""
MAX_WAITING = 200


class LockedOut(Exception):
    """No password is checked for now. The message is for the person."""


def new_password(store: Store, person: str) -> str:
    """Four groups of four characters, none easy to misread from a projector: about 79 bits."""
    password = "-".join("".join(secrets.choice("abcdefghjkmnpqrstuvwxyz23456789") for _ in range(4)) for _ in range(4))
    salt = secrets.token_bytes(16)
    store.db.execute("REPLACE INTO passwords VALUES (?, ?, ?)", (person, salt, _hash(password, salt)))
    return password


class PasswordCheck:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._failures: TTLCache[str, int] = TTLCache(MAX_LOGINS, LOCK_SECONDS)
        # One at a time, or simultaneous guesses would all get in before the first is counted.
        self._turn = anyio.Lock()

    async def passes(self, person: str, password: str) -> bool:
        """An unknown login takes as long, and locks in the same way, as a known one."""
        if self._turn.statistics().tasks_waiting >= MAX_WAITING:
            raise LockedOut("Too many people are signing in. Try again in a few seconds.")
        async with self._turn:
            failures = self._failures.get(person, 0)
            if failures >= MAX_FAILURES:
                raise LockedOut(f"Too many wrong passwords. Try again in {LOCK_SECONDS} seconds.")
            row = self._store.db.execute("SELECT salt, hash FROM passwords WHERE person = ?", (person,)).fetchone()
            salt, expected = row or (b"unknown", b"")
            if hmac.compare_digest(await anyio.to_thread.run_sync(_hash, password, salt), expected):
                self._failures.pop(person, None)
                return True
            self._failures[person] = failures + 1
            return False


def _hash(password: str, salt: bytes) -> bytes:
    # A light work factor: people never choose these passwords, so there is no dictionary to slow down.
    return hashlib.scrypt(password.encode(), salt=salt, n=2**12, r=8, p=1)
