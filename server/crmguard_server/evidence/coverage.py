"""Which entries of a log are within reach. An answer from a part of a log must say that it is one."""

from crmguard_server.audit.anchor import Anchor
from crmguard_server.evidence.reader import Log


def own_anchor(log: Log) -> Anchor | None:
    """If the log is an archive, and so a stretch of a longer chain."""
    anchors = log.parts.anchors() if log.in_a_bundle else []
    return anchors[0] if len(anchors) == 1 and anchors[0].last == log.head()[0] else None


def gaps(log: Log, since: str | None = None, after: int = 0) -> list[str]:
    """A sentence for each stretch that cannot be read, unless it lies before that time or that entry."""
    with log.snapshot():
        found, reached = [], 0
        stretches = [(each.anchor.first, each.anchor.last) for each in log.parts.archives()]
        for first, last in [*stretches, (log.parts.first_live(), log.last_seq())]:
            if first > max(reached, after) + 1:
                found.append(f"Entries {reached + 1:,} to {first - 1:,} are not in it.")
            reached = last
        for archive in log.parts.archives():
            anchor = archive.anchor
            if not archive.file and anchor.until >= (since or "") and anchor.last > after:
                found.append(missing(anchor))
        if log.in_a_bundle:  # it was packed with whatever archives there were
            inside = [each for each in log.parts.anchors() if each.first > log.parts.first_live()]
            found += [missing(each) for each in inside if each.last > after and not log.entry(each.first).hash]
    return found


def missing(anchor: Anchor) -> str:
    contents = f"{anchor.entries}, up to {anchor.until[:16]} UTC"
    return f"The archive {anchor.file} is missing, unreadable or replaced: it has {contents}."
