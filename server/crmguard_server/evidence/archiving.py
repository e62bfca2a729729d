"""Moves the oldest entries of a live log into an archive.

1. The archive is written under another name, verified, synced, and renamed.
2. Its anchor is committed to the log.
3. Its entries are deleted from the log, and their checkpoints from the file beside it.

So wherever it is killed, each entry is in the log or in an archive that the log names. The same command finishes it.
"""

import os
import shutil
from collections.abc import Callable
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass
from pathlib import Path

from crmguard_server.audit import checkpoints, direct, signatures
from crmguard_server.audit.anchor import Anchor
from crmguard_server.audit.entry import ARCHIVED, new_entry
from crmguard_server.config.home import Home, SetupError, checkpoints_beside
from crmguard_server.evidence import bundle, coverage, packing
from crmguard_server.evidence.log_sources import LogSources
from crmguard_server.evidence.reader import Log
from crmguard_server.evidence.verify import verify
from crmguard_server.store import tables, trimming
from crmguard_server.store.chain import GENESIS
from crmguard_server.store.sqlite.schema import file_lock

Progress = Callable[[str, int], AbstractContextManager[Callable[[int], object]]]


@dataclass(frozen=True)
class Archiving:
    home: Home
    owner_url: str
    """Empty for a log in the home's own file."""
    target: Path
    progress: Progress

    def run(self, before: str | None) -> tuple[Anchor, bool]:
        """Returns the archive's anchor, and whether the log's file has shrunk."""
        shutil.rmtree(self._scratch, ignore_errors=True)  # a run that was killed may have left it
        with closing(Log(self.home.state, self.owner_url)) as log:
            if not any(checkpoints.read(log.checkpoints)):
                raise SetupError(f"{log.checkpoints} is missing or empty, so the log cannot be verified.")
            anchors, first_live = log.parts.anchors(), log.parts.first_live()
            for half_done in anchors:  # what is left of its entries will be deleted too
                if half_done.last >= first_live:
                    self._require_intact(log, half_done)
            anchor = self._resumed(log) if self.target.exists() else self._write(log, self._next_anchor(log, before))
        if anchor not in anchors:
            self._commit(anchor)
        return anchor, self._trim(anchor.last, anchor.last - first_live + 1)

    def _next_anchor(self, log: Log, before: str | None) -> Anchor:
        if any(Path(each.file).name == self.target.name for each in log.parts.anchors()):
            raise SetupError(f"This log has an archive named {self.target.name} already. Put a date in the name.")
        first, previous = _start(log)
        last = log.last_before(before, first) if before else log.last_seq()
        if last < first:
            raise SetupError(f"There is nothing to archive: no live entry is older than {before or 'now'}.")
        until = log.latest_time(first, last)
        anchor = Anchor(first, last, previous, log.entry(last).hash, log.id, until, str(self.target))
        return anchor._replace(signature=signatures.sign(self._private_key, anchor.signed_bytes))

    def _write(self, log: Log, anchor: Anchor) -> Anchor:
        self._scratch.mkdir(0o700)
        try:
            draft = self._scratch / "bundle"
            with self.progress("Copying entries", anchor.last - anchor.first + 1) as advance:
                bundle.write([packing.stretch(log, anchor, advance)], draft)
            self._verified_anchor(draft, "The log")
            draft.chmod(0o600)
            with draft.open("r+b") as file:
                os.fsync(file.fileno())
            draft.replace(self.target)
            _sync_folder(self.target.parent)
        finally:
            shutil.rmtree(self._scratch)
        return anchor

    def _resumed(self, log: Log) -> Anchor:
        """The anchor of an archive that was written here by a run which did not finish."""
        anchor = self._verified_anchor(self.target, str(self.target)) if bundle.is_bundle(self.target) else None
        if anchor and anchor in log.parts.anchors() and anchor.last < log.parts.first_live():
            raise SetupError(f"{self.target} exists, and the archiving of {anchor.entries} is done. Name a new file.")
        if anchor and anchor.file == str(self.target):
            is_next = (anchor.first, anchor.previous) == _start(log) and log.entry(anchor.last).hash == anchor.hash
            if is_next or anchor in log.parts.anchors():
                return anchor
        raise SetupError(f"{self.target} exists. Name a new file.")

    def _require_intact(self, log: Log, anchor: Anchor) -> None:
        file = log.parts.find(anchor)
        if file is None or self._verified_anchor(file, str(file)) != anchor:
            raise SetupError(f"{coverage.missing(anchor)} Its archiving was not finished. Put it back first.")

    def _verified_anchor(self, file: Path, name: str) -> Anchor | None:
        """`None` for a bundle that is no archive."""
        with LogSources(file) as sources:
            log = sources.logs()[0]
            if anchor := coverage.own_anchor(log):
                with self.progress("Verifying entries", anchor.last - anchor.first + 1) as advance:
                    problem = verify(log, signatures.public_key_of(self._private_key), advance).problem
                if problem:
                    raise SetupError(f"{name} does not verify, so nothing was archived. {problem}")
            return anchor

    def _commit(self, anchor: Anchor) -> None:
        """The new entry also keeps the live log from ever being empty."""
        moved = {"first": anchor.first, "last": anchor.last}
        with direct.transaction(self.home, self.owner_url) as db:
            if db.execute("SELECT 1 FROM anchors WHERE last >= ?", [anchor.first]).fetchall():
                raise SetupError(f"Somebody else has archived these entries meanwhile. Delete {self.target}.")
            db.execute(tables.ADD_ANCHOR, anchor)
            direct.add_entry(db, self.home, new_entry(ARCHIVED, "archive", outcome="ok", arguments=moved))

    def _trim(self, last: int, count: int) -> bool:
        with self.progress("Deleting entries", count) as advance:
            if self.owner_url:
                trimming.trim_postgres(self.owner_url, last, advance)
                has_shrunk = False
            else:
                with direct.connected(self.home.state) as db:
                    has_shrunk = trimming.trim_sqlite(db, last, advance)
        with file_lock(self.home.state):
            checkpoints.drop_through(checkpoints_beside(self.home.state, self.owner_url), last)
        return has_shrunk

    @property
    def _scratch(self) -> Path:
        return self.target.with_name(f".{self.target.name}.draft")

    @property
    def _private_key(self) -> str:
        return str(self.home.secrets("write")["checkpoint_key"])


def _start(log: Log) -> tuple[int, str]:
    """The first entry that is in no archive, and the hash before it."""
    anchors = log.parts.anchors()
    return (anchors[-1].last + 1, anchors[-1].hash) if anchors else (1, GENESIS)


def _sync_folder(folder: Path) -> None:
    """So that a rename survives a power cut. Windows cannot open a folder, and needs no such step."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
