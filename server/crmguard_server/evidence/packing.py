"""Chooses what of a log goes into a bundle."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from crmguard_server.audit import checkpoints
from crmguard_server.audit.anchor import Anchor
from crmguard_server.evidence import bundle
from crmguard_server.evidence.parts import END
from crmguard_server.evidence.reader import Log

AT_ONCE = 5_000
"""Entries in one read. SQLite cannot empty its -wal while a read lasts, so a long one would slow the servers."""


def pack(logs: Sequence[Log], target: Path) -> None:
    """Whole logs, with the entries of their archives."""
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        bundle.write(map(_whole, logs), Path(scratch, "bundle"))
        Path(scratch, "bundle").replace(target)


def stretch(log: Log, anchor: Anchor, advance: Callable[[int], object]) -> bundle.Contents:
    def entries() -> Iterator[tuple[int, bytes, bytes]]:
        for first in range(anchor.first, anchor.last + 1, AT_ONCE):
            last = min(first + AT_ONCE - 1, anchor.last)
            yield from list(log.chain(first, last))
            advance(last - first + 1)

    signed = [each for each in checkpoints.read(log.checkpoints) if each.seq <= anchor.last]
    return bundle.Contents(log.path.parent, signed, entries(), (anchor.last, anchor.hash), [anchor])


def _whole(log: Log) -> bundle.Contents:
    signed = list(checkpoints.read(log.checkpoints))  # first, so that none is ahead of the entries of a live log
    with log.snapshot():
        head, last, anchors = log.head(), log.last_seq(), log.parts.anchors()
    archived = [each for part in log.parts.archives() if part.file for each in checkpoints.read(part.checkpoints)]
    return bundle.Contents(log.path.parent, [*archived, *signed], log.chain(-END, last), head, anchors)
