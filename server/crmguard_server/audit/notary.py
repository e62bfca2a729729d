"""Signs a checkpoint whenever the chain has grown."""

import asyncio
from pathlib import Path

from crmguard_server.audit import checkpoints
from crmguard_server.store.queries import Queries
from crmguard_server.store.sqlite.schema import file_lock
from crmguard_server.store.store import Store


class Notary:
    def __init__(self, store: Store, log: Path, file: Path, private_key: str) -> None:
        self._store, self._log, self._file, self._private_key = store, log, file, private_key
        self._commits_signed = -1
        self._head_signed: tuple[int, str] | None = None

    async def sign(self) -> None:
        """After this server's own writes; and at the start, so that a log without checkpoints is always suspect."""
        if (commits := self._store.commits) != self._commits_signed:
            if (head := await self._store.read(Queries.head)) != self._head_signed:
                await asyncio.to_thread(self._write, *head)
            self._commits_signed, self._head_signed = commits, head

    def _write(self, seq: int, head: str) -> None:
        with file_lock(self._log):
            # A new log is made under this lock too, so the old one's head cannot end up among its checkpoints.
            self._store.require_in_place()
            checkpoints.write(self._file, self._private_key, seq, head)
