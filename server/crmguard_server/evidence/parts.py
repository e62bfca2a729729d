"""A log is its archives followed by its live entries. This asks each of those parts in turn."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from crmguard_server.audit.anchor import Anchor
from crmguard_server.config.home import CHECKPOINTS, Home, SetupError
from crmguard_server.evidence import bundle
from crmguard_server.evidence.rows import Rows, SqliteRows

PART = "{part}"
"""Stands in a query's conditions for the entries that one part answers for."""
WIDER_INDEX = "{wider index}"
"""Stands for the hint to an index that older formats lack."""
END = 2**62


class Scope(NamedTuple):
    """What a question is about. An archive that holds none of it is not unpacked."""

    first: int = 0
    last: int = END
    since: str | None = None
    run: str | None = None
    """The beginning of a run's id. A line feed ends a whole one."""


class Archive:
    def __init__(self, anchor: Anchor, file: Path | None, cleanup: ExitStack) -> None:
        self.anchor, self.file, self._cleanup = anchor, file, cleanup

    def is_within(self, scope: Scope) -> bool:
        anchor = self.anchor
        if (
            not self.file
            or anchor.last < scope.first
            or anchor.first > scope.last
            or anchor.until < (scope.since or "")
        ):
            return False
        return scope.run is None or f"\n{scope.run}" in self.runs

    @cached_property
    def runs(self) -> str:
        assert self.file
        return bundle.text_of(self.file, bundle.RUNS)

    @cached_property
    def rows(self) -> Rows:
        rows = self._cleanup.enter_context(closing(SqliteRows(self._folder / "audit.db")))
        rows.name = str(self.file)
        if anchors_in(rows) != [self.anchor]:
            raise SetupError(f"{self.file} is not the archive of {self.anchor.entries}. Put that one back.")
        return rows

    @property
    def checkpoints(self) -> Path:
        return self._folder / CHECKPOINTS

    @cached_property
    def _folder(self) -> Path:
        assert self.file
        scratch = Home(Path(self._cleanup.enter_context(tempfile.TemporaryDirectory())))
        bundle.unpack(self.file, scratch)
        return scratch.runs / "log-000"


class Parts:
    def __init__(self, live: Rows, folders: Sequence[Path]) -> None:
        """An archive is looked for where it was written, and under its name in the folders, if there are any."""
        self.live, self._folders, self._cleanup = live, folders, ExitStack()
        self._archives: dict[Anchor, Archive] = {}
        self._first_live = 0

    def first_live(self) -> int:
        """Archiving may move it at any time, so ask inside a snapshot."""
        [(first,)] = self.live.rows("SELECT coalesce(min(seq), 1) FROM entries", ())
        if first != self._first_live:
            self._first_live = first
            self.anchors()
        return int(first)

    def anchors(self) -> list[Anchor]:
        anchors = anchors_in(self.live)
        for anchor in anchors:
            if anchor not in self._archives:
                self._archives[anchor] = Archive(anchor, self.find(anchor), self._cleanup)
        return anchors

    def archives(self) -> list[Archive]:
        """Oldest first. While an archive's entries are still all live, it is not needed."""
        first_live = self.first_live()
        return [each for each in self._archives.values() if each.anchor.first < first_live]

    def rows(self, sql: str, values: Sequence[object], scope: Scope, *, latest_first: bool = False) -> Iterator[Any]:
        with self.live.snapshot():
            parts: list[Archive | None] = [*self.archives(), None]
            first_live = self._first_live
            for archive in reversed(parts) if latest_first else parts:
                if archive is None:
                    yield from _ask(self.live, sql.replace(PART, "true"), values)
                elif archive.is_within(scope):
                    # In the midst of archiving some entries are in both parts, and the live one answers for them.
                    yield from _ask(archive.rows, sql.replace(PART, f"+seq < {first_live:d}"), values)

    def close(self) -> None:
        self._cleanup.close()
        self.live.close()

    def find(self, anchor: Anchor) -> Path | None:
        written = Path(anchor.file)
        places = [written, *(folder / written.name for folder in self._folders)] if self._folders else []
        return next((place for place in places if bundle.is_the_archive_of(anchor, place)), None)


def anchors_in(rows: Rows) -> list[Anchor]:
    if rows.format() < 3:
        return []
    texts = ", ".join(f"CAST({name} AS TEXT)" for name in Anchor._fields[2:])
    sql = f"SELECT CAST(first AS BIGINT), CAST(last AS BIGINT), {texts} FROM anchors ORDER BY 1"
    return [Anchor(first or 0, last or 0, *map(str, others)) for first, last, *others in rows.rows(sql, ())]


def _ask(rows: Rows, sql: str, values: Sequence[object]) -> Iterator[Any]:
    if WIDER_INDEX in sql:
        sql = sql.replace(WIDER_INDEX, "INDEXED BY entries_wider" if rows.format() >= 3 else "")
    return rows.rows(sql, values)
