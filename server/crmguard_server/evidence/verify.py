"""Checks a log and its archives against their one chain, and against its signed checkpoints and anchors."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from crmguard_server.audit import checkpoints, signatures
from crmguard_server.audit.anchor import Anchor
from crmguard_server.config.home import PUBLIC_KEY, SetupError
from crmguard_server.evidence import coverage
from crmguard_server.evidence.parts import END, Scope
from crmguard_server.evidence.reader import Log
from crmguard_server.store.chain import GENESIS, link

STEP = 10_000


@dataclass(frozen=True)
class Verification:
    entries: int
    """The place of the last one."""
    signed_through: int
    """Entries after this one could have been cut or rewritten without a trace."""
    public_key: str
    problem: str | None = None
    first_bad: int | None = None
    first: int = 1
    archives: int = 0

    @property
    def sentence(self) -> str:
        if self.problem:
            return f"BROKEN. {self.problem}"
        what = f"{self.entries:,} entries" if self.first == 1 else f"entries {self.first:,} to {self.entries:,}"
        where = f" over {self.archives:,} archive{'s' * (self.archives > 1)} and the live log" if self.archives else ""
        sentence = f"Intact: {what} in one chain{where}, signed through entry {self.signed_through:,}."
        if unsigned := self.entries - self.signed_through:
            sentence += f" The last {unsigned:,} came after the latest checkpoint."
        return sentence + " Earlier archives were not checked." * (self.first > 1)


class _Broken(Exception):
    def __init__(self, place: int, problem: str) -> None:
        self.place, self.problem = place, problem


def verify(
    log: Log, public_key: str | None = None, advance: Callable[[int], object] = lambda _: None, since: str | None = None
) -> Verification:
    """Without `public_key`, the one beside the log is trusted. Archives that end before `since` are left out."""
    key_file = log.path.with_name(PUBLIC_KEY)
    walk = _Walk(log, public_key or (key_file.read_text(errors="replace").strip() if key_file.exists() else ""))
    try:
        walk.run(since or "", advance)
    except _Broken as broken:
        return Verification(walk.last, walk.confirmed, walk.key, broken.problem, broken.place, walk.first)
    except SetupError as unreadable:
        if not walk.archives:
            raise
        return Verification(walk.last, walk.confirmed, walk.key, unreadable.message, walk.last + 1, walk.first)
    return Verification(walk.last, walk.confirmed, walk.key, first=walk.first, archives=walk.archives)


class _Walk:
    def __init__(self, log: Log, key: str) -> None:
        self.log, self.key = log, key
        self.first, self.last, self.confirmed, self.archives = 1, 0, 0, 0
        self._hash = GENESIS
        self._signed: dict[int, set[str]] = {}
        self._forged: int | None = None
        self._anchors: dict[int, Anchor] = {}
        self._missing: list[Anchor] = []

    def run(self, since: str, advance: Callable[[int], object]) -> None:
        log = self.log
        # Read before the entries, so that on a live log no checkpoint can be ahead of them.
        self._add_checkpoints(checkpoints.read(log.checkpoints))
        is_signed = bool(self._signed or coverage.own_anchor(log))
        with log.snapshot():
            self._add_anchors(log.parts.anchors())
            self._choose_start(since)
            archives = [each for each in log.parts.archives() if each.is_within(Scope(self.first))]
            self.archives = len(archives)
            for archive in archives:
                self._add_checkpoints(checkpoints.read(archive.checkpoints))
                listed = archive.rows.rows("SELECT DISTINCT run_id FROM entries", ())
                if not {run_id for (run_id,) in listed} <= set(archive.runs.split("\n")):
                    raise _Broken(archive.anchor.first, f"The list of runs in {archive.file} was edited.")
            for seq, body, stored in log.chain(self.first if self.first > 1 else -END):
                self._step(seq, body, stored)
                if not seq % STEP:
                    advance(STEP)
            self._check_end(log.head())
        if not is_signed:
            raise _Broken(
                1, f"{log.checkpoints.name} is missing or empty, so the whole chain could have been rewritten."
            )
        if self._missing:
            rest = "The entries that are within reach are intact."
            raise _Broken(self._missing[0].first, " ".join([*map(coverage.missing, self._missing), rest]))

    def _add_checkpoints(self, found: Iterable[checkpoints.Checkpoint]) -> None:
        for checkpoint in found:
            if checkpoint.is_signed_by(self.key):
                self._signed.setdefault(checkpoint.seq, set()).add(checkpoint.hash)
            elif self._forged is None:
                self._forged = checkpoint.seq

    def _add_anchors(self, anchors: list[Anchor]) -> None:
        for anchor in anchors:
            if not signatures.is_valid(self.key, anchor.signed_bytes, anchor.signature):
                raise _Broken(anchor.first, f"The anchor for {anchor.entries} is not signed with {self._the_key}.")
            self._anchors[anchor.first] = anchor
            self._signed.setdefault(anchor.last, set()).add(anchor.hash)

    def _choose_start(self, since: str) -> None:
        if own := coverage.own_anchor(self.log):
            self.last, self._hash = own.first - 1, own.previous
        else:
            while (anchor := self._anchors.get(self.last + 1)) and anchor.until < since:
                self.last, self._hash = anchor.last, anchor.hash
        self.first, self.confirmed = self.last + 1, self.last

    def _step(self, seq: int, body: bytes, stored: bytes) -> None:
        while seq > self.last + 1:
            anchor = self._anchors.get(self.last + 1)
            if anchor is None or anchor.last >= seq:
                raise _Broken(self.last + 1, f"{_span(self.last + 1, seq - 1)} deleted.{self._archive_of(seq - 1)}")
            self._missing.append(anchor)
            self.last, self.confirmed, self._hash = anchor.last, anchor.last, anchor.hash
        self._hash = link(self._hash, seq, body)
        if seq <= self.last or stored != self._hash.encode():
            edited = f"Entry {seq:,} was edited, inserted or moved: it does not match its hash."
            raise _Broken(seq, edited + self._archive_of(seq))
        if seq in self._signed:
            if self._signed[seq] != {self._hash}:
                rewritten = f"The chain was rewritten in entries {self.confirmed + 1:,} to {seq:,}."
                raise _Broken(self.confirmed + 1, rewritten + self._archive_of(seq))
            self.confirmed = seq
        self.last = seq

    def _check_end(self, head: tuple[int, str]) -> None:
        last = self.last
        if (end := max([head[0], *self._signed])) > last:
            raise _Broken(last + 1, f"The tail was cut: {_span(last + 1, end).lower()} deleted.")
        if head != (last, self._hash):
            raise _Broken(min(head[0] + 1, last), f"The log ends at entry {last:,}, but not as its servers left it.")
        if self._forged is not None:
            forged = f"The checkpoint for entry {self._forged:,} is not signed with {self._the_key}."
            raise _Broken(self.confirmed + 1, forged)

    @property
    def _the_key(self) -> str:
        return f"the key {self.key[:16]!r}"

    def _archive_of(self, seq: int) -> str:
        holders = [each.file for each in self._anchors.values() if each.first <= seq <= each.last]
        return f" That is in the archive {holders[0]}." if holders else ""


def _span(first: int, last: int) -> str:
    return f"Entry {first:,} was" if first == last else f"Entries {first:,} to {last:,} were"
